"""All metrics of one pipeline on one data set: the content of metrics.json."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from spacy_bert_crf.evaluation.calibration import (
    compute_auroc,
    compute_calibration_error,
    compute_reliability_bins,
)
from spacy_bert_crf.evaluation.entities import compute_entity_scores, to_spacy_scores
from spacy_bert_crf.evaluation.error_analysis import count_errors
from spacy_bert_crf.evaluation.predictions import Predictions, ScoredRecord
from spacy_bert_crf.evaluation.significance import compute_bootstrap_interval, entity_counts
from spacy_bert_crf.evaluation.tag_level import score_tags
from spacy_bert_crf.schemes.entity import Entity, sort_entities
from spacy_bert_crf.schemes.record import Record

__all__ = ["measure"]


def measure(predictions: Predictions, train: Sequence[Record] | None = None) -> dict[str, Any]:
    """Return the metrics as JSON values. A metric without data is None.

    Args:
        predictions: The result of `predict`.
        train: The training records, for recall on seen and unseen entities.
    """
    sentences = predictions.sentences
    entity_scores = compute_entity_scores((s.gold.entities, s.predicted) for s in sentences)
    tag_scores, tag_counts = score_tags(sentences)
    return {
        **to_spacy_scores(entity_scores),
        "ents_f_interval": list(compute_bootstrap_interval(entity_counts(sentences))),
        "tags_f": tag_scores["micro"]["f"],
        "tags_f_interval": list(compute_bootstrap_interval(tag_counts)),
        "entities": entity_scores,
        "tags": tag_scores,
        **count_errors(sentences),
        "ill_formed": sum(sentence.ill_formed for sentence in sentences),
        "unjudged": sum(len(sentence.unscored) for sentence in sentences),
        "nested_recall": _compute_nested_recall(sentences),
        "recall_by_novelty": None if train is None else _compute_novelty_recall(sentences, train),
        "calibration": _compute_calibration(sentences),
        "sentences": len(sentences),
        "characters": predictions.character_count,
        "chars_per_second": predictions.chars_per_second,
    }


def _compute_nested_recall(sentences: Sequence[ScoredRecord]) -> dict[str, Any] | None:
    hits = []
    for sentence in sentences:
        predicted = set(sentence.predicted)
        hits += [entity in predicted for entity in _select_inner(sentence.gold.entities)]
    return _compute_recall(hits) if hits else None


def _select_inner(entities: Sequence[Entity]) -> Iterator[Entity]:
    """Yield each of `entities` that lies inside a longer one."""
    max_end = 0
    for (_, end), group in groupby(sort_entities(entities), key=lambda entity: entity[:2]):
        if end <= max_end:
            yield from group
        max_end = max(max_end, end)


def _compute_novelty_recall(
    sentences: Sequence[ScoredRecord], train: Sequence[Record]
) -> dict[str, Any]:
    """An entity is seen if `train` annotates the same string, with any label."""
    mentions = {record.text[start:end] for record in train for start, end, _ in record.entities}
    hits: dict[str, list[bool]] = {"seen": [], "unseen": []}
    for sentence in sentences:
        predicted = set(sentence.predicted)
        for entity in sentence.gold.entities:
            is_seen = sentence.gold.text[entity.start : entity.end] in mentions
            hits["seen" if is_seen else "unseen"].append(entity in predicted)
    return {group: _compute_recall(values) for group, values in hits.items()}


def _compute_recall(hits: Sequence[bool]) -> dict[str, Any]:
    return {"r": sum(hits) / len(hits) if hits else None, "support": len(hits)}


def _compute_calibration(sentences: Sequence[ScoredRecord]) -> dict[str, Any] | None:
    confidence, correct = [], []
    for sentence in sentences:
        gold = set(sentence.gold.entities)
        entities = [entity for entity in sentence.predicted if entity in sentence.confidence]
        confidence += [sentence.confidence[entity] for entity in entities]
        correct += [entity in gold for entity in entities]
    if not confidence:
        return None
    return {
        "ece": compute_calibration_error(confidence, correct),
        "auroc": compute_auroc(confidence, correct),
        "support": len(confidence),
        "bins": compute_reliability_bins(confidence, correct),
    }
