"""Splitting CSV and TSV lines into rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from spacy_bert_crf.io.text import MAX_LINE_LENGTH

# For a table of one column, in whose rows a comma is text.
NO_DELIMITER = "\x1f"


class TableRow(NamedTuple):
    """The cells of a row, the number of its first line, and its source text if it has one."""

    line: int
    cells: list[str]
    raw: str = ""

    @property
    def is_empty(self) -> bool:
        """Whether all cells are blank."""
        return not "".join(self.cells).strip()


class Dialect(NamedTuple):
    """A table's delimiter, whether a space follows it, and its column count or 0."""

    delimiter: str
    is_spaced: bool = False
    column_count: int = 0

    def parse_row(self, lines: Iterable[str]) -> list[str] | None:
        """Return the cells of the first row of `lines`, or None if its quoting is invalid."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        options = {"delimiter": self.delimiter, "skipinitialspace": self.is_spaced, "strict": True}
        try:
            return next(csv.reader((f"{line}\n" for line in lines), **options))  # type: ignore[arg-type]
        except csv.Error:
            return None

    def split_line(self, line: str) -> list[str]:
        """Return the cells of `line`, with quotation marks taken as text."""
        cells = line.split(self.delimiter)
        return [cell.lstrip(" ") for cell in cells] if self.is_spaced else cells


def parse_rows(lines: Iterable[str], dialect: Dialect, first_line: int = 1) -> Iterator[TableRow]:
    """Yield the rows of `lines`, in linear time.

    A quotation mark that does not start a validly quoted cell is text, and consumes no later row.

    Args:
        lines: Lines without terminators.
        dialect: How the lines are delimited.
        first_line: The number of the first line.
    """
    remaining = iter(lines)
    number, line = first_line, next(remaining, None)
    while line is not None:
        consumed = [line]
        cells = None
        if '"' in line:
            cells = dialect.parse_row(chain([line], _record_lines(remaining, consumed)))
        if cells is not None and not _has_stray_quotes(cells, consumed, dialect):
            yield TableRow(number, cells, "\n".join(consumed))
            number, line = number + len(consumed), next(remaining, None)
            continue
        yield TableRow(number, dialect.split_line(line), line)
        for offset, inner_line in enumerate(consumed[1:-1], 1):
            cells = dialect.parse_row([inner_line]) or dialect.split_line(inner_line)
            yield TableRow(number + offset, cells, inner_line)
        # The line that ended the invalid cell may start a valid one.
        number += max(1, len(consumed) - 1)
        line = consumed[-1] if len(consumed) > 1 else next(remaining, None)


def _record_lines(lines: Iterator[str], consumed: list[str]) -> Iterator[str]:
    for line in lines:
        consumed.append(line)
        yield line


def _has_stray_quotes(cells: list[str], lines: list[str], dialect: Dialect) -> bool:
    """Most TSV writers do not quote, so two stray quotes can look like one cell that has tabs."""
    return (
        dialect.delimiter == "\t"
        and any("\t" in cell for cell in cells)
        and not lines[-1].startswith("\t")
        and lines[0].count("\t") + 1 == lines[-1].count("\t") + 1 == dialect.column_count
    )
