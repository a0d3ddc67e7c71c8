"""Building a `Record` from the spans that a file annotates."""

import heapq
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.io.text import SURROGATE
from spacy_bert_crf.schemes.entity import Entity, sort_entities
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.messages import quote_value

MAX_NESTING_DEPTH = 32
UPLOAD_PATH = re.compile(r"/data/(upload/|local-files/\?d=)\S+|(s3|gs|azure-blob)://\S+")


class SpanAnnotation(NamedTuple):
    """A span as a file gives it, with its line and, if the file has it, its text."""

    start: int
    end: int
    label: str
    line: int
    mention: str | None = None


def build_record(
    source: Source,
    line: int,
    text: str,
    spans: Iterable[SpanAnnotation],
    unknown: Iterable[tuple[int, int]] = (),
) -> Record:
    """Return a record whose entities are the distinct `spans`, trimmed of whitespace.

    Args:
        source: The file, to which repairs are reported.
        line: The record's first line.
        text: The text.
        spans: Spans inside `text`, in characters, with exclusive ends.
        unknown: As `Record.unknown`.

    Raises:
        RowError: If a label is not printable, or spans nest deeper than `MAX_NESTING_DEPTH`.
    """
    if SURROGATE.search(text):
        source.record_repair(line, "texts with an unpaired surrogate, replaced by U+FFFD")
        text = SURROGATE.sub("\ufffd", text)
    distinct: set[Entity] = set()
    for span in spans:
        if entity := _trim_span(source, text, span):
            if entity in distinct:
                source.record_repair(span.line, "repeated spans counted once")
            distinct.add(entity)
    entities = sort_entities(distinct)
    if len(entities) > MAX_NESTING_DEPTH:
        _validate_depth(entities)
    return Record(text, tuple(entities), source.name, line, tuple(unknown))


def validate_text(text: str, reference: re.Pattern[str] = UPLOAD_PATH) -> None:
    """Raise `RowError` if `text` matches `reference`, the address of a document."""
    if reference.fullmatch(text):
        raise RowError(
            f"the text is {quote_value(text, 60)}, the path or URL of an uploaded file, whose "
            "contents are not in this export. Replace it with the contents, in a JSON export"
        )


def _trim_span(source: Source, text: str, span: SpanAnnotation) -> Entity | None:
    start, end, label, line, _ = span
    if not (label and label.isprintable()):
        raise RowError(f"{quote_value(label)} is not a label. Use printable characters", line)
    label = unicodedata.normalize("NFC", label)
    if start < end and not text[start].isspace() and not text[end - 1].isspace():
        return Entity(start, end, label)
    mention = text[start:end]
    if not mention.strip():
        source.record_repair(line, "empty or blank spans skipped")
        return None
    source.record_repair(line, "spans trimmed of whitespace")
    return Entity(end - len(mention.lstrip()), start + len(mention.rstrip()), label)


def _validate_depth(entities: list[Entity]) -> None:
    open_ends: list[int] = []
    for start, end, _ in entities:
        while open_ends and open_ends[0] <= start:
            heapq.heappop(open_ends)
        heapq.heappush(open_ends, end)
        if len(open_ends) > MAX_NESTING_DEPTH:
            raise RowError(
                f"more than {MAX_NESTING_DEPTH} spans overlap at offset {start}. Remove some"
            )
