"""Texts followed by their spans in the same file: CHIP 2020, PubTator and similar rows."""

import re

from spacy_bert_crf.corpus.annotations import SpanAnnotation
from spacy_bert_crf.corpus.conventions import AnnotatedText, OffsetConvention
from spacy_bert_crf.corpus.formats.json_values import parse_python_literal
from spacy_bert_crf.corpus.formats.spans import SpanParser
from spacy_bert_crf.corpus.offsets import build_span_records
from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.messages import quote_value

# For a text and its spans on one line: the separator of cells, and its default convention.
_SEPARATORS = {
    "|||": OffsetConvention(is_inclusive=True),
    "\t": OffsetConvention(is_inclusive=None),
}
_SPAN_CELL = re.compile(r"(\d{1,12})[\s,]++(\d{1,12})[\s,]++([^\W\d]\S*)")
_LIST_CELL = re.compile(r"\[\s*[\[{(]")
_PUBTATOR_TEXT = re.compile(r"[^|\s]+\|([ta])\|(.*)")
_PUBTATOR_SPAN = re.compile(r"\S+\t(\d{1,12})\t(\d{1,12})\t([^\t]*)\t([^\t]+)(?:\t.*)?")


def matches_source(source: Source) -> bool:
    """Return whether `source` is in PubTator's layout, or has spans after many of its texts."""
    return _is_pubtator(source) or _detect_separator(source) is not None


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`."""
    if _is_pubtator(source):
        return build_span_records(source, _read_pubtator(source))
    rows, separator = [], _detect_separator(source) or "|||"
    for number, line in source.enumerate_lines():
        text, *cells = line.rstrip().split(separator)
        parser = SpanParser(source, number, text)
        with source.catch_row_error(number):
            for cell in filter(None, map(str.strip, cells)):
                if match := _SPAN_CELL.fullmatch(cell):
                    parser.spans.append(
                        SpanAnnotation(int(match[1]), int(match[2]), match[3], number)
                    )
                elif (spans := parse_python_literal(cell)) is not None:
                    parser.add_collection(spans)
                else:
                    raise RowError(f"{quote_value(cell)} is not a span. Write `start end label`")
            convention = parser.convention or _SEPARATORS[separator]
            rows.append(
                AnnotatedText(number, text, parser.spans, convention, None, parser.mentions)
            )
    return build_span_records(source, rows)


def _detect_separator(source: Source) -> str | None:
    sample = source.sample[:200]
    for separator in _SEPARATORS:
        cells = [line.split(separator, 2)[1].strip() for line in sample if separator in line]
        span_count = sum(bool(_SPAN_CELL.fullmatch(c) or _LIST_CELL.match(c)) for c in cells)
        # A header above lists of spans makes the file a table.
        has_header = separator == "\t" and cells and cells[0][:1].isalpha()
        if 10 * span_count > len(sample) and not has_header:
            return separator
    return None


def _is_pubtator(source: Source) -> bool:
    return bool(source.sample and re.match(r"[\w.-]+\|t\|", source.sample[0]))


def _read_pubtator(source: Source) -> list[AnnotatedText]:
    """Offsets count through the title, one separator and the abstract."""
    rows: list[AnnotatedText] = []
    for number, line in source.enumerate_lines():
        if match := _PUBTATOR_TEXT.fullmatch(line.rstrip()):
            if match[1] == "t":
                rows.append(AnnotatedText(number, match[2], []))
            else:
                rows[-1] = rows[-1]._replace(text=f"{rows[-1].text} {match[2]}".rstrip())
        elif match := _PUBTATOR_SPAN.fullmatch(line.rstrip()):
            start, end, mention, label = match.groups()
            rows[-1].spans.append(SpanAnnotation(int(start), int(end), label, number, mention))
        elif re.match(r"\S+\t[^\W\d]", line):
            source.record_repair(number, "annotations that are not entities skipped")
        else:
            remedy = "Write `id start end mention label`, separated by tabs"
            source.record_row_error(number, f"found {quote_value(line)}. {remedy}")
    return rows
