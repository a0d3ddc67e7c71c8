"""Grouping items into batches by size."""

from collections.abc import Iterator, Sequence


def split_by_budget(sizes: Sequence[int], budget: int) -> Iterator[slice]:
    """Yield consecutive slices whose `sizes` sum to `budget` or less.

    An item larger than `budget` gets a slice of its own.
    """
    start = total = 0
    for index, size in enumerate(sizes):
        if total and total + size > budget:
            yield slice(start, index)
            start, total = index, 0
        total += size
    if start < len(sizes):
        yield slice(start, len(sizes))
