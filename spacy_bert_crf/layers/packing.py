"""The packed layout: windows concatenated into one sequence of rows, with no padding inside."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from spacy_bert_crf.tokenization.windows import Window
from spacy_bert_crf.util.batching import split_by_budget

# Runs of windows of equal length, in row order: (window count, window length).
Groups = Sequence[tuple[int, int]]


@dataclass(frozen=True)
class PackedBatch:
    """The input of one forward pass.

    Attributes:
        ids: (rows,), with special tokens and padding rows.
        groups: The lengths of the windows. Each padding row is a window of length 1.
        output_indices: (rows,), each row's index in the encoder's output, or -1 if it has none.
    """

    ids: NDArray[np.int64]
    groups: Groups
    output_indices: NDArray[np.intp]


def pack_windows(
    ids: NDArray[np.int64],
    windows: Sequence[Window],
    special_ids: tuple[Sequence[int], Sequence[int]],
    *,
    max_rows: int,
    count_padding: Callable[[int], int],
) -> Iterator[PackedBatch]:
    """Sort `windows` of `ids` by length, and pack them into batches of about `max_rows`.

    Args:
        ids: (wordpieces,).
        windows: Their kept ranges, in this order, form the encoder's output.
        special_ids: The ids before and after each window.
        max_rows: The budget of a batch. A longer window forms a batch alone.
        count_padding: Returns the number of padding rows for a number of rows.
    """
    prefix_ids, suffix_ids = (np.array(part, np.int64) for part in special_ids)
    lengths = [len(prefix_ids) + w.end - w.start + len(suffix_ids) for w in windows]
    output_starts = np.cumsum([0, *(w.keep_end - w.keep_start for w in windows)]).tolist()
    order = sorted(range(len(windows)), key=lengths.__getitem__)
    for batch in split_by_budget([lengths[index] for index in order], max_rows):
        batch_lengths = [lengths[index] for index in order[batch]]
        padding = count_padding(sum(batch_lengths))
        output_indices = np.full(sum(batch_lengths) + padding, -1)
        parts, row = [], len(prefix_ids)
        for index in order[batch]:
            window = windows[index]
            parts += [prefix_ids, ids[window.start : window.end], suffix_ids]
            output_indices[row:][window.kept] = np.arange(*output_starts[index : index + 2])
            row += lengths[index]
        batch_ids = np.concatenate([*parts, np.zeros(padding, np.int64)])
        yield PackedBatch(batch_ids, group_lengths(batch_lengths + [1] * padding), output_indices)


def count_padding_rows(row_count: int, *, training: bool = False) -> int:
    """Return how many rows to append, so that few shapes occur.

    oneDNN compiles a kernel for each shape and caches it, at about 0.7 MB each. Training batches
    have similar sizes, so they can take finer steps.
    """
    if training:
        return -row_count % (1 << max(row_count.bit_length() - 6, 2))
    return -row_count % (1 << max(row_count.bit_length() - 4, 3))


def group_lengths(lengths: Iterable[int]) -> Groups:
    """Return the run-length encoding of window `lengths`."""
    return [(len(list(run)), length) for length, run in groupby(lengths)]


def expand_groups(groups: Groups) -> NDArray[np.intp]:
    """Return (windows,): the length of each window."""
    return np.array([length for count, length in groups for _ in range(count)], np.intp)


def compute_positions(lengths: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return (rows,): the index of each row in its window."""
    ends = lengths.cumsum()
    return np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)
