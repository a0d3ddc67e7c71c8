"""The ways in which files count offsets, and their conversion to characters."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from spacy_bert_crf.corpus.annotations import SpanAnnotation
from spacy_bert_crf.io.offsets import ASTRAL, compute_offsets
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.languages import UNSPACED_SCRIPT
from spacy_bert_crf.util.messages import quote_value

# These agree unless the text matches `MULTI_UNIT_CHARACTER`. The first of equal candidates wins.
TEXT_UNITS = ("characters", "utf-16", "crlf-as-one", "utf-16-crlf-as-one", "graphemes")
MULTI_UNIT_CHARACTER = re.compile(f"{ASTRAL}|[\r\u0300-\u036f\u0e31-\u0e4e\u200d\u20e3\ufe0f]")
# These shift the spans of ordinary text, so they are inferred only from matching mentions.
_SHIFTING_UNITS = ("newline-as-two", "one-based", "one-based-newline-as-two", "utf-8")
UNITS = (*TEXT_UNITS, "tokens", *_SHIFTING_UNITS)

# The arguments of `compute_offsets` for each unit.
_UNIT_WIDTHS: dict[str, dict[str, Any]] = {
    "utf-16": {"double_width": ASTRAL},
    "crlf-as-one": {"zero_width": "\r(?=\n)"},
    "utf-16-crlf-as-one": {"double_width": ASTRAL, "zero_width": "\r(?=\n)"},
    "newline-as-two": {"double_width": "\n"},
    "one-based": {"base": 1},
    "one-based-newline-as-two": {"double_width": "\n", "base": 1},
}


class OffsetConvention(NamedTuple):
    """How a layout counts by default.

    Attributes:
        unit: One of `UNITS`.
        is_inclusive: Whether an end offset is that of the last unit. None if it varies by file.
        is_end_fixed: Whether only a mention can overrule `is_inclusive`.
        is_unit_fixed: Whether only a mention can overrule `unit`.
    """

    unit: str = "characters"
    is_inclusive: bool | None = False
    is_end_fixed: bool = False
    is_unit_fixed: bool = False


class AnnotatedText(NamedTuple):
    """A text whose spans are still in the units of its file.

    Attributes:
        token_ranges: The character range of each token, if the file lists tokens.
        mentions: The text and label of each entity that has no offsets.
        partial: Whether unlabeled text may contain entities.
    """

    line: int
    text: str
    spans: list[SpanAnnotation]
    convention: OffsetConvention = OffsetConvention()
    token_ranges: Sequence[tuple[int, int]] | None = None
    mentions: Sequence[tuple[str, str]] = ()
    partial: bool = False


def parse_offsets_option(value: str) -> dict[str, Any]:
    """Return the attributes of `OffsetConvention` that a value of `--offsets` sets."""
    attributes: dict[str, Any] = {}
    for item in filter(None, re.split(r"[\s,，]+", value.lower())):
        if item in ("inclusive", "exclusive"):
            attributes |= {"is_inclusive": item == "inclusive", "is_end_fixed": True}
        elif item in UNITS:
            attributes |= {"unit": item, "is_unit_fixed": True}
        else:
            raise UserError(
                f"--offsets has the unknown value {quote_value(item)}: use inclusive or exclusive, "
                f"and one of {', '.join(UNITS)}"
            )
    return attributes


def convert_spans(row: AnnotatedText, unit: str, is_inclusive: bool) -> list[SpanAnnotation]:
    """Return `row.spans` in characters with exclusive ends. An invalid offset becomes -1."""
    spans = row.spans
    if is_inclusive:
        spans = [span._replace(end=span.end + 1) for span in spans]
    if unit == "characters" or (unit in TEXT_UNITS and not MULTI_UNIT_CHARACTER.search(row.text)):
        return spans
    starts, ends = _map_offsets(row, unit)
    return [
        s._replace(
            start=starts.get(s.start, -1), end=(ends if s.end > s.start else starts).get(s.end, -1)
        )
        for s in spans
    ]


def _map_offsets(row: AnnotatedText, unit: str) -> tuple[dict[int, int], dict[int, int]]:
    """Return the character offset of each valid start offset, and of each valid end offset."""
    if unit in _UNIT_WIDTHS:
        offsets = compute_offsets(row.text, **_UNIT_WIDTHS[unit])
    elif unit == "utf-8":
        offsets = [0, *accumulate(len(c.encode(errors="surrogatepass")) for c in row.text)]
    else:
        ranges = _find_graphemes(row.text) if unit == "graphemes" else _find_tokens(row)
        starts = {index: start for index, (start, _) in enumerate(ranges)}
        return starts, {index: end for index, (_, end) in enumerate(ranges, 1)}
    indices = dict(zip(reversed(offsets), range(len(offsets) - 1, -1, -1)))
    return indices, indices


def _find_graphemes(text: str) -> list[tuple[int, int]]:
    import regex

    return [match.span() for match in regex.finditer(r"\X", text)]


def _find_tokens(row: AnnotatedText) -> Sequence[tuple[int, int]]:
    if row.token_ranges is not None:
        return row.token_ranges
    is_unsegmented = " " not in row.text and UNSPACED_SCRIPT.search(row.text)
    return [match.span() for match in re.finditer("(?s)." if is_unsegmented else "[^ ]+", row.text)]
