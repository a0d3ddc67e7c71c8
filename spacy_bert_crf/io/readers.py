"""Parsing plain text, JSONL, tables and Parquet into rows."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from spacy_bert_crf.io.rows import Row, create_row, create_unparsed_row
from spacy_bert_crf.io.table import Table
from spacy_bert_crf.io.text import SURROGATE, replace_surrogates
from spacy_bert_crf.util.errors import UserError

MAX_JSON_DEPTH = 40

# `read_lines` yields a surrogate for each undecodable sequence.
_ENCODING_ERROR = "undecodable bytes or a lone surrogate: save as UTF-8, or specify the encoding"


def read_text_rows(lines: Iterable[str], name: str) -> Iterator[Row]:
    """Yield a row for every line, blank or not, so that output and input line numbers match."""
    for number, line in enumerate(lines, 1):
        if SURROGATE.search(line):
            yield Row(name, number, replace_surrogates(line), error=_ENCODING_ERROR)
        else:
            yield Row(name, number, line)


def read_jsonl_rows(lines: Iterable[str], name: str, column: str) -> Iterator[Row]:
    """Yield a row for each line that is not blank, with the field `column` as its text."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = _parse_object(line)
        except ValueError as error:
            yield create_unparsed_row(name, number, line, str(error))
            continue
        unescaped = json.dumps(fields, ensure_ascii=False) if "\\ud" in line.lower() else line
        if SURROGATE.search(unescaped):
            row = create_row(name, number, json.loads(replace_surrogates(unescaped)), column)
            row.error = _ENCODING_ERROR
            yield row
        else:
            yield create_row(name, number, fields, column)


def read_table_rows(table: Table, column: str) -> Iterator[Row]:
    """Yield the rows of `table`, whose header has `column` in any letter case."""
    names = _get_field_names(table, column)
    for line, cells, raw in (row for row in table.rows if not row.is_empty):
        if any(cells[len(names) :]):
            error = f"{len(cells)} cells under {len(names)} columns: quote the text"
            yield create_unparsed_row(table.name, line, raw, error)
            continue
        fields = {
            name: replace_surrogates(cell)
            for name, title, cell in zip(names, table.header, cells)
            if title or cell
        }
        row = create_row(table.name, line, fields, column)
        if SURROGATE.search(raw):
            row.error = _ENCODING_ERROR
        yield row


def read_parquet_rows(stream: io.BufferedIOBase, name: str, column: str) -> Iterator[Row]:
    """Yield the rows of a seekable Parquet stream, with the field `column` as their text."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    row_count = 0
    try:
        with pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False) as file:
            schema = file.schema_arrow
            for batch in file.iter_batches(batch_size=256, use_threads=False):
                for fields in batch.to_pylist():
                    row_count += 1
                    row = create_row(name, row_count, fields, column)
                    row.schema = schema
                    yield row
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise UserError(f"{name}: unreadable Parquet after {row_count} rows: {error}") from error


def _parse_object(line: str) -> dict[str, Any]:
    depth_error = f"JSON nested more than {MAX_JSON_DEPTH} deep"
    try:
        value = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"invalid JSON at column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise ValueError(depth_error) from None
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    if line.count("[") + line.count("{") > MAX_JSON_DEPTH and _exceeds_max_depth(value):
        raise ValueError(depth_error)
    return value


def _exceeds_max_depth(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in children for item in items if isinstance(item, dict | list)]
    return bool(level)


def _get_field_names(table: Table, column: str) -> list[str]:
    """Return a distinct, non-empty name for each column."""
    titles = list(map(replace_surrogates, table.header))
    if column not in titles:
        titles = [column if title.casefold() == column.casefold() else title for title in titles]
    if titles.count(column) > 1:
        raise UserError(f"{table.name}: two columns are named {column!r}: rename one")
    names: dict[str, None] = {}
    for number, title in enumerate(titles, 1):
        name = title or f"column_{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)
