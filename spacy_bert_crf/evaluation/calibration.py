"""Calibration and discrimination of entity confidence.

`confidence` and `correct` have shape (predictions,): a probability and a boolean for each.
"""

import numpy as np
from numpy.typing import ArrayLike

BIN_COUNT = 10


def compute_reliability_bins(confidence: ArrayLike, correct: ArrayLike) -> list[dict[str, float]]:
    """Return the bounds, `count`, mean `confidence` and `accuracy` of each non-empty bin."""
    values, is_correct = np.asarray(confidence, dtype=float), np.asarray(correct, dtype=bool)
    boundaries = np.arange(BIN_COUNT + 1) / BIN_COUNT
    bin_indices = np.digitize(values, boundaries[1:-1])
    return [
        {
            "low": float(boundaries[index]),
            "high": float(boundaries[index + 1]),
            "count": int((bin_indices == index).sum()),
            "confidence": float(values[bin_indices == index].mean()),
            "accuracy": float(is_correct[bin_indices == index].mean()),
        }
        for index in np.unique(bin_indices)
    ]


def compute_calibration_error(confidence: ArrayLike, correct: ArrayLike) -> float | None:
    """Return the expected calibration error, or None if there is no prediction."""
    bins = compute_reliability_bins(confidence, correct)
    errors = [abs(row["confidence"] - row["accuracy"]) for row in bins]
    return float(np.average(errors, weights=[row["count"] for row in bins])) if bins else None


def compute_auroc(confidence: ArrayLike, correct: ArrayLike) -> float | None:
    """Return the area under the ROC curve, or None unless `correct` has both values."""
    values, is_correct = np.asarray(confidence, dtype=float), np.asarray(correct, dtype=bool)
    if is_correct.all() or not is_correct.any():
        return None
    negatives = np.sort(values[~is_correct])
    below = np.searchsorted(negatives, values[is_correct], side="left")
    below_or_tied = np.searchsorted(negatives, values[is_correct], side="right")
    return float((below + below_or_tied).mean() / (2 * len(negatives)))
