"""Tables that have a header, and a text in each row: CSV, TSV and workbooks."""

import json
import re
from dataclasses import replace
from itertools import islice
from typing import Any

from spacy_bert_crf.corpus.formats.json_values import parse_python_literal
from spacy_bert_crf.corpus.formats.records import read_rows
from spacy_bert_crf.corpus.source import Source
from spacy_bert_crf.corpus.tagged import is_tag, split_tags
from spacy_bert_crf.io.table import Table, read_delimited
from spacy_bert_crf.schemes.record import Record

_SAMPLE_ROW_COUNT = 200
# NumPy prints an array without commas.
_ARRAY_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++""")
_ARRAY = re.compile(rf"\[\s*+(?:(?:{_ARRAY_ITEM.pattern})\s*+)++\]")


def matches_source(source: Source) -> bool:
    """Return whether `source` has a known header, and is not a table of one token per row."""
    table = _open_table(source)
    if not table.header:
        return False
    rows = [dict(zip(table.header, row.cells)) for row in islice(table.rows, _SAMPLE_ROW_COUNT)]
    fields = source.options.fields
    columns = [
        [cell.strip() for row in rows if (cell := row.get(key, "")).strip()]
        for role in ("spans", "tags", "label")
        for key in fields.find_keys(table.header, role)
    ]
    if any(_is_sequence(cell) for column in columns for cell in column):
        return True
    has_tags = any(
        "O" in column or sum(is_tag(c) and not c.isdecimal() for c in column) * 2 > len(column)
        for column in columns
    )
    text_keys = fields.find_keys(table.header, "text")[:1]
    others = [key for key in table.header if key not in text_keys]
    has_spans = any(fields.find_keys(others, role) for role in ("start", "range", "mention"))
    return bool(text_keys) and has_spans and not has_tags


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`."""
    table, fields = _open_table(source), source.options.fields
    if not table.header:
        raise source.create_error(1, "found no header. Pass --fields text=NAME,spans=NAME")
    text_keys = fields.find_keys(table.header, "text")
    label_keys = fields.find_keys(table.header, "label")
    rows: list[tuple[int, dict[str, Any]]] = []
    for row in table.rows:
        if row.is_empty or [cell.strip() for cell in row.cells] == table.header:
            continue
        if any(cell.strip() for cell in row.cells[len(table.header) :]):
            counts = f"{len(row.cells)} cells, and the header has {len(table.header)}"
            source.record_row_error(row.line, f"this row has {counts}. Quote its text")
            continue
        cells = dict.fromkeys(table.header, "") | dict(zip(table.header, row.cells))
        values = {key: _parse_cell(cell, key in text_keys) for key, cell in cells.items()}
        # A merged cell has its value only in its first row.
        if rows and any(isinstance(values[key], str) and values[key] for key in label_keys):
            values |= {key: rows[-1][1][key] for key in text_keys if not values[key]}
        rows.append((row.line, values))
    return [_strip_text(record) for record in read_rows(source, rows)]


def _open_table(source: Source) -> Table:
    def is_header(cells: list[str]) -> bool:
        fields = source.options.fields
        texts = fields.find_keys(cells, "text") or fields.find_keys(cells, "tokens")
        others = [cell for cell in cells if cell not in texts[:1]]
        has_labels = any(fields.find_keys(others, role) for role in ("spans", "tags", "label"))
        return bool(texts) and (has_labels or "annotation_id" in cells)

    return read_delimited(source.lines, source.name, is_header)


def _is_sequence(cell: str) -> bool:
    tags = split_tags(cell)
    return cell[0] in "[{" or (len(tags) > 1 and all(map(is_tag, tags)))


def _parse_cell(cell: str, is_text: bool) -> Any:
    stripped = cell.strip()
    if not stripped.startswith(("['", '["') if is_text else ("[", "{")):
        return cell if is_text else stripped
    if _ARRAY.fullmatch(stripped):
        stripped = f"[{','.join(_ARRAY_ITEM.findall(stripped))}]"
    try:
        return json.loads(stripped, strict=False)
    except ValueError, RecursionError:
        # An unparsable cell stays in a list, so that it is reported and not taken as empty.
        return parse_python_literal(stripped) or (cell if is_text else [[cell]])


def _strip_text(record: Record) -> Record:
    return record if record.unknown else replace(record, text=record.text.rstrip())
