"""The output record, and the JSON formats."""

import base64
import json
import re
from collections.abc import Iterable
from typing import Any, BinaryIO

from spacy_bert_crf.io.offsets import ASTRAL, compute_offsets
from spacy_bert_crf.io.rows import Result, Row, TaggedRow

ENTITY_KEYS = ("start", "end", "label", "text", "confidence")

_RECORD_KEYS = ("text", "ents", "error")
# JSON allows these unescaped, but they control terminals, or end a line for some readers.
_UNSAFE_CHARACTER = re.compile("[\x7f-\x9f\u2028\u2029]")


def rename_reserved_fields(
    fields: dict[str, Any], reserved: tuple[str, ...] = _RECORD_KEYS
) -> dict[str, Any]:
    """Return `fields`, with the prefix `input_` on each name that is in `reserved`."""
    if fields.keys().isdisjoint(reserved):
        return fields
    renamed = {}
    for name, value in fields.items():
        if name in reserved:
            while name in fields or name in renamed:
                name = f"input_{name}"
        renamed[name] = value
    return renamed


def create_record(row: Row, result: Result) -> dict[str, Any]:
    """Return the output record: `text`, `ents`, the row's other fields, and any `error`."""
    ents = [
        dict(zip(ENTITY_KEYS, (start, end, label, row.text[start:end], confidence)))
        for start, end, label, confidence in result.ents
    ]
    return {"text": row.text, "ents": ents, **get_extra_fields(row, result)}


def get_extra_fields(row: Row, result: Result) -> dict[str, Any]:
    """Return the fields of the output record other than `text` and `ents`."""
    fields = rename_reserved_fields(row.fields)
    return {**fields, "error": result.error} if result.error else fields


def _convert_to_string(value: Any) -> str:
    """Convert a Parquet value that has no JSON type: bytes, a time or a decimal."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_convert_to_string)


def to_json(value: Any) -> str:
    """Return `value` as one line of strict JSON, with null for NaN and infinity."""
    try:
        text = _ENCODER.encode(value)
    except ValueError:
        lenient_text = json.dumps(value, default=_convert_to_string)
        text = _ENCODER.encode(json.loads(lenient_text, parse_constant=lambda _: None))
    return _UNSAFE_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def write_jsonl(rows: Iterable[TaggedRow], file: BinaryIO) -> None:
    """Write the output record of each row on one line."""
    for row, result in rows:
        file.write(f"{to_json(create_record(row, result))}\n".encode())


def write_doccano(rows: Iterable[TaggedRow], file: BinaryIO) -> None:
    """Write JSONL with three fixed keys: doccano reads it as a table, and reserves some names."""
    for row, result in rows:
        offsets = compute_offsets(row.text, double_width=ASTRAL)
        spans = [(offsets[start], offsets[end], label) for start, end, label, _ in result.ents]
        record = {"text": row.text, "label": spans, "meta": get_extra_fields(row, result)}
        file.write(f"{to_json(record)}\n".encode())


def write_label_studio(rows: Iterable[TaggedRow], file: BinaryIO) -> None:
    """Write one array of Label Studio tasks, with the entities as predictions."""
    file.write(b"[")
    for index, (row, result) in enumerate(rows):
        data = create_record(row, result)
        regions = [_create_region(i, entity) for i, entity in enumerate(data.pop("ents"))]
        task = {"data": data, "predictions": [] if result.error else [{"result": regions}]}
        file.write(f"{',' if index else ''}\n{to_json(task)}".encode())
    file.write(b"\n]\n")


def _create_region(index: int, entity: dict[str, Any]) -> dict[str, Any]:
    value = {key: entity[key] for key in ("start", "end", "text")} | {"labels": [entity["label"]]}
    region = {"id": f"e{index}", "from_name": "label", "to_name": "text", "type": "labels"}
    score = {} if entity["confidence"] is None else {"score": entity["confidence"]}
    return {**region, "value": value, **score}
