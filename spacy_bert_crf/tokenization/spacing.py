"""Detecting whitespace that a text's geometry shows to be layout, and so no separator."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from spacy_bert_crf.util.languages import UNSPACED_SCRIPT

SEPARATORS = frozenset("，。、；：！？,;:!?")
_NEWLINE = re.compile(r"[\n\r\x85\u2028]")
_PROSE_MARK = re.compile("[，。；！？]")
# Letter spacing is detected among this many segments on each side of a gap.
_RADIUS = 6
_MIN_SINGLE_COUNT, _MIN_SINGLE_FRACTION = 3, 0.25
# A full line has this many characters, and this fraction of the longest line nearby.
_MIN_LINE_LENGTH, _MIN_LINE_FRACTION = 10, 0.85


def detect_letter_spacing(segments: Sequence[str], gaps: Sequence[str]) -> Iterator[bool]:
    """Yield whether each gap is letter spacing or a word segmenter's output.

    Both leave many single characters between equal gaps, which a list of names does not.
    """
    start = 0
    for gap, run in groupby(gaps):
        end = start + len(list(run))
        # In spaced text, a gap that is wider than an adjacent one is a real separator.
        adjacent = gaps[max(start - 1, 0) : end + 1]
        is_narrowest = end - start > 1 or gap == min(adjacent, key=lambda g: (len(g), g != " "))
        for index in range(start, end):
            nearby = segments[max(start, index + 1 - _RADIUS) : min(end, index + _RADIUS) + 1]
            singles = [segment for segment in nearby if len(segment) == 1]
            # A detached punctuation mark counts twice.
            count = sum(1 + (c in SEPARATORS) for c in singles if UNSPACED_SCRIPT.match(c))
            is_frequent = count >= max(_MIN_SINGLE_COUNT, _MIN_SINGLE_FRACTION * len(nearby))
            yield is_frequent or (is_narrowest and len(singles) == len(nearby))
        start = end


def detect_wrapping(segments: Sequence[str], gaps: Sequence[str]) -> set[int]:
    """Return the indices of the gaps that end a full line of prose, as in text from a PDF."""
    breaks = [index for index, gap in enumerate(gaps) if _NEWLINE.search(gap)]
    lines = [" ".join(segments[a + 1 : b + 1]) for a, b in pairwise([-1, *breaks, len(gaps)])]
    wrapped = set()
    for number, index in enumerate(breaks):
        nearby = lines[max(number - 2, 0) : number + 3]
        min_length = max(_MIN_LINE_LENGTH, _MIN_LINE_FRACTION * max(map(len, nearby)))
        # A blank line or an indent starts a paragraph.
        is_plain = gaps[index].lstrip(" ") in ("\n", "\r\n", "\r")
        is_prose = _PROSE_MARK.search(lines[number] + lines[number + 1])
        if is_plain and is_prose and len(lines[number]) >= min_length:
            wrapped.add(index)
    return wrapped
