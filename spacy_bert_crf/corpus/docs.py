"""Building reference Docs that have the exact offsets of a record's entities."""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, IDX, LENGTH
from spacy.tokens import Doc, Span

from spacy_bert_crf.schemes.documents import (
    IOB_BEGIN,
    IOB_INSIDE,
    IOB_MISSING,
    IOB_OUTSIDE,
    set_nested_spans,
)
from spacy_bert_crf.schemes.entity import select_outermost
from spacy_bert_crf.schemes.record import COMPLETE_LABELS, Record


def get_token_offsets(doc: Doc) -> tuple[list[int], list[int]]:
    """Return the start offset and the end offset of each token, in characters."""
    starts, lengths = doc.to_array([IDX, LENGTH]).T
    return starts.tolist(), (starts + lengths).tolist()


def annotate_reference(doc: Doc, record: Record, *, is_nested_corpus: bool = False) -> Doc:
    """Set the outermost entities of `record` in `doc.ents`, and all in `doc.spans` if any nest.

    Args:
        doc: `record.text`, tokenized.
        record: The gold annotation.
        is_nested_corpus: Set the span group even if this record is flat.

    Returns:
        `doc`, or a retokenized copy if an entity boundary is inside a token.
    """
    starts, ends = get_token_offsets(doc)
    boundaries = {offset for entity in record.entities for offset in entity[:2]}
    if misaligned := boundaries.difference(starts, ends):
        doc = _split_tokens(doc, sorted(misaligned))
        starts, ends = get_token_offsets(doc)
    values: Any = np.zeros((len(doc), 2), dtype=np.uint64)
    values[:, 0] = IOB_OUTSIDE
    for start, end in record.unknown:
        values[bisect_right(ends, start) : bisect_left(starts, end), 0] = IOB_MISSING
    is_nested = record.is_nested
    for start, end, label in select_outermost(record.entities) if is_nested else record.entities:
        first = bisect_left(starts, start)
        values[first : bisect_left(starts, end)] = IOB_INSIDE, doc.vocab.strings.add(label)
        values[first, 0] = IOB_BEGIN
    if record.complete_labels or record.partial:
        doc.user_data[COMPLETE_LABELS] = record.complete_labels
    if is_nested or is_nested_corpus:
        spans = [
            Span(doc, bisect_left(starts, start), bisect_left(starts, end), label)
            for start, end, label in record.entities
        ]
        set_nested_spans(doc, spans)
    return doc.from_array([ENT_IOB, ENT_TYPE], values) if len(doc) else doc


def _split_tokens(doc: Doc, boundaries: list[int]) -> Doc:
    words, spaces = [], []
    for token in doc:
        start, end = token.idx, token.idx + len(token)
        inner = boundaries[bisect_right(boundaries, start) : bisect_left(boundaries, end)]
        offsets = [offset - start for offset in (start, *inner, end)]
        text = token.text
        words += [text[left:right] for left, right in pairwise(offsets)]
        spaces += [False] * len(inner) + [bool(token.whitespace_)]
    return Doc(doc.vocab, words=words, spaces=spaces)
