"""Reading records from a DocBin's arrays, which is several times faster than building Docs."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import accumulate, groupby
from typing import Any

from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH
from spacy.strings import StringStore
from spacy.tokens import DocBin
from srsly.msgpack import Unpacker

from spacy_bert_crf.corpus.annotations import SpanAnnotation, build_record
from spacy_bert_crf.corpus.source import Source
from spacy_bert_crf.corpus.spacing import join_tokens
from spacy_bert_crf.schemes.documents import (
    IOB_BEGIN,
    IOB_INSIDE,
    IOB_MISSING,
    IOB_OUTSIDE,
    NESTED_SPANS_KEY,
)
from spacy_bert_crf.schemes.record import COMPLETE_LABELS, LOCATION, Record

# The label's hash, the first token's index and the exclusive end index.
type TokenSpan = tuple[int, int, int]


def unpack_records(source: Source) -> Iterator[Record]:
    """Yield a record for each Doc. Its index stands for its line, unless it stores a location."""
    docs = DocBin().from_bytes(source.data)
    get_string: Callable[..., Any] = cache(StringStore(docs.strings).__getitem__)
    # One unpacker, since srsly scans its plugins whenever it creates one.
    unpacker = Unpacker(raw=False, use_list=False, max_buffer_size=2**31 - 1)

    def unpack_message(message: bytes) -> Any:
        unpacker.feed(message)
        return unpacker.unpack()

    span_groups = docs.span_groups or [b""] * len(docs)
    stored = zip(docs.tokens, docs.spaces, docs.user_data, docs.flags, span_groups, strict=True)
    for number, (values, spaces, user_data, flags, groups) in enumerate(stored, 1):
        columns = dict(zip(docs.attrs, values.T.tolist()))
        words = list(map(get_string, columns[ORTH]))
        if flags.get("has_unknown_spaces"):  # Stored as a space after every word.
            text, offsets = join_tokens(words, source.options.lang)
            starts = [*offsets, len(text)]
        else:
            parts = [word + " " * space for word, space in zip(words, spaces.ravel().tolist())]
            text, starts = "".join(parts), [0, *accumulate(map(len, parts))]
        extras = unpack_message(user_data) if user_data and b"spacy_bert_crf." in user_data else {}
        states = columns.get(ENT_IOB, [IOB_MISSING] * len(words))
        entities = _decode_entities(states, columns.get(ENT_TYPE, []))
        if (group := _unpack_span_group(groups, unpack_message)) is not None:
            if set(entities) <= set(group):
                entities = group
            else:
                source.record_repair(number, "span groups that lack entities of doc.ents skipped")
            if not any(states) and COMPLETE_LABELS not in extras:
                states = []  # A corpus for spaCy's `spancat` does not set `doc.ents`.
        spans = [
            SpanAnnotation(
                starts[i], starts[end - 1] + len(words[end - 1]), get_string(key), number
            )
            for key, i, end in entities
            if i < end
        ]
        record = build_record(source, number, text, spans, _find_unknown_ranges(states, starts))
        if COMPLETE_LABELS in extras:
            labels = tuple(map(str, extras[COMPLETE_LABELS]))
            record = replace(record, complete_labels=labels, partial=not labels)
        if LOCATION in extras:
            record = replace(record, file=str(extras[LOCATION][0]), line=int(extras[LOCATION][1]))
        yield record


def _decode_entities(states: list[int], types: list[int]) -> list[TokenSpan]:
    entities: list[TokenSpan] = []
    for index, key in enumerate(types):
        if key and states[index] in (IOB_BEGIN, IOB_INSIDE):
            is_continued = states[index] == IOB_INSIDE and entities and types[index - 1] == key
            entities.append((key, entities.pop()[1] if is_continued else index, index + 1))
    return entities


def _unpack_span_group(
    message: bytes, unpack_message: Callable[[bytes], Any]
) -> list[TokenSpan] | None:
    """Return `doc.spans["sc"]`, or None if it is not set."""
    groups = unpack_message(message) if message else ()
    for serialized in groups:
        group = unpack_message(serialized)
        # Before spaCy 3.4, the groups were a list, and each key was the group's name.
        keys = groups[serialized] if isinstance(groups, dict) else [group["name"]]
        if NESTED_SPANS_KEY in keys:
            return [struct.unpack(">QQQllll", span)[2:5] for span in group["spans"]]
    return None


def _find_unknown_ranges(states: list[int], starts: list[int]) -> Iterator[tuple[int, int]]:
    """Yield each range between outside tokens that contains a missing tag."""
    index = 0
    for _, group in groupby(states if IOB_MISSING in states else (), key=IOB_OUTSIDE.__eq__):
        run = list(group)
        if IOB_MISSING in run:
            yield starts[index], starts[index + len(run)]
        index += len(run)
