"""Removing masked text from every field of a record."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from spacy_bert_crf.io.rows import Row, ScoredEntity, TaggedRow

logger = logging.getLogger(__name__)

# A key, timestamp or code. Any other string may be free text, in any escaped form.
_IDENTIFIER = re.compile(r"[\w.:+#/-]{0,64}", re.ASCII)


def redact_rows(rows: Iterable[TaggedRow], column: str) -> Iterator[TaggedRow]:
    """Replace each mask by `[LABEL]`, and drop each field that could repeat the text.

    Args:
        rows: Rows with their masks from `MaskExtractor`. An invalid row keeps only its `id`.
        column: The field that the text came from.

    Yields:
        Each redacted row, with a result whose entities are the placeholders in its text.
    """
    dropped_count = 0
    for row, result in rows:
        fields = {name: value for name, value in row.fields.items() if name != column}
        field_count = len(fields)
        if result.error:
            text, masked_texts = "", [row.text]
            fields = {"id": fields["id"]} if "id" in fields else {}
        else:
            masked_texts = [row.text[start:end] for start, end, *_ in result.ents]
            text, placeholders = _replace_masks(row.text, result.ents)
            result = result._replace(ents=placeholders)
        fields = fields and _select_safe_fields(fields, row.text, masked_texts)
        dropped_count += field_count - len(fields)
        yield Row(row.file, row.line, text, fields), result
    if dropped_count:
        logger.warning("dropped %d field values that could repeat the text", dropped_count)


def _replace_masks(text: str, masks: list[ScoredEntity]) -> tuple[str, list[ScoredEntity]]:
    segments, position, length = [], 0, 0
    placeholders: list[ScoredEntity] = []
    for start, end, label, _ in masks:
        placeholder = f"[{label}]"
        segments += [text[position:start], placeholder]
        length += start - position + len(placeholder)
        placeholders.append((length - len(placeholder), length, label, None))
        position = end
    return "".join(segments) + text[position:], placeholders


def _select_safe_fields(
    fields: dict[str, Any], text: str, masked_texts: list[str]
) -> dict[str, Any]:
    """Return the numbers and identifiers that repeat neither `text` nor a masked part of it."""
    masked_keys = set(map(_normalize_text, masked_texts))
    secret_keys = masked_keys | {_normalize_text(text)}
    safe_fields = {}
    for name, value in fields.items():
        is_free_text = isinstance(value, str) and not _IDENTIFIER.fullmatch(value)
        if is_free_text or isinstance(value, dict | list | bytes):
            continue
        name_key, value_key = _normalize_text(name), _normalize_text(str(value))
        if not (
            name_key in masked_keys
            or any(_contains_key(value_key, key) for key in secret_keys)
            or any(_contains_key(key, value_key) for key in masked_keys)
        ):
            safe_fields[name] = value
    return safe_fields


def _normalize_text(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _contains_key(outer_key: str, key: str) -> bool:
    """A short key can be a substring coincidentally, as a row number is of a date."""
    return len(key) >= (5 if key.isdigit() else 2) and key in outer_key
