"""Running a pipeline over gold records, and keeping only what the metrics need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc
from tqdm import tqdm

from spacy_bert_crf.evaluation.counts import divide_or_zero
from spacy_bert_crf.evaluation.entities import filter_scorable, get_entities
from spacy_bert_crf.schemes.documents import get_entity_spans
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.extensions import ILL_FORMED, get_confidence
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import format_location, quote_value

__all__ = ["Predictions", "ScoredRecord", "predict"]

WARM_UP_CHARACTERS = 100


@dataclass(frozen=True, slots=True)
class ScoredRecord:
    """A gold record and a pipeline's predictions for it. Offsets count characters.

    Attributes:
        gold: The labeled text.
        predicted: The scorable predictions, nested ones included.
        tokens: (tokens, 2), the start and end of each of the pipeline's tokens.
        confidence: The confidence of each prediction that has one.
        unscored: Predictions in unannotated text, which no metric counts.
        ill_formed: Whether the raw tags violated the scheme and were repaired.
    """

    gold: Record
    predicted: Sequence[Entity]
    tokens: NDArray[np.int32]
    confidence: Mapping[Entity, float] = field(default_factory=dict)
    unscored: Sequence[Entity] = ()
    ill_formed: bool = False


@dataclass(frozen=True, slots=True)
class Predictions:
    """The result of `predict`. `seconds` is the time in the pipeline, tokenizer included."""

    sentences: Sequence[ScoredRecord]
    seconds: float

    @property
    def character_count(self) -> int:
        """The total length of the texts."""
        return sum(len(sentence.gold.text) for sentence in self.sentences)

    @property
    def chars_per_second(self) -> float:
        """The pipeline's throughput."""
        return divide_or_zero(self.character_count, self.seconds)


def predict(nlp: Language, records: Sequence[Record]) -> Predictions:
    """Run `nlp` on the texts of `records`. No Doc is kept, as it may hold transformer output."""
    if not any(record.text.strip() for record in records):
        raise UserError("records has no text to score: pass a labeled file")
    longest = max(records, key=lambda record: len(record.text))
    if len(longest.text) > nlp.max_length:
        raise UserError(
            f"{format_location(longest.file, longest.line)}: a text of {len(longest.text):,} "
            f"characters exceeds the pipeline's max_length of {nlp.max_length:,}: split it"
        )
    nlp(longest.text[:WARM_UP_CHARACTERS])  # Excludes one-time initialization from `seconds`.
    docs = iter(nlp.pipe(record.text for record in records))
    sentences, seconds, is_annotated = [], 0.0, False
    for record in tqdm(records, desc="Tagging", unit=" sentences", leave=False, disable=None):
        start_time = perf_counter()
        doc = next(docs)
        seconds += perf_counter() - start_time
        is_annotated = is_annotated or (len(doc) > 0 and doc.has_annotation("ENT_IOB"))
        sentences.append(build_scored_record(doc, record))
    if not is_annotated:
        raise UserError(
            f"no component of the pipeline ({', '.join(nlp.pipe_names) or 'it has none'}) set "
            "doc.ents: pass a pipeline with ner_crf, ner or entity_ruler"
        )
    return Predictions(sentences, seconds)


def build_scored_record(doc: Doc, gold: Record) -> ScoredRecord:
    """Pair `gold` with the predictions in `doc`, which must have the same text."""
    if doc.text != gold.text:
        raise UserError(
            f"{format_location(gold.file, gold.line)}: the pipeline changed the text "
            f"{quote_value(gold.text)}, so its offsets cannot be scored: use a tokenizer that "
            "preserves the text"
        )
    entities = get_entities(doc)
    predicted = filter_scorable(entities, gold)
    confidence = zip(entities, map(get_confidence, get_entity_spans(doc)))
    return ScoredRecord(
        gold,
        predicted,
        tokens=doc.to_array(["IDX", "LENGTH"]).reshape(-1, 2).cumsum(axis=1).astype(np.int32),
        confidence={e: float(v) for e, v in confidence if v is not None and np.isfinite(v)},
        unscored=sorted(set(entities).difference(predicted)),
        ill_formed=bool(doc.user_data.get(ILL_FORMED)),
    )
