"""Confidence intervals of F1, and a paired significance test between two systems.

`counts` has shape (sentences, 3): the correct, predicted and gold entities or tags of each.
Sentences with equal counts are exchangeable, so a resample draws a multiplicity for each distinct
row. The distribution is that of drawing sentences, and the cost barely depends on their number.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spacy_bert_crf.evaluation.predictions import ScoredRecord

__all__ = ["F1Difference", "compute_bootstrap_interval", "entity_counts", "paired_test"]

CONFIDENCE_LEVEL = 0.95
RESAMPLE_COUNT = 10_000
# Resamples per matrix product, which bounds memory. It divides RESAMPLE_COUNT.
_BATCH_SIZE = 500


class F1Difference(NamedTuple):
    """A system's F1 minus the baseline's, its confidence interval and the two-sided p-value."""

    f: float
    low: float
    high: float
    p_value: float


def entity_counts(sentences: Sequence[ScoredRecord]) -> NDArray[np.int64]:
    """Return (sentences, 3): the numbers of correct, predicted and gold entities."""
    rows = [
        (len(set(s.predicted) & set(s.gold.entities)), len(s.predicted), len(s.gold.entities))
        for s in sentences
    ]
    return np.array(rows, dtype=np.int64).reshape(-1, 3)


def compute_bootstrap_interval(counts: ArrayLike, *, seed: int = 0) -> tuple[float, float]:
    """Return the percentile bootstrap interval of micro F1 for `counts`, (sentences, 3)."""
    rows, frequencies = np.unique(counts, axis=0, return_counts=True)
    totals = _bootstrap_totals(rows, frequencies, np.random.default_rng(seed))
    return _compute_interval(_compute_f1(totals))


def paired_test(baseline: ArrayLike, other: ArrayLike, *, seed: int = 0) -> F1Difference:
    """Compare two systems by paired bootstrap (interval) and approximate randomization (p-value).

    Args:
        baseline: (sentences, 3), from `entity_counts`.
        other: (sentences, 3), for the same sentences in the same order.
        seed: The seed of the resampling.
    """
    paired = np.concatenate([baseline, other], axis=1)
    rows, frequencies = np.unique(paired, axis=0, return_counts=True)
    rng = np.random.default_rng(seed)
    totals = frequencies @ rows
    observed = float(_compute_f1_delta(totals))
    low, high = _compute_interval(_compute_f1_delta(_bootstrap_totals(rows, frequencies, rng)))
    swapped = totals + _sample_totals(
        np.roll(rows, 3, axis=1) - rows,
        lambda: rng.binomial(frequencies, 0.5, (_BATCH_SIZE, len(rows))),
    )
    extreme_count = int((np.abs(_compute_f1_delta(swapped)) >= abs(observed) - 1e-12).sum())
    return F1Difference(observed, low, high, (extreme_count + 1) / (RESAMPLE_COUNT + 1))


def _bootstrap_totals(rows: NDArray, frequencies: NDArray, rng: np.random.Generator) -> NDArray:
    size = frequencies.sum()
    return _sample_totals(rows, lambda: rng.multinomial(size, frequencies / size, _BATCH_SIZE))


def _sample_totals(rows: NDArray, draw_weights: Callable[[], NDArray]) -> NDArray:
    """Return (RESAMPLE_COUNT, columns): sums of `rows`, weighted by (_BATCH_SIZE, rows) draws."""
    batches = range(RESAMPLE_COUNT // _BATCH_SIZE)
    return np.concatenate([draw_weights() @ rows.astype(float) for _ in batches])


def _compute_f1(totals: NDArray) -> NDArray:
    return 2 * totals[..., 0] / np.maximum(totals[..., 1] + totals[..., 2], 1)


def _compute_f1_delta(totals: NDArray) -> NDArray:
    return _compute_f1(totals[..., 3:]) - _compute_f1(totals[..., :3])


def _compute_interval(values: NDArray) -> tuple[float, float]:
    low, high = np.quantile(values, [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2])
    return float(low), float(high)
