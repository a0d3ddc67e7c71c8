"""Recognizing an earlier output of `tag` by its content. Only such a file may be replaced."""

import json
import re
import zlib
from itertools import islice
from pathlib import Path

import srsly

from spacy_bert_crf.io.text import read_lines
from spacy_bert_crf.io.writers.parquet import get_fixed_types
from spacy_bert_crf.io.writers.records import ENTITY_KEYS
from spacy_bert_crf.io.writers.tokens import FIELDS_KEY, RECORD_COMMENT, TEXT_COMMENT

_SAMPLE_LINES = 1000
_SHARD_NAME = re.compile(r"part-\d{5,}\.(jsonl|json|parquet|spacy|bio|txt)")
_BIO_LINE = re.compile(r"[^\t]+\t(O\|)*(O|[BI]-[^\t]+)")
_SCORE_OR_ERROR = re.compile(r"\S [^\s\[\]]+ [01]\.\d\d\]|\[error: [^\[]+:\d+: ")
_UNSCORED_ENTITY = re.compile(r"\S [A-Z_]{2,}\]")


def is_tag_output(path: Path, format: str) -> bool:
    """Return whether `tag` wrote the file `path`.

    Args:
        path: An existing file.
        format: The format that would replace it. A `view` or `doccano` output resembles other
            files, so only its own format replaces it.

    Raises:
        ValueError: For some files that `tag` did not write.
    """
    return _has_output_content(path, format, is_shard=False)


def is_tag_shard(path: Path, format: str) -> bool:
    """Return whether `path` is a file of a sharded output. See `is_tag_output`."""
    is_shard = bool(_SHARD_NAME.fullmatch(path.name)) and path.is_file()
    return is_shard and _has_output_content(path, format, is_shard=True)


def _has_output_content(path: Path, format: str, *, is_shard: bool) -> bool:
    with path.open("rb") as stream:
        magic = stream.peek()[:4]
        if magic == b"PAR1":
            return _is_parquet_output(path)
        if magic.startswith(b"x\x9c"):
            return _is_docbin_output(stream.read())
        lines = list(islice(filter(None, read_lines(stream, path.name, "utf-8")), _SAMPLE_LINES))
    if not lines:
        return bool(magic)
    if lines[0] == "[":
        return all(_is_json_record(line.rstrip(","), format) for line in lines[1:] if line != "]")
    if lines[0].startswith('{"text": '):
        return all(_is_json_record(line, format) for line in lines)
    comments = (TEXT_COMMENT, RECORD_COMMENT)
    if all(line.startswith(comments) or _BIO_LINE.fullmatch(line) for line in lines):
        # Version 0.3.1 wrote no comment for Chinese, so only a shard's name identifies its output.
        return is_shard or lines[0].startswith(comments)
    return format == "view" and _is_view_output(lines)


def _is_json_record(line: str, format: str) -> bool:
    match record := json.loads(line):
        case {"text": str(), "ents": list(ents)}:
            has_keys = (isinstance(ent, dict) and tuple(ent) == ENTITY_KEYS for ent in ents)
            return list(record)[:2] == ["text", "ents"] and all(has_keys)
        case {"text": str(), "label": list(), "meta": dict()}:
            return format == "doccano" and list(record) == ["text", "label", "meta"]
        case {"data": {"text": str()}, "predictions": [] | [{"result": list()}] as predictions}:
            return len(record) == 2 and all(len(prediction) == 1 for prediction in predictions)
    return False


def _is_view_output(lines: list[str]) -> bool:
    """A label in brackets also occurs in other text, so it must be on half of the lines."""
    unscored_count = sum(bool(_UNSCORED_ENTITY.search(line)) for line in lines)
    return any(map(_SCORE_OR_ERROR.search, lines)) or 2 * unscored_count >= len(lines)


def _is_parquet_output(path: Path) -> bool:
    import pyarrow.parquet as pq

    schema = pq.read_schema(path)
    return list(zip(schema.names, schema.types))[:3] == list(get_fixed_types().items())


def _is_docbin_output(data: bytes) -> bool:
    try:
        match srsly.msgpack_loads(zlib.decompress(data)):
            case {"user_data": [bytes(first_user_data), *_]}:
                return FIELDS_KEY in srsly.msgpack_loads(first_user_data, use_list=False)
            case {"user_data": [], "tokens": b""}:
                return True
    except zlib.error:
        pass
    return False
