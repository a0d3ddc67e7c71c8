"""The best path and the n best paths."""

import math
from collections.abc import Iterable
from heapq import nlargest
from operator import itemgetter

import numpy as np

from spacy_bert_crf.crf.potentials import Floats, Ints, Potentials
from spacy_bert_crf.schemes.mask import Mask
from spacy_bert_crf.schemes.scheme import OUTSIDE, TransitionGraph
from spacy_bert_crf.util.jit import compile_kernel


class Viterbi:
    """Decodes `potentials` from the best suffix score of each row and tag.

    Attributes:
        best_path: (rows,), each row's tag on the best path of its sequence.
    """

    def __init__(self, potentials: Potentials) -> None:
        self._potentials = potentials
        block, edges = potentials.sparse_transitions
        self._suffix_scores = potentials.emissions.copy()
        _add_suffix_scores(
            self._suffix_scores,
            potentials.is_first,
            potentials.is_joined,
            tuple(potentials.graph),
            (block, edges, potentials.end),
            float(block.max() - block.min()),
        )
        self.best_path = np.empty(len(self._suffix_scores), dtype=np.intp)
        self._complete_path(self.best_path, slice(None), 0)

    def find_n_best(self, sequence_index: int, n: int) -> list[tuple[float, Ints]]:
        """Return up to `n` (score, path) pairs of one sequence, the best first.

        Each path deviates from an earlier one at one row, and is optimal after that row. Its
        regret is the score by which it trails the best path.
        """
        potentials = self._potentials
        rows = slice(*potentials.offsets[sequence_index : sequence_index + 2])
        if rows.start == rows.stop:
            return [(0.0, self.best_path[rows])]
        indices = np.arange(rows.stop - rows.start)
        results: list[tuple[float, Ints]] = []
        queue = [(0.0, self.best_path[rows], -1, OUTSIDE)]
        while queue:
            regret, parent, row, tag = queue.pop(0)
            path = parent.copy()
            path[row] = tag
            self._complete_path(path, rows, row + 1)
            incoming = np.vstack([potentials.start, potentials.transitions[path[:-1]]])
            incoming[1:][potentials.is_joined[rows][1:] & (path[:-1] != OUTSIDE), OUTSIDE] = -np.inf
            terms = (
                incoming[indices, path].astype(float) + potentials.emissions[rows][indices, path]
            )
            results.append((terms.sum() + potentials.end[path[-1]], path))

            scores = incoming + self._suffix_scores[rows]
            regrets = scores[indices, path][:, None] - scores
            regrets[indices, path] = regrets[: row + 1] = np.inf
            remaining, flat = n - len(results), regrets.ravel()
            for index in flat.argpartition(min(remaining, len(flat) - 1))[:remaining].tolist():
                if flat[index] < np.inf:
                    next_row, next_tag = divmod(index, scores.shape[1])
                    queue.append((regret + float(flat[index]), path, next_row, next_tag))
            queue = sorted(queue, key=itemgetter(0))[:remaining]
        return results

    def find_joint_n_best(
        self, sequence_indices: Iterable[int], n: int
    ) -> list[tuple[float, tuple[Ints, ...]]]:
        """Return the `n` best combinations of one path from each sequence, with their scores."""
        combinations: list[tuple[float, tuple[Ints, ...]]] = [(0.0, ())]
        for sequence_index in sequence_indices:
            paths = self.find_n_best(sequence_index, n)
            # A pair of ranks (i, j), counted from 1, is worse than i * j - 1 other pairs.
            extended = (
                (total + score, (*previous, path))
                for rank, (total, previous) in enumerate(combinations, 1)
                for score, path in paths[: n // rank]
            )
            combinations = nlargest(n, extended, key=itemgetter(0))
        return combinations

    def _complete_path(self, path: Ints, rows: slice, start_index: int) -> None:
        potentials = self._potentials
        _trace_path(
            path,
            start_index,
            self._suffix_scores[rows],
            potentials.is_first[rows],
            potentials.is_joined[rows],
            potentials.start,
            potentials.transitions,
        )


@compile_kernel
def _add_suffix_scores(
    scores: Floats,
    is_first: Mask,
    is_joined: Mask,
    graph: TransitionGraph,
    transition_scores: tuple[Floats, Floats, Floats],
    block_range: float,
) -> None:
    """Add the best score of the following rows to the emissions `scores` (rows, tags).

    Each row is shifted to a maximum of 0, which keeps float32 accurate for any length.
    `block_range` is the difference between the largest and smallest score of the block.
    """
    sources, targets, edge_sources, edge_targets = graph
    block, edges, end = transition_scores
    row_count, tag_count = scores.shape
    best = np.empty(tag_count, dtype=np.float32)
    viable = np.empty(len(targets), dtype=np.intp)
    for row in range(row_count - 1, -1, -1):
        for tag in range(tag_count):
            best[tag] = end[tag] if is_first[row + 1] else -math.inf
        if not is_first[row + 1]:
            following = scores[row + 1]
            if is_joined[row + 1]:
                best[OUTSIDE] = block[0, 0] + following[OUTSIDE]
            else:
                # A target that trails the best one by more than `block_range` never wins.
                cutoff, viable_count = -math.inf, 0
                for j in range(len(targets)):
                    cutoff = max(cutoff, following[targets[j]] - block_range)
                for j in range(len(targets)):
                    if following[targets[j]] >= cutoff:
                        viable[viable_count] = j
                        viable_count += 1
                for i in range(len(sources)):
                    maximum = np.float32(-math.inf)
                    for j in viable[:viable_count]:
                        maximum = max(maximum, block[i, j] + following[targets[j]])
                    best[sources[i]] = maximum
            for edge in range(len(edges)):
                score = edges[edge] + following[edge_targets[edge]]
                best[edge_sources[edge]] = max(best[edge_sources[edge]], score)
        maximum = np.float32(-math.inf)
        for tag in range(tag_count):
            scores[row, tag] += best[tag]
            maximum = max(maximum, scores[row, tag])
        for tag in range(tag_count):
            scores[row, tag] -= maximum


@compile_kernel
def _trace_path(
    path: Ints,
    start_index: int,
    suffix_scores: Floats,
    is_first: Mask,
    is_joined: Mask,
    start: Floats,
    transitions: Floats,
) -> None:
    """Fill `path[start_index:]` with the best continuation of `path[:start_index]`."""
    for row in range(start_index, len(path)):
        incoming = start if is_first[row] else transitions[path[row - 1]]
        must_continue = is_joined[row] and path[row - 1] != OUTSIDE
        path[row], maximum = OUTSIDE, -math.inf
        for tag in range(OUTSIDE + 1 if must_continue else OUTSIDE, len(incoming)):
            if incoming[tag] + suffix_scores[row, tag] > maximum:
                path[row], maximum = tag, incoming[tag] + suffix_scores[row, tag]
