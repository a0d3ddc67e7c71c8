"""The layout of a file that has one token per line: its delimiter, header and column roles."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from spacy_bert_crf.corpus.formats.column_roles import ColumnRoles, assign_roles
from spacy_bert_crf.corpus.source import Source
from spacy_bert_crf.corpus.tagged import LEVEL_SEPARATOR, is_tag

# "" stands for runs of tabs or spaces, which cannot delimit an empty cell.
_DELIMITERS = (",", ";", "\t", "")
_MAX_TITLE_ROW_COUNT = 20
_CONLLU_COMMENT = re.compile(r"#\s+\w[\w ]*=")
# A line that names the next sentence, such as `IMGID: 12`.
_SENTENCE_HEADER = re.compile(r"([A-Z_]*ID|(?i:\w+_id|doc|file|sentence)) ?[:=]\s*+[^\s,;]++\s*")


@dataclass(frozen=True)
class Layout:
    """How to read each line.

    Attributes:
        delimiter: One of `_DELIMITERS`.
        column_count: The number of cells in a token's row.
        roles: The indices of the columns to read.
        skipped_lines: The header and the titles above it.
    """

    delimiter: str
    column_count: int
    roles: ColumnRoles
    skipped_lines: list[str]

    def is_blank(self, line: str) -> bool:
        """Return whether `line` separates sentences."""
        cells = split_cells(line, self.delimiter)
        return not "".join(cells).strip() or line.startswith("-DOCSTART-")

    def is_comment(self, line: str, *, is_inside_sentence: bool) -> bool:
        """Return whether `line` is metadata. A line that has a token's columns is a token."""
        if not line.startswith("#"):
            return line in self.skipped_lines or (not is_inside_sentence and _is_header(line))
        cells = split_cells(line, self.delimiter)
        if _CONLLU_COMMENT.match(line) and self.roles.token > 0:
            return True
        if len(cells) != self.column_count:
            return " " in line.strip() or not is_inside_sentence
        has_tag = is_tag(cells[self.roles.tags[0]])
        return not (is_inside_sentence or has_tag or ("\t" in line and not self.roles.token))

    def parse_row(self, line: str) -> tuple[str, str, str] | None:
        """Return the token, tag and sentence ID in `line`, or None if it has other columns."""
        cells, roles = split_cells(line, self.delimiter), self.roles
        if self.delimiter == "\t":
            cells += [""] * (self.column_count - len(cells))
        if len(cells) == self.column_count - 1 and (roles.token > 0 or line[0] in " \t"):
            cells.insert(roles.token, " ")
            if not is_tag(cells[roles.tags[0]]):
                return None
        if len(cells) > self.column_count and cells[roles.token : roles.token + 2] == ["", ""]:
            cells[roles.token : roles.token + 2] = [self.delimiter]  # An unquoted comma.
        if len(cells) != self.column_count:
            return None
        tag = LEVEL_SEPARATOR.join(cells[index] or roles.blank_tag for index in roles.tags)
        return (
            cells[roles.token] or " ",
            tag,
            "" if roles.sentence is None else cells[roles.sentence],
        )


def detect_layout(source: Source) -> Layout | None:
    """Return the most likely layout of `source`, or None if no column has tags."""
    sample = [line for line in source.sample if line[0] != "#" and not _is_header(line)]
    layouts = [_try_delimiter(source, sample or source.sample, d) for d in _DELIMITERS]
    return max(filter(None, layouts), key=lambda layout: layout.roles.score, default=None)


def split_cells(line: str, delimiter: str) -> list[str]:
    """Return the cells of `line`. Whitespace other than tabs and spaces can be a token."""
    line = line if delimiter == "\t" else line.strip(" \t")
    # Between tabs, a quotation mark is a token unless a spreadsheet has quoted the cells.
    if delimiter in (",", ";") or '"\t"' in line or line.startswith('""""\t'):
        truncated = line[: csv.field_size_limit()]
        cells = next(
            csv.reader([truncated], delimiter=delimiter or "\t", skipinitialspace=True), []
        )
        return [cell.strip(" \t") for cell in cells]
    cells = [cell.strip(" ") for cell in line.split("\t" if "\t" in line else delimiter or " ")]
    return cells if delimiter else list(filter(None, cells))


def _is_header(line: str) -> bool:
    return bool(_SENTENCE_HEADER.fullmatch(line)) and not is_tag(
        line.split()[-1].strip("0123456789")
    )


def _try_delimiter(source: Source, sample: list[str], delimiter: str) -> Layout | None:
    if delimiter and not any(delimiter in line for line in sample[:_MAX_TITLE_ROW_COUNT]):
        return None
    lines = [line for line in sample if line.strip(f'{delimiter} "') or not delimiter]
    rows = [split_cells(line, delimiter) for line in lines]
    header_index = _find_header(source, rows)
    if header_index is None and delimiter == "\t":
        return None
    start = 0 if header_index is None else header_index + 1
    if header_index is None and delimiter:
        # Title rows, or a header of unknown names, have no tag.
        candidates = enumerate(islice(rows, _MAX_TITLE_ROW_COUNT))
        start = next((i for i, row in candidates if any(map(is_tag, row))), 0)
        start = start if sum(any(map(is_tag, row)) for row in rows) > 0.9 * len(rows[start:]) else 0
    counts = Counter(len(row) for row in rows[start:] if len(row) > 1)
    if not counts or counts.total() < (0.9 if delimiter else 0.5) * len(rows[start:]):
        return None
    column_count = counts.most_common(1)[0][0]
    header = [] if header_index is None else rows[header_index][:column_count]
    columns = list(zip(*(row for row in rows[start:] if len(row) == column_count)))
    roles = assign_roles(columns, header, source.options.fields)
    return roles and Layout(delimiter, column_count, roles, lines[:start])


def _find_header(source: Source, rows: list[list[str]]) -> int | None:
    fields = source.options.fields
    for index, row in enumerate(rows[:_MAX_TITLE_ROW_COUNT]):
        if any(map(is_tag, row)):
            break
        has_names = fields.find_keys(row, "tags") or fields.find_keys(row, "prediction")
        if has_names and sum(map(bool, row)) > 1:
            return index
    return None
