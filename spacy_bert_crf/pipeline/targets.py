"""Gold annotation as allowed-tags masks, and the loss for full and partial labels."""

from collections.abc import Iterable, Sequence

import numpy as np
from spacy.attrs import ENT_IOB, IDX, LENGTH
from spacy.tokens import Doc
from spacy.training import Example

from spacy_bert_crf.crf.posterior import compute_marginal_loss
from spacy_bert_crf.crf.potentials import Ints, Potentials
from spacy_bert_crf.schemes import nesting
from spacy_bert_crf.schemes.alignment import RowAlignment
from spacy_bert_crf.schemes.documents import IOB_MISSING, get_entity_spans
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.mask import Mask, build_tag_mask
from spacy_bert_crf.schemes.record import COMPLETE_LABELS
from spacy_bert_crf.schemes.scheme import OUTSIDE, Scheme
from spacy_bert_crf.util.errors import UserError


def collect_gold_labels(examples: Iterable[Example]) -> list[str]:
    """Return the sorted labels of all gold entities, nested ones included."""
    return sorted({span.label_ for eg in examples for span in get_entity_spans(eg.reference)})


def get_gold_entities(gold: Doc) -> list[Entity]:
    """Return all entities of `gold`, with character offsets."""
    return [Entity(span.start_char, span.end_char, span.label_) for span in get_entity_spans(gold)]


def compute_gold_loss(
    examples: Sequence[Example], potentials: Potentials, scheme: Scheme, marked_fraction: float
) -> tuple[float, Potentials]:
    """Return log Z(all paths) - log Z(paths that agree with the gold), and its gradient.

    A file that marks only some entities has no outside tokens, so the model would learn to
    predict entities everywhere. Each unmarked entity on a path is therefore weighted by the
    probability that the annotator omitted it, 1 - `marked_fraction`.
    """
    allowed = build_gold_mask(examples, potentials.get_alignment(), scheme)
    gold = potentials.restrict_tags(allowed)
    is_partial = [not len(eg.reference.user_data.get(COMPLETE_LABELS, [None])) for eg in examples]
    is_unmarked = np.repeat(is_partial * scheme.depth, potentials.lengths) & allowed[:, OUTSIDE]
    gold.emissions[np.ix_(is_unmarked, scheme.opens_entity)] += np.log1p(-marked_fraction)
    return compute_marginal_loss(potentials, gold)


def build_gold_mask(examples: Sequence[Example], alignment: RowAlignment, scheme: Scheme) -> Mask:
    """Return the tags that agree with the gold: (depth * rows, tags).

    The rows of an entity whose boundaries are not row boundaries can take any tag.
    """
    allowed = np.empty((scheme.depth, len(alignment), len(scheme)), dtype=bool)
    for index, example in enumerate(examples):
        rows = alignment.get_rows(index)
        _fill_mask(allowed[:, rows], example, alignment.starts[rows], alignment.ends[rows], scheme)
    return allowed.reshape(-1, len(scheme))


def _fill_mask(allowed: Mask, example: Example, starts: Ints, ends: Ints, scheme: Scheme) -> None:
    """Fill `allowed` (depth, rows, tags), given each row's character offsets."""
    gold = example.reference
    text, gold_text = example.predicted.text, gold.text
    # The two texts can differ in whitespace, so offsets count only the other characters.
    offsets = _count_non_whitespace(text)
    gold_offsets = offsets if text == gold_text else _count_non_whitespace(gold_text)
    if offsets[-1] and offsets[-1] != gold_offsets[-1]:
        raise UserError(
            f"an example's text {text[:40]!r} differs from its gold text {gold_text[:40]!r}: "
            "make both Docs from one text"
        )
    starts, ends = offsets[starts], offsets[ends]

    is_unknown = np.zeros(len(starts), dtype=bool)
    columns = gold.to_array([ENT_IOB, IDX, LENGTH]).reshape(-1, 3).astype(np.intp)
    states, token_starts, lengths = columns.T
    if len(starts) and (is_missing := states == IOB_MISSING).any():
        widths = gold_offsets[token_starts + lengths] - gold_offsets[token_starts]
        missing_counts = np.concatenate([[0], np.repeat(is_missing, widths).cumsum()])
        is_unknown = missing_counts[ends] > missing_counts[starts]

    entities = get_gold_entities(gold)
    row_ranges = {}
    for entity in entities:
        start, end = gold_offsets[entity.start], gold_offsets[entity.end]
        first, stop = int(ends.searchsorted(start, "right")), int(starts.searchsorted(end))
        is_aligned = first < stop and starts[first] >= start and ends[stop - 1] <= end
        row_ranges[entity] = first, stop, is_aligned
    if scheme.depth > 1 and (is_unknown.any() or COMPLETE_LABELS in gold.user_data):
        # With partial labels, an unmarked entity can overlap a marked one in another sequence.
        for first, stop, _ in row_ranges.values():
            is_unknown[first:stop] = True

    for mask, sequence in zip(allowed, nesting.assign_sequences(entities, scheme.depth)):
        aligned, is_misaligned = [], np.zeros(len(starts), dtype=bool)
        for entity in sequence:
            first, stop, is_aligned = row_ranges[entity]
            if is_aligned:
                aligned.append(Entity(first, stop, entity.label))
            else:
                is_misaligned[first:stop] = True
        mask[:] = build_tag_mask(
            scheme,
            entities=aligned,
            outside=~(is_unknown | is_misaligned),
            absent_labels=gold.user_data.get(COMPLETE_LABELS, ()),
            exempt=is_misaligned,
        )


def _count_non_whitespace(text: str) -> Ints:
    """Return the number of non-whitespace characters before each offset: (len(text) + 1,)."""
    return np.concatenate([[0], (~np.fromiter(map(str.isspace, text), bool)).cumsum()])
