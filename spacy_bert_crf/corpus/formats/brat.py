"""A text file with its spans in a second file: brat, BioNLP and CCKS 2017."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from spacy_bert_crf.corpus.annotations import SpanAnnotation
from spacy_bert_crf.corpus.conventions import AnnotatedText, OffsetConvention
from spacy_bert_crf.corpus.formats import markup, parallel
from spacy_bert_crf.corpus.offsets import build_span_records
from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.messages import quote_value

_RANGE = r"\d{1,12}[ \t]+\d{1,12}"
_RANGES = rf"(?P<ranges>{_RANGE}(?:;{_RANGE})*)"
# The pattern of a span's row in each layout, and its default convention.
_SPAN_ROWS = {
    re.compile(rf"T\S*\s+(?P<label>\S+)\s+{_RANGES}(?:\s(?P<mention>.*))?"): OffsetConvention(
        is_end_fixed=True
    ),
    re.compile(rf"(?P<mention>.+?)[ \t]{_RANGES}\s+(?P<label>\S+)"): OffsetConvention(
        is_inclusive=True
    ),
}
_OTHER_ROW = re.compile(r"([REAMN#][A-Za-z]*\d\S*|\*)\s")


def matches_source(source: Source) -> bool:
    """Return whether `source` has a standoff file, or is one that lacks its text."""
    if file := source.annotation_file:
        return _has_standoff_suffix(file) or not parallel.contains_only_tags(file)
    return _has_standoff_suffix(source) and not markup.matches_source(source)


def read_source(source: Source) -> list[Record]:
    """Return the one record of `source`, or none if it is invalid."""
    if (file := source.annotation_file) is None:
        raise source.create_error(
            0, "brat needs a .txt and an .ann file. Put both in one directory"
        )
    text, records = "\n".join(source.lines), []
    with file.catch_row_error(0):
        spans: list[SpanAnnotation] = []
        convention = OffsetConvention()
        for number, line in file.enumerate_lines():
            matches = (pattern.fullmatch(line.strip()) for pattern in _SPAN_ROWS)
            if match := next(filter(None, matches), None):
                spans += _parse_span(file, number, match, text)
                convention = _SPAN_ROWS[match.re]
            elif _OTHER_ROW.match(line.strip()):
                file.record_repair(number, "annotations that are not entities skipped")
            else:
                remedy = "Write an entity as `T1<tab>PER 0 2<tab>张三`"
                raise RowError(f"found {quote_value(line)}. {remedy}", number)
        records = build_span_records(file, [AnnotatedText(0, text, spans, convention)])
    # brat creates an empty annotation file for each text.
    source.unconfirmed_texts.add(text := text.rstrip())
    return [
        replace(record, text=record.text if record.unknown else text, file=source.name, line=1)
        for record in records
    ]


def _has_standoff_suffix(source: Source) -> bool:
    return source.name.lower().endswith((".ann", ".a1"))


def _parse_span(
    file: Source, line: int, match: re.Match[str], text: str
) -> Iterator[SpanAnnotation]:
    ranges = [tuple(map(int, part.split())) for part in match["ranges"].split(";")]
    span = SpanAnnotation(ranges[0][0], ranges[-1][1], match["label"], line, match["mention"])
    # brat splits a span at each line break.
    if not any(text[left[1] : right[0]].strip() for left, right in pairwise(ranges)):
        yield span
        return
    file.record_repair(line, "discontinuous spans split into fragments")
    offset = 0
    for start, end in ranges:
        # The mention has one space between fragments.
        mention = (span.mention or "")[offset : offset + end - start]
        yield span._replace(start=start, end=end, mention=mention)
        offset += end - start + 1
