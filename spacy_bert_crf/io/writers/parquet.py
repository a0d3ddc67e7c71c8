"""Parquet output. A column's type is known only after the last row, so rows are spooled."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from spacy_bert_crf.io.rows import TaggedRow
from spacy_bert_crf.io.writers.records import (
    ENTITY_KEYS,
    create_record,
    rename_reserved_fields,
    to_json,
)

_MAX_GROUP_ROWS = 4096
_MAX_GROUP_CHARACTERS = 2_000_000

type Records = list[dict[str, Any]]
# Arrow types by column name. None means that the values share no type, and are written as JSON.
type ColumnTypes = dict[str, Any]


def get_fixed_types() -> ColumnTypes:
    """Return the types of the columns that every output starts with."""
    import pyarrow as pa

    entity_types = (pa.int64(), pa.int64(), pa.string(), pa.string(), pa.float64())
    ents_type = pa.list_(pa.struct(zip(ENTITY_KEYS, entity_types)))
    return {"text": pa.string(), "ents": ents_type, "error": pa.string()}


def write_parquet(rows: Iterable[TaggedRow], file: BinaryIO) -> None:
    """Write the output records as columns. The spool is a temporary file beside `file`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    fixed_types = get_fixed_types()
    types: ColumnTypes = {}
    with tempfile.TemporaryFile(dir=Path(file.name).parent) as spool:
        for records, declared_types in _group_records(rows):
            for name in dict.fromkeys(n for r in records for n in r if n not in fixed_types):
                values = [record.get(name) for record in records]
                current_type = types.get(name, pa.null())
                types[name] = _promote_type(current_type, declared_types.get(name), values)
            pickle.dump(records, spool)
        for records in _read_spool(spool):
            for name in types:
                if not _is_convertible([record.get(name) for record in records], types[name]):
                    types[name] = None
        json_columns = [name for name, column_type in types.items() if column_type is None]
        schema = pa.schema(fixed_types | types | dict.fromkeys(json_columns, pa.string()))
        with pq.ParquetWriter(file, schema) as writer:
            for records in _read_spool(spool):
                for record in records:
                    record |= {n: to_json(record[n]) for n in json_columns if n in record}
                writer.write_table(pa.Table.from_pylist(records, schema))


def _group_records(rows: Iterable[TaggedRow]) -> Iterator[tuple[Records, ColumnTypes]]:
    """Yield row groups, each with the types that its input file declared."""
    records: Records = []
    types: ColumnTypes = {}
    schema, character_count = None, 0
    for row, result in rows:
        is_full = len(records) == _MAX_GROUP_ROWS or character_count > _MAX_GROUP_CHARACTERS
        if records and (is_full or row.schema is not schema):
            yield records, types
            records, character_count = [], 0
        if not records:
            schema = row.schema
            types = rename_reserved_fields(dict(zip(schema.names, schema.types))) if schema else {}
        records.append(create_record(row, result))
        character_count += len(row.text)
    if records:
        yield records, types


def _read_spool(spool: BinaryIO) -> Iterator[Records]:
    end = spool.seek(0, 2)
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def _promote_type(current_type: Any, declared_type: Any, values: list[Any]) -> Any:
    import pyarrow as pa

    if current_type is None:
        return None
    try:
        new_type = pa.array(values).type if declared_type is None else declared_type
        schemas = [pa.schema({"column": current_type}), pa.schema({"column": new_type})]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException, OverflowError:
        return None


def _is_convertible(values: list[Any], column_type: Any) -> bool:
    """A promoted type can still fail: floats lack large integers, and Parquet empty structs."""
    import pyarrow as pa

    if column_type is None or "struct<>" in str(column_type):
        return False
    try:
        pa.array(values, column_type)
    except pa.ArrowException, OverflowError:
        return False
    return True
