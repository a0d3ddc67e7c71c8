"""Recognizing offsets, ranges and the items of a span that is a list."""

import re
from typing import Any

RANGE = re.compile(r"(\d{1,12})\s*[-;,:~ ]\s*(\d{1,12})")
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,15})?([Ee]\+?\d\d?)?")
_SPAN_ID = re.compile(r"T\d+")


def parse_offset(value: Any) -> int | None:
    """Return `value` as an integer, however it is written, or None."""
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        value = float(value)
    return int(value) if type(value) in (int, float) and value.is_integer() else None


def is_offset_list(value: Any) -> bool:
    """Return whether `value` is a non-empty list of offsets."""
    return isinstance(value, list) and {type(parse_offset(item)) for item in value} == {int}


def is_offset_pair(value: Any) -> bool:
    """Return whether `value` is a list of two integers."""
    return isinstance(value, list) and len(value) == 2 and all(type(item) is int for item in value)


def is_range(value: Any) -> bool:
    """Return whether `value` has a type that can contain both offsets of a span."""
    return isinstance(value, list | dict) or bool(isinstance(value, str) and RANGE.fullmatch(value))


def split_span_list(span: list[Any], label: Any, text: str) -> tuple[list[Any], Any, str | None]:
    """Return the offsets, label and mention of a span such as `["T1", "PER", 0, 2, "张三"]`.

    Args:
        span: Two adjacent offsets or none, a label, and optionally an ID and a mention.
        label: The label, if the span does not have it.
        text: The row's text. Of two strings, the mention is the one that it contains.
    """
    items = [part for item in span for part in (item if is_offset_pair(item) else [item])]
    indices = {index for index, item in enumerate(items) if type(item) in (int, float)}
    if len(indices) < 2:
        indices = {index for index, item in enumerate(items) if parse_offset(item) is not None}
    starts = sorted(index for index in indices if index + 1 in indices) or [len(items)]
    # Of three adjacent numbers, the first is an ID if a label follows.
    has_id = len(starts) > 1 and len(items) == 4 and isinstance(items[-1], str)
    first = starts[has_id]
    before, offsets, after = items[:first], items[first : first + 2], items[first + 2 :]
    names = [item for item in before + after if isinstance(item, str)]
    if not offsets and len(names) < len(items):
        return [], None, None
    if len(names) > 1 and _SPAN_ID.fullmatch(names[0]):
        del names[0]
    if label is not None:
        return offsets, label, next(iter(names), None)
    if len(names) < 2:
        return offsets, next(iter(names or after), None), None
    is_in_text = [name in text or name.replace(" ", "") in text for name in names[:2]]
    is_mention_first = is_in_text[0] if is_in_text[0] != is_in_text[1] else names[0] in before[:1]
    return offsets, names[is_mention_first], names[not is_mention_first]
