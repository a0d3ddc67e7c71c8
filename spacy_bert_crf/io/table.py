"""Tables in delimited text and in spreadsheets, with their header and delimiter detected."""

import datetime
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from spacy_bert_crf.io.delimited import NO_DELIMITER, Dialect, TableRow, parse_rows
from spacy_bert_crf.util.errors import UserError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

# Receives the stripped cells of a row.
type HeaderTest = Callable[[list[str]], bool]

_DELIMITERS = (NO_DELIMITER, "\t", ",", ";", "|")
_MAX_HEADER_INDEX = 20
_SAMPLE_SIZE = 100


class Table(NamedTuple):
    """A delimited file, or one sheet of a workbook.

    Attributes:
        name: The file's name, followed by `[sheet]` if the workbook has several visible sheets.
        header: The stripped cells of the header row. Empty if no row passed the header test.
        rows: The rows below the header, or all rows if there is none, empty ones included. A row
            of delimited text can have more or fewer cells than the header.
    """

    name: str
    header: list[str]
    rows: Iterator[TableRow]


def read_delimited(lines: Iterable[str], name: str, is_header: HeaderTest) -> Table:
    """Stream a table whose delimiter is a tab, comma, semicolon or vertical bar.

    Args:
        lines: Lines without terminators.
        name: The file's name.
        is_header: Whether a row can be the header. Title rows above the header are skipped.
    """
    lines = iter(lines)
    sample = list(islice(lines, _SAMPLE_SIZE))
    # Excel reads this line as the declaration of the delimiter.
    if sample and sample[0][:-1] == "sep=":
        sample[0] = ""
    samples = {d: _drop_empty_rows(parse_rows(sample, Dialect(d, True))) for d in _DELIMITERS}
    if match := _find_header(samples, is_header):
        delimiter, header = match
        dialect = Dialect(delimiter, f"{delimiter} " in header.raw, len(header.cells))
        start = header.line + header.raw.count("\n")
    else:
        delimiter = max(_DELIMITERS, key=lambda d: sum(len(r.cells) > 1 for r in samples[d]))
        column_count = _get_modal_length(samples[delimiter])
        header, dialect, start = TableRow(0, []), Dialect(delimiter, False, column_count), 0
    body = parse_rows(chain(sample[start:], lines), dialect, start + 1)
    return Table(name, _strip_cells(header), body)


def read_workbook(data: bytes, name: str, is_header: HeaderTest) -> Iterator[Table]:
    """Yield each visible sheet that is not empty, with its cells as text.

    Args:
        data: The contents of a file with one of `WORKBOOK_SUFFIXES`.
        name: The file's name.
        is_header: Whether a row can be the header. Title rows above the header are skipped.
    """
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        for sheet_name in sheets:
            sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
            values = enumerate(sheet.iter_rows() if sheet.height else (), 1)
            rows = (TableRow(number, list(map(_format_cell, row))) for number, row in values)
            if sample := list(islice(rows, _SAMPLE_SIZE)):
                match = _find_header({"": _drop_empty_rows(sample)}, is_header)
                header = match[1] if match else TableRow(0, [])
                body = chain(sample[header.line :], rows)
                suffix = f"[{sheet_name}]" if len(sheets) > 1 else ""
                yield Table(name + suffix, _strip_cells(header), body)
    except CalamineError as error:
        raise UserError(f"{name}: cannot read the workbook ({error}). Save it as CSV") from None


def _find_header(
    samples: dict[str, list[TableRow]], is_header: HeaderTest
) -> tuple[str, TableRow] | None:
    """A title can pass `is_header` too, but unlike the rows below it, it has only one cell."""
    candidates = []
    for delimiter, rows in samples.items():
        for index, row in enumerate(rows[:_MAX_HEADER_INDEX]):
            if is_header(cells := _strip_cells(row)):
                is_aligned = _get_modal_length(rows[index + 1 :]) >= len(cells)
                candidates.append(((not (is_aligned and any(cells[1:])), row.line), delimiter, row))
    return min(candidates, key=lambda candidate: candidate[0])[1:] if candidates else None


def _get_modal_length(rows: list[TableRow]) -> int:
    lengths = [len(row.cells) for row in rows]
    return max(lengths, key=lengths.count, default=0)


def _strip_cells(row: TableRow) -> list[str]:
    return [cell.strip() for cell in row.cells]


def _drop_empty_rows(rows: Iterable[TableRow]) -> list[TableRow]:
    return [row for row in rows if not row.is_empty]


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        # A spreadsheet stores every number as a float, and displays 15 digits.
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    return value.isoformat() if isinstance(value, datetime.date) else str(value)
