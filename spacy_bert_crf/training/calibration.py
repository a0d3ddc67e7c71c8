"""Fitting the temperature that divides every path's score. It never changes the best path."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from spacy.language import Language
from spacy.training import Example

from spacy_bert_crf.evaluation.entities import align_predictions, filter_scorable
from spacy_bert_crf.pipeline.annotation import annotate_doc
from spacy_bert_crf.pipeline.component import EntityTagger
from spacy_bert_crf.schemes.documents import get_entity_spans
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.util.batching import split_by_budget

TEMPERATURES = np.geomspace(0.5, 4, 25)
# The size of the dev sample, in tokens and in lattice cells.
MAX_TOKENS, MAX_CELLS = 60_000, 1 << 22
# The weight of a Gaussian prior on the log temperature, which matters when dev is small.
PRIOR_WEIGHT = 2.0


def fit_temperature(nlp: Language, tagger: EntityTagger, dev: Sequence[Example]) -> float:
    """Set and return the temperature that minimizes the log loss of the confidences on `dev`."""
    scheme = tagger.scheme
    token_budget = min(MAX_TOKENS, MAX_CELLS // (scheme.depth * len(scheme)))
    shuffled = [dev[i] for i in np.random.default_rng(0).permutation(len(dev))]
    dev = shuffled[next(split_by_budget(list(map(len, shuffled)), token_budget))]
    downstream = nlp.pipe_names[nlp.pipe_names.index(tagger.name) :]
    docs = list(nlp.pipe((example.x.copy() for example in dev), disable=downstream))
    potentials = tagger.model.predict(docs)
    settings = replace(
        tagger.settings, threshold=0.0, confidence=True, candidates=None, n_best=0, marginals=False
    )

    confidences = []
    for temperature in TEMPERATURES:
        predictions = tagger.decode(docs, potentials, settings, temperature)
        confidences.append([p for prediction in predictions for _, p in prediction.entities])
    outcomes: list[float] = []
    for doc, example, prediction in zip(docs, dev, predictions):
        presets = set() if settings.overwrite else {(span.start, span.end) for span in doc.ents}
        annotate_doc(doc, prediction, settings, nested=scheme.depth > 1)
        is_correct = _compare_with_gold(Example(doc, example.y))
        for entity, _ in prediction.entities:
            outcomes.append(np.nan if entity[:2] in presets else is_correct.get(entity, np.nan))

    targets = np.array(outcomes)
    table = np.clip(np.array(confidences, dtype=float), 1e-6, 1 - 1e-6)
    log_loss = -np.nansum(targets * np.log(table) + (1 - targets) * np.log1p(-table), axis=1)
    best_index = np.argmin(log_loss + PRIOR_WEIGHT * np.log(TEMPERATURES) ** 2)
    tagger.cfg["temperature"] = float(TEMPERATURES[best_index])
    return tagger.cfg["temperature"]


def _compare_with_gold(example: Example) -> dict[Entity, float]:
    """Map each predicted entity, in tokens, to 1 or 0. Omit those that partial gold leaves open."""
    gold, predicted = align_predictions(example)
    scorable, expected = set(filter_scorable(predicted, gold)), set(gold.entities)
    return {
        Entity(span.start, span.end, span.label_): float(entity in expected)
        for span, entity in zip(get_entity_spans(example.predicted), predicted)
        if entity in scorable
    }
