"""One text per line, with its entities marked inline."""

import html
import re
from functools import partial
from itertools import accumulate

from spacy_bert_crf.corpus.annotations import SpanAnnotation, build_record
from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.corpus.spacing import remove_word_spaces
from spacy_bert_crf.io.table import read_delimited
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.languages import HAN
from spacy_bert_crf.util.messages import quote_value

_NAME = r"[^\W\d][\w.-]{0,60}+"
_UPPER = r"[A-Z][A-Z_]{1,30}+"
# The start and end delimiters of each style. The label is the first `label*` group to match.
_DELIMITERS = {
    "boson": (rf"\{{\{{(?P<label>{_NAME}):", r"\}\}(?!\})"),
    "yedda": (r"\[[@$]", r"#(?P<label>[^#*\[\]]{1,60})\*\]"),
    "opennlp": (rf"<START:(?P<label>{_NAME})> ", " <END>"),
    "xml": (
        rf"<(?P<element>{_NAME})(?:(?:\s[^<>]{{0,200}}?\b(?i:type|label|class|category))?"
        r"""=["']?(?P<label>[^"'<>\s]++))?[^<>]{0,200}+>""",
        rf"</(?P<end_element>{_NAME})>",
    ),
    "rasa": (
        r"\[",
        rf"\]\((?P<label>{_NAME})(?::[^()/][^()]{{0,200}})?\)"
        r'|\]\{[^{}]{0,200}?"entity":\s*"(?P<label2>[^"]{1,60})"[^{}]{0,200}\}',
    ),
    "massive": (rf"\[(?P<label>{_NAME}) : ", r"\]"),
    "prefix": (rf"\[(?P<label>{_UPPER}) ", r"\]"),
    "suffix": (r"\[", rf"/(?P<label>{_UPPER})\]|\]/?(?P<label2>{_UPPER})"),
}
_STYLES = {
    name: re.compile(f"(?P<start>{start})|{end}") for name, (start, end) in _DELIMITERS.items()
}
# XML and HTML tags that mark structure, not entities.
_STRUCTURE = re.compile(
    r"<[?!][^<>]*+>|</?((?i:docs?|document|corpus|root|text|sentence|sent|turn)"
    r"|html|body|div|font|br|[pswabiu]|h[1-6]|head|em|strong|[uo]l|li|t[rdh]|table)"
    r"(\s[^<>]*+)?/?>"
)
_RASA_SECTION = re.compile(r"\s*(?:##|-) (intent|synonym|regex|lookup)\s?:")
_MIN_MARKED_FRACTION = 0.05


def matches_source(source: Source) -> bool:
    """Return whether enough lines of `source` have an entity in one style."""
    return _detect_style(source)[0] > _MIN_MARKED_FRACTION * len(source.sample[:1000])


def is_yedda(source: Source) -> bool:
    """Return whether `source` has an entity in YEDDA's style."""
    return any("*]" in line and _has_entity("yedda", line) for line in source.sample)


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`."""
    style = _detect_style(source)[1]
    sample = _STYLES[style].sub("", " ".join(source.sample[:200]))
    space_count = len(re.findall(f"(?:{HAN.pattern}) (?={HAN.pattern})", sample))
    is_segmented = 4 * space_count > len(HAN.findall(sample))
    records = []
    for number, line in _select_lines(source, style):
        with source.catch_row_error(number):
            text, spans = _parse_line(style, number, line)
            if is_segmented:
                text, spans = remove_word_spaces(text, spans)
            records.append(build_record(source, number, text, spans))
            if style == "yedda":
                source.unconfirmed_texts.add(text)
    return records


def _detect_style(source: Source) -> tuple[int, str]:
    counts = {s: sum(_has_entity(s, line) for line in source.sample[:1000]) for s in _STYLES}
    style = max(counts, key=counts.__getitem__)
    return counts[style], style


def _has_entity(style: str, line: str) -> bool:
    matches = _STYLES[style].finditer(_STRUCTURE.sub("", line) if style == "xml" else line)
    return any(m["start"] for m in matches) and any(not m["start"] for m in matches)


def _select_lines(source: Source, style: str) -> list[tuple[int, str]]:
    lines = source.enumerate_lines()
    find_text_keys = partial(source.options.fields.find_keys, role="text")

    def is_header(cells: list[str]) -> bool:
        return bool(find_text_keys(cells)) and not _STYLES[style].search("".join(cells))

    table = read_delimited(source.lines, source.name, is_header)
    if table.header:
        index = table.header.index(find_text_keys(table.header)[0])
        lines = []
        for row in table.rows:
            if len(row.cells) == len(table.header):
                lines.append((row.line, row.cells[index]))
            elif not row.is_empty:
                message = f"this row has {len(row.cells)} cells, unlike the header. Quote its text"
                source.record_row_error(row.line, message)
    elif all(re.match(r"\d+\t", line) for _, line in lines):
        lines = [(number, line.partition("\t")[2]) for number, line in lines]
    if style == "xml":
        lines = [(number, _STRUCTURE.sub("", line)) for number, line in lines]
    elif style == "rasa" and any(_RASA_SECTION.match(line) for _, line in lines):
        examples, section = [], ""
        for number, line in lines:
            if match := _RASA_SECTION.match(line):
                section = match[1]
            elif section == "intent" and line.lstrip().startswith("- "):
                examples.append((number, line.lstrip()[2:]))
        lines = examples
    return [(number, line.strip()) for number, line in lines if line.strip()]


def _parse_line(style: str, number: int, line: str) -> tuple[str, list[SpanAnnotation]]:
    parts: list[str] = []
    start_stack: list[tuple[int, re.Match[str]]] = []
    entities, offset = [], 0
    for match in _STYLES[style].finditer(line):
        parts += [line[offset : match.start()], match[0]]
        offset = match.end()
        if match["start"]:
            start_stack.append((len(parts) - 1, match))
        elif start_stack:
            index, start = start_stack.pop()
            groups = match.groupdict() | {k: v for k, v in start.groupdict().items() if v}
            if groups.get("element") != groups.get("end_element"):
                raise _create_delimiter_error(start)
            label = groups["label"] or groups.get("label2") or groups["element"]
            parts[index] = parts[-1] = ""
            entities.append((index, len(parts), label))
        elif any(match.groupdict().values()):
            raise _create_delimiter_error(match)
    # A bracket alone is ordinary text.
    if unclosed := [start for _, start in start_stack if start[0] != "["]:
        raise _create_delimiter_error(unclosed[0])
    parts.append(line[offset:])
    if style == "xml":
        parts = [re.sub(r"&#?\w++;", lambda m: html.unescape(m[0]), part) for part in parts]
    offsets = [0, *accumulate(map(len, parts))]
    spans = [SpanAnnotation(offsets[i], offsets[j], label, number) for i, j, label in entities]
    return "".join(parts), spans


def _create_delimiter_error(match: re.Match[str]) -> RowError:
    return RowError(f"the delimiter {quote_value(match[0])} has no match on its line. Add one")
