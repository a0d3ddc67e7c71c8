"""Splitting a long record into segments without losing text or entities."""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import pairwise

from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.languages import SENTENCE_TERMINATORS

TRAILING_PUNCTUATION = "”’」』）)》"
_SEGMENT_TERMINATORS = SENTENCE_TERMINATORS | {"…", "\n"}


def split_record(record: Record, starts: list[int], max_length: int) -> list[Record]:
    """Return segments of at most `max_length` tokens, unless an entity is longer.

    Args:
        record: The record. No entity is split, so nested entities stay in one segment.
        starts: The character offset of each token.
        max_length: The maximum number of tokens.
    """
    offsets = _choose_boundaries(record, starts, max_length)
    entities: list[list[Entity]] = [[] for _ in offsets]
    unknown: list[list[tuple[int, int]]] = [[] for _ in offsets]
    ranges = list(pairwise([*offsets, len(record.text)]))
    for start, end, label in record.entities:
        index = bisect_right(offsets, start) - 1
        entities[index].append(Entity(start - offsets[index], end - offsets[index], label))
    for start, end in record.unknown:
        for index in range(bisect_right(offsets, start) - 1, bisect_left(offsets, end)):
            first, last = ranges[index]
            unknown[index].append((max(start, first) - first, min(end, last) - first))
    return [
        replace(
            record, text=record.text[start:end], entities=(*entities[i],), unknown=(*unknown[i],)
        )
        for i, (start, end) in enumerate(ranges)
    ]


def _choose_boundaries(record: Record, starts: list[int], max_length: int) -> list[int]:
    inside_offsets = {i for start, end, _ in record.entities for i in range(start + 1, end)}
    allowed = [index for index, start in enumerate(starts) if start not in inside_offsets]
    indices = [0]
    while len(starts) - indices[-1] > max_length:
        first = bisect_right(allowed, indices[-1])
        # If an entity is longer than `max_length`, the only candidate is the token after it.
        candidates = allowed[
            first : max(bisect_right(allowed, indices[-1] + max_length), first + 1)
        ]
        if not candidates:
            break
        indices.append(max(candidates, key=lambda i: (_score_boundary(record.text, starts[i]), i)))
    return [0, *(starts[index] for index in indices[1:])]


def _score_boundary(text: str, offset: int) -> int:
    """Return 2 at the end of a sentence, 1 after a space or a comma, and otherwise 0."""
    character = text[offset]
    if (
        character.isspace()
        or character in _SEGMENT_TERMINATORS
        or character in TRAILING_PUNCTUATION
    ):
        return 0
    before = text[max(offset - 4, 0) : offset]
    is_after_space = before[-1].isspace()
    last = before.rstrip(' "' + TRAILING_PUNCTUATION)[-1:]
    if last in _SEGMENT_TERMINATORS or (last == "." and is_after_space):
        return 2
    return int(is_after_space or before[-1] in "，；、")
