"""Scoring a pipeline against the span probabilities of the one that it was made from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from spacy_bert_crf.evaluation.entities import get_entities
from spacy_bert_crf.pipeline.component import EntityTagger
from spacy_bert_crf.schemes.documents import get_entity_spans
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.extensions import get_confidence, get_inside_probabilities

_CANDIDATES_KEY, _MIN_PROBABILITY = "spacy_bert_crf.reference", 0.01
_BATCH_SIZE = 32


class Reference:
    """What the source pipeline `nlp` predicts for `texts`, which need no labels.

    Its span probabilities serve as soft gold. Unlike F1 on labels, the resulting expected F1 does
    not move when a near tie flips, so a few entities do not decide a comparison.

    Attributes:
        texts: The given texts, up to the first with which both minimums are reached.
        inside_probabilities: For each text, (characters,): P(character is inside an entity).
        entity_count: The expected number of entities in all texts.
    """

    def __init__(
        self, nlp: Language, texts: Sequence[str], *, min_characters: int, min_entities: int
    ) -> None:
        self.texts: list[str] = []
        self.inside_probabilities, self._probabilities, predictions = [], [], []
        self.entity_count, character_count = 0.0, 0
        with _enable_marginals(nlp):
            for text, doc in zip(texts, nlp.pipe(texts, batch_size=_BATCH_SIZE)):
                inside = get_inside_probabilities(doc)
                self.texts.append(text)
                self.inside_probabilities.append(np.zeros(len(text)) if inside is None else inside)
                self._probabilities.append(_get_span_probabilities(doc))
                predictions.append(get_entities(doc))
                self.entity_count += sum(self._probabilities[-1].values())
                character_count += len(text)
                if character_count >= min_characters and self.entity_count >= min_entities:
                    break
        self._source_f1 = self._compute_expected_f1(predictions)

    def measure_loss(self, nlp: Language) -> float:
        """Return the points of expected F1 that `nlp` loses against the source pipeline."""
        return self._source_f1 - self._compute_expected_f1(
            list(map(get_entities, nlp.pipe(self.texts)))
        )

    def _compute_expected_f1(self, predictions: Sequence[Sequence[Entity]]) -> float:
        pairs = zip(predictions, self._probabilities)
        correct = sum(spans.get(entity, 0) for entities, spans in pairs for entity in entities)
        total = self.entity_count + sum(map(len, predictions))
        return 200 * correct / total if total else 100.0


def _get_span_probabilities(doc: Doc) -> dict[Entity, float]:
    """An entity with no confidence, such as a ruler's, is certain."""
    spans = [*doc.spans.get(_CANDIDATES_KEY, ()), *get_entity_spans(doc)]
    return {Entity(s.start_char, s.end_char, s.label_): get_confidence(s) or 1.0 for s in spans}


@contextmanager
def _enable_marginals(nlp: Language) -> Iterator[None]:
    original = {pipe: pipe.settings for _, pipe in nlp.pipeline if isinstance(pipe, EntityTagger)}
    for tagger, settings in original.items():
        tagger.settings = replace(
            settings,
            confidence=True,
            marginals=True,
            candidates=_MIN_PROBABILITY,
            spans_key=_CANDIDATES_KEY,
        )
    try:
        yield
    finally:
        for tagger, settings in original.items():
            tagger.settings = settings
