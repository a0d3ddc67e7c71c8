"""JSON and JSON Lines, flattened into rows for the `records` module."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from spacy_bert_crf.corpus.formats.records import read_rows
from spacy_bert_crf.corpus.source import Row, RowError, Source
from spacy_bert_crf.corpus.tagged import is_tag
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.messages import quote_value

# Between values: whitespace, commas and comment lines.
_SEPARATOR = re.compile(r"(?:[\s,\ufeff]|//.*)*+")
_JSON_START = re.compile(_SEPARATOR.pattern + r"""(\{\s*["'}]|\[\s*[{\["\]]|\[\s*\(["'])""")
_PYTHON_LIST_START = re.compile(r"\s*+\[\s*+(\(|[{\[]\s*+')")
# A list that starts with a string is a row: ["text", {"entities": [...]}].
_ROW_LIST_START = re.compile(r'\[(?!\s*")')
# Keys under which an object that has no text lists its rows.
_CONTAINER_KEYS = ["data", "annotations", "examples", "documents", "paragraphs", "sentences"]
_RASA_CONTAINER_KEYS = ["rasa_nlu_data", "common_examples"]
_MAX_LITERAL_LENGTH = 5_000_000


def matches_source(source: Source) -> bool:
    """Return whether `source` starts with a JSON object or list."""
    return bool(_JSON_START.match("\n".join(source.sample[:20])))


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`."""
    rows = []
    for line, value in _parse_values(source):
        with source.catch_row_error(line):
            rows += [(line, row) for row in _flatten_rows(source, value)]
    return read_rows(source, rows)


def parse_python_literal(text: str) -> Any:
    """Return the list or dict whose `repr` is `text`, or None. No code is executed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text.strip()) if len(text) <= _MAX_LITERAL_LENGTH else None
        # This turns tuples into lists, and rejects types that JSON lacks.
        return json.loads(json.dumps(value)) if isinstance(value, list | tuple | dict) else None
    except SyntaxError, ValueError, TypeError, MemoryError, RecursionError:
        return None


def _flatten_rows(source: Source, value: Any) -> Iterator[Row]:
    match value:
        case [str(text), dict(annotations)]:
            yield {**annotations, "text": text}
        case [str(text), *spans] if spans and all(isinstance(span, list) for span in spans):
            is_span_list = len(spans) == 1 and all(isinstance(s, list | dict) for s in spans[0])
            yield {"text": text, "spans": spans[0] if is_span_list else spans}
        case [[str(), str()], *_] if all(map(_is_tagged_token, value)):
            yield {"tokens": [pair[0] for pair in value], "tags": [pair[1] for pair in value]}
        case dict():
            for child in (children := _find_children(source, value)) or ():
                # ner-annotator exports a skipped text as null.
                yield from _flatten_rows(source, child) if child else ()
            if children is None:
                yield value
        case _:
            raise RowError(f"found {quote_value(value)}. Make each row a JSON object")


def _is_tagged_token(pair: Any) -> bool:
    return isinstance(pair, list) and len(pair) == 2 and is_tag(str(pair[1]))


def _find_children(source: Source, value: Row) -> list[Any] | None:
    def has_text(item: Any) -> bool:
        fields = source.options.fields
        return isinstance(item, dict) and bool(
            fields.find_item(item, "text", lambda text: isinstance(text, str))[0]
            or fields.find_item(item, "tokens", lambda tokens: isinstance(tokens, list))[0]
        )

    if has_text(value) or isinstance(value.get("data"), dict):
        return None
    for key in _CONTAINER_KEYS + _RASA_CONTAINER_KEYS:
        match value.get(key):
            case dict() as child:
                return [child]
            case [dict() | [str(), dict()] | None, *_] as children:
                return children
    # Rows by ID.
    return list(value.values()) if value and all(map(has_text, value.values())) else None


def _parse_values(source: Source) -> Iterator[tuple[int, Any]]:
    """Yield each value in the file, or in its outer list, with the line on which it starts."""
    text, decoder = "\n".join(source.lines), json.JSONDecoder(strict=False)
    if _PYTHON_LIST_START.match(text) and (values := parse_python_literal(text)):
        yield from ((1, value) for value in values)
        return
    is_json_lines = sum(line[:1] == "{" and "}" in line[-3:] for line in source.sample) > 1
    offset, counted_offset, line, is_in_list, is_line_mode = 0, 0, 1, False, False
    while (separator := _SEPARATOR.match(text, offset)) and (offset := separator.end()) < len(text):
        line, counted_offset = line + text.count("\n", counted_offset, offset), offset
        if text[offset] == "]" if is_in_list else _ROW_LIST_START.match(text, offset):
            offset, is_in_list = offset + 1, not is_in_list
            continue
        try:
            if is_line_mode:
                value, length = decoder.raw_decode(_get_line(text, offset))
                offset += length
            else:
                value, offset = decoder.raw_decode(text, offset)
        except (ValueError, RecursionError) as error:
            # A decoding error takes time linear in its offset, so later rows are decoded alone.
            is_line_mode, rest = True, _get_line(text, offset)
            offset += len(rest)
            if (value := parse_python_literal(rest.rstrip(", "))) is None:
                if not is_json_lines:
                    raise source.create_error(line, _describe_json_error(error)) from None
                source.record_row_error(line, _describe_json_error(error))
                continue
        yield line, value
    if is_in_list:
        raise source.create_error(line, "the file ends before its list does. Export it again")


def _get_line(text: str, offset: int) -> str:
    end = text.find("\n", offset)
    return text[offset : end if end >= 0 else None]


def _describe_json_error(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "this row nests too deeply or has an overlong number. Remove it"
    line = f"line {error.lineno}, " if error.lineno > 1 else ""
    cause = f"{error.msg.removesuffix(' at')} at {line}column {error.colno}"
    return f"this row is not JSON ({cause}). Correct or remove it"
