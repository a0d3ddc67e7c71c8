"""Splitting a long sequence into windows."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Window(NamedTuple):
    """The encoder reads `start:end` and outputs `keep_start:keep_end`. The rest is context."""

    start: int
    keep_start: int
    keep_end: int
    end: int

    @property
    def kept(self) -> slice:
        """The output range, relative to `start`."""
        return slice(self.keep_start - self.start, self.keep_end - self.start)


def split_with_overlap(start: int, end: int, *, size: int, margin: int) -> Iterator[Window]:
    """Cover `start:end` with equal windows of at most `size`, with `margin` of inner context."""
    length = end - start
    count = 1 if length <= size else -(-length // (size - 2 * margin))
    for index in range(count):
        keep_start, keep_end = (
            start + length * index // count,
            start + length * (index + 1) // count,
        )
        yield Window(
            max(start, keep_start - margin), keep_start, keep_end, min(end, keep_end + margin)
        )


def split_by_sentence(
    length: int, sentence_ends: Sequence[int], *, target: int, size: int
) -> Iterator[Window]:
    """Group whole sentences into windows of up to `target`. Only one over `size` is split."""
    ends = [*sentence_ends, length]
    start = 0
    while start < length:
        following = bisect_right(ends, start)
        end = ends[max(following, bisect_right(ends, start + target) - 1)]
        yield from split_with_overlap(start, end, size=size, margin=size // 8)
        start = end
