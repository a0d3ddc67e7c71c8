"""Entity precision, recall and F1 on character offsets, independent of tokenization."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from typing import Any

from spacy.tokens import Doc
from spacy.training import Example

from spacy_bert_crf.evaluation.counts import Counts, build_score_table
from spacy_bert_crf.schemes.documents import IOB_MISSING, get_entity_spans
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import COMPLETE_LABELS, Record


def score_examples(examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
    """Return `to_spacy_scores` of all entities of `examples`, nested ones included."""
    pairs = []
    for example in examples:
        gold, predicted = align_predictions(example)
        pairs.append((gold.entities, filter_scorable(predicted, gold)))
    return to_spacy_scores(compute_entity_scores(pairs))


def align_predictions(example: Example) -> tuple[Record, list[Entity]]:
    """Return the gold record, and `get_entities(example.predicted)` at offsets in its text."""
    gold, doc = _build_record(example.reference), example.predicted
    return gold, _map_offsets(get_entities(doc), doc.text, gold.text)


def compute_entity_scores(
    pairs: Iterable[tuple[Sequence[Entity], Sequence[Entity]]],
) -> dict[str, Any]:
    """Return the score table of `pairs`: the gold and the predicted entities of each text."""
    counts: dict[str, Counts] = defaultdict(Counts)
    for gold, predicted in pairs:
        for entity in set(gold).intersection(predicted):
            counts[entity.label].correct += 1
        for entity in predicted:
            counts[entity.label].predicted += 1
        for entity in gold:
            counts[entity.label].gold += 1
    return build_score_table(dict(sorted(counts.items())))


def to_spacy_scores(table: dict[str, Any]) -> dict[str, Any]:
    """Return a score table under spaCy's keys. As in spaCy, all are None without any entity."""
    scores = {
        **{f"ents_{key}": table["micro"][key] for key in "prf"},
        **{f"ents_macro_{key}": table["macro"][key] for key in "prf"},
        "ents_per_type": {
            label: {key: row[key] for key in "prf"} for label, row in table["per_label"].items()
        },
    }
    return scores if table["per_label"] else dict.fromkeys(scores)


def get_entities(doc: Doc) -> list[Entity]:
    """Return the spans of `get_entity_spans(doc)` as character offsets, in the same order."""
    return [Entity(span.start_char, span.end_char, span.label_) for span in get_entity_spans(doc)]


def filter_scorable(predicted: Sequence[Entity], gold: Record) -> list[Entity]:
    """Return `predicted` without the entities that lie wholly in unannotated text of `gold`."""
    if not gold.unknown:
        return list(predicted)
    mask = get_annotation_mask(gold)
    return [e for e in predicted if e.label in gold.complete_labels or any(mask[e.start : e.end])]


def get_annotation_mask(gold: Record) -> bytearray:
    """Return 1 for each character of `gold` that is annotated as inside or outside an entity."""
    mask = bytearray(b"\1") * len(gold.text)
    for start, end in gold.unknown:
        mask[start:end] = bytes(end - start)
    for start, end, _ in gold.entities:
        mask[start:end] = b"\1" * (end - start)
    return mask


def _build_record(reference: Doc) -> Record:
    unknown = []
    if not reference.has_annotation("ENT_IOB", require_complete=True):
        groups = groupby(reference, key=lambda token: token.ent_iob == IOB_MISSING)
        missing = (list(tokens) for is_missing, tokens in groups if is_missing)
        unknown = [(tokens[0].idx, tokens[-1].idx + len(tokens[-1])) for tokens in missing]
    return Record(
        reference.text,
        tuple(get_entities(reference)),
        unknown=tuple(unknown),
        complete_labels=tuple(reference.user_data.get(COMPLETE_LABELS, ())),
    )


def _map_offsets(entities: list[Entity], source: str, target: str) -> list[Entity]:
    """Map offsets in `source` to `target`. The Docs of an Example may differ in whitespace."""
    if source == target:
        return entities
    ranks = [0, *accumulate(not character.isspace() for character in source)]
    indices = [index for index, character in enumerate(target) if not character.isspace()]
    if ranks[-1] != len(indices):
        raise ValueError(f"the texts of an Example differ: {source[:40]!r} and {target[:40]!r}")
    return [
        Entity(indices[ranks[start]], indices[ranks[end] - 1] + 1, label)
        for start, end, label in entities
        if ranks[start] < ranks[end]
    ]
