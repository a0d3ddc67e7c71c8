"""Which wordpiece, if any, represents the whitespace between two segments of text."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum

from spacy_bert_crf.tokenization.spacing import SEPARATORS, detect_letter_spacing, detect_wrapping


class Gap(IntEnum):
    """A kind of whitespace. The value indexes the encoder's whitespace embeddings."""

    SPACE = 0
    LINE_BREAK = 1
    LATIN_SPACE = 2


_LINE_BREAK = re.compile(r"[\t-\r\x85\u2028\u2029]")


def get_fallback_mark(gap: Gap, unspaced: bool) -> str:
    """Return the punctuation mark that a pretrained encoder reads most like `gap`."""
    return "·" if gap is Gap.LATIN_SPACE else "，" if unspaced else ","


def classify_gaps(segments: Sequence[str], gaps: Sequence[str], unspaced: bool) -> list[Gap | None]:
    """Return the kind of each gap, or None for one that cannot separate two names.

    Args:
        segments: The stretches of text, one more than `gaps`.
        gaps: The whitespace between consecutive segments.
        unspaced: Whether the language is written without spaces between words.
    """
    wrapped = detect_wrapping(segments, gaps) if unspaced else set()
    kinds: list[Gap | None] = []
    for index, is_spacing in enumerate(detect_letter_spacing(segments, gaps)):
        left, right = segments[index], segments[index + 1]
        adjacent = left[-1] + right[0]
        is_line_break = _LINE_BREAK.search(gaps[index]) and index not in wrapped
        if not SEPARATORS.isdisjoint(adjacent):
            kinds.append(None)
        elif not unspaced:
            kinds.append(Gap.LINE_BREAK if is_line_break and adjacent.isalnum() else None)
        elif _is_latin(adjacent) and not is_line_break:
            is_spacing = is_spacing and min(len(left), len(right)) == 1
            kinds.append(Gap.LATIN_SPACE if adjacent.isalnum() and not is_spacing else None)
        elif is_spacing or index in wrapped:
            kinds.append(None)
        elif is_line_break:
            kinds.append(Gap.LINE_BREAK)
        else:
            kinds.append(None if any(map(str.isdecimal, adjacent)) else Gap.SPACE)
    return kinds


def classify_format_1_gaps(
    segments: Sequence[str], gaps: Sequence[str], unspaced: bool
) -> Iterator[Gap | None]:
    """Like `classify_gaps`, by the rule that pipelines of format 1 were trained with."""
    for left, gap, right in zip(segments, gaps, segments[1:]):
        adjacent = left[-1] + right[0]
        if adjacent.isalnum() and _LINE_BREAK.search(gap):
            yield Gap.LINE_BREAK
        elif adjacent.isalnum() and unspaced and _is_latin(adjacent):
            yield Gap.LATIN_SPACE
        else:
            yield Gap.SPACE if adjacent.isalpha() and unspaced else None


def _is_latin(characters: str) -> bool:
    return max(characters) < "\u0530"
