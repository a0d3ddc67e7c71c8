"""Classification of errors by kind, and the confusion matrix of labels."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from spacy_bert_crf.evaluation.predictions import ScoredRecord
from spacy_bert_crf.schemes.entity import Entity, split_by_depth

ERROR_KINDS = {
    "boundary": "a prediction overlaps the entity, with other offsets",
    "label": "correct offsets, wrong label",
    "missed": "no prediction corresponds to the entity",
    "spurious": "a prediction corresponds to no entity",
}


class Outcome(NamedTuple):
    """A gold entity and the predictions that correspond to it.

    `kind` is "correct" or a key of `ERROR_KINDS`. `gold` is None if `kind` is "spurious".
    """

    kind: str
    gold: Entity | None
    predicted: Sequence[Entity]


def classify_outcomes(sentence: ScoredRecord) -> Iterator[Outcome]:
    """Yield an outcome for each gold entity, then one for each spurious prediction.

    Exact matches are paired first, then equal offsets, then overlaps. A paired prediction is
    not reused, so an inner entity is "missed" if only its outer entity is predicted.
    """
    correct = set(sentence.gold.entities).intersection(sentence.predicted)
    outcomes = {entity: Outcome("correct", entity, [entity]) for entity in correct}
    unpaired = defaultdict(list)
    for entity in sentence.predicted:
        if entity not in correct:
            unpaired[entity[:2]].append(entity)
    for gold in sentence.gold.entities:
        if gold not in correct and unpaired[gold[:2]]:
            outcomes[gold] = Outcome("label", gold, [unpaired[gold[:2]].pop()])
    levels = split_by_depth(entity for group in unpaired.values() for entity in group)
    spurious = {entity for level in levels for entity in level}
    for gold in sentence.gold.entities:
        if gold not in outcomes:
            overlapping = [entity for level in levels for entity in _find_overlaps(level, gold)]
            spurious.difference_update(overlapping)
            outcomes[gold] = Outcome("boundary" if overlapping else "missed", gold, overlapping)
        yield outcomes[gold]
    yield from (Outcome("spurious", None, [entity]) for entity in sorted(spurious))


def count_errors(sentences: Sequence[ScoredRecord]) -> dict[str, Any]:
    """Return errors by kind and by label, and `confusion[gold][predicted]` at equal offsets."""
    by_label: dict[str, dict[str, int]] = defaultdict(lambda: dict.fromkeys(ERROR_KINDS, 0))
    confusion: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence in sentences:
        for kind, gold, predicted in classify_outcomes(sentence):
            label = (gold or predicted[0]).label
            if kind in ERROR_KINDS:
                by_label[label][kind] += 1
            if kind in ("correct", "label"):
                confusion[label][predicted[0].label] += 1
    return {
        "errors": {kind: sum(row[kind] for row in by_label.values()) for kind in ERROR_KINDS},
        "errors_per_type": dict(sorted(by_label.items())),
        "confusion": {label: dict(row) for label, row in sorted(confusion.items())},
    }


def _find_overlaps(entities: Sequence[Entity], target: Entity) -> Sequence[Entity]:
    """`entities` must be sorted and disjoint, so that both their starts and their ends ascend."""
    first = bisect_right(entities, target.start, key=lambda entity: entity.end)
    return entities[first : bisect_left(entities, target.end, key=lambda entity: entity.start)]
