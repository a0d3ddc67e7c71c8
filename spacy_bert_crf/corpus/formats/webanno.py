"""WebAnno TSV 3, which INCEpTION exports."""

import re
from collections import defaultdict
from collections.abc import Iterator

from spacy_bert_crf.corpus.annotations import SpanAnnotation
from spacy_bert_crf.corpus.conventions import AnnotatedText, OffsetConvention
from spacy_bert_crf.corpus.formats.layout import split_cells
from spacy_bert_crf.corpus.offsets import build_span_records
from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.schemes.parse import DEFAULT_LABEL
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.messages import quote_value

_CONVENTION = OffsetConvention("utf-16", is_end_fixed=True, is_unit_fixed=True)
_TOKEN_ID = re.compile(r"\d+-\d+(\.\d+)?")
_RANGE = re.compile(r"(\d{1,12})-(\d{1,12})")
# A label, and the ID that the tokens of one entity share.
_VALUE = re.compile(r"((?:\\.|[^\\|\[])++)(?:\[(\d+)\])?")
_ESCAPES = {"t": "\t", "f": "\f", "r": "\r"}


def matches_source(source: Source) -> bool:
    """Return whether `source` has WebAnno's header."""
    return bool(source.sample) and source.sample[0].startswith("#FORMAT=WebAnno TSV 3")


def read_source(source: Source) -> list[Record]:
    """Return one record for each sentence of `source`."""
    column, rows = _find_label_column(source), []
    for number, text, lines in _split_sentences(source):
        with source.catch_row_error(number):
            rows.append(AnnotatedText(number, text, _parse_spans(lines, column), _CONVENTION))
    return build_span_records(source, rows)


def _find_label_column(source: Source) -> int:
    """Each span layer adds a column for each feature, after the ID, offsets and token."""
    layers = [line.strip()[6:].split("|") for line in source.sample if line.startswith("#T_SP=")]
    columns = [(layer[0], feature) for layer in layers for feature in layer[1:] or [""]]
    feature = source.options.fields.overrides.get("label")
    candidates = [c for c in columns if c[0].endswith("NamedEntity") and c[1] == "value"]
    if feature or not candidates:
        custom = [c for c in columns if not c[0].startswith("de.tudarmstadt")]
        candidates = [c for c in columns if c[1] == feature] if feature else custom
    if len(candidates) != 1:
        features = quote_value([name for _, name in columns], 100)
        remedy = "Pass one as --fields label=NAME"
        raise source.create_error(1, f"cannot tell which of {features} has entities. {remedy}")
    return 3 + columns.index(candidates[0])


def _split_sentences(source: Source) -> Iterator[tuple[int, str, list[tuple[int, str]]]]:
    first_line = 0
    texts: list[str] = []
    rows: list[tuple[int, str]] = []
    for number, line in [*source.enumerate_lines(), (0, "#Text=")]:
        if line.startswith("#Text="):
            if rows or not number:
                yield first_line, "\n".join(texts).rstrip(), rows
                texts, rows = [], []
            first_line = first_line if texts else number
            texts.append(_unescape_text(line.removeprefix("#Text=")))
        elif not line.startswith("#"):
            rows.append((number, line))


def _parse_spans(lines: list[tuple[int, str]], column: int) -> list[SpanAnnotation]:
    parts: dict[object, list[SpanAnnotation]] = defaultdict(list)
    base_offset = None
    for number, line in lines:
        cells = split_cells(line.strip(), "")
        cells = cells[::-1] if _TOKEN_ID.fullmatch(cells[-1]) else cells
        if not any(cells):
            continue
        if len(cells) <= column or not (offsets := _RANGE.fullmatch(cells[1])):
            remedy = "A token's row has its ID, offsets, text and labels, separated by tabs"
            raise RowError(f"found {quote_value(line)}. {remedy}", number)
        base_offset = int(offsets[1]) if base_offset is None else base_offset
        start, end = (int(offset) - base_offset for offset in offsets.groups())
        for index, (value, entity_id) in enumerate(_VALUE.findall(cells[column])):
            if value != "_":
                label = DEFAULT_LABEL if value == "*" else _unescape_text(value)
                parts[entity_id or (number, index)].append(
                    SpanAnnotation(start, end, label, number)
                )
    return [
        SpanAnnotation(min(s.start for s in spans), max(s.end for s in spans), label, spans[0].line)
        for spans in parts.values()
        for label in {span.label for span in spans}
    ]


def _unescape_text(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text)
