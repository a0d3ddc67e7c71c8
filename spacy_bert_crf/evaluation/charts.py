"""The axes, series and heat maps that the report's template draws."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Rows and columns of a heat map. A larger one is unreadable and slow to render.
MAX_GRID_SIZE = 81
TICK_COUNT = 5

type Points = Sequence[tuple[float, float]]


class Axis(NamedTuple):
    """A linear axis from the first of its `ticks` to the last."""

    title: str
    ticks: Sequence[float]

    def normalize_value(self, value: float) -> float:
        """Return the position of `value` on the axis, in [0, 1]."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


class Chart(NamedTuple):
    """A line chart. `series` maps each line's name to its (x, y) points."""

    x: Axis
    y: Axis
    series: Mapping[str, Points]


def build_axis(title: str, values: Sequence[float]) -> Axis:
    """Return an axis with round ticks that cover `values`."""
    low, high = min(values), max(values)
    if math.isclose(low, high):
        low, high = low - (low > 0), high + (low <= 0)
    min_step = (high - low) / TICK_COUNT
    power = 10.0 ** math.floor(math.log10(min_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step)
    multiples = range(math.floor(low / step), math.ceil(high / step) + 1)
    return Axis(title, [multiple * step for multiple in multiples])


def build_learning_charts(history: Sequence[Mapping[str, Any]]) -> list[Chart]:
    """Return dev scores and loss by step, without the missing or non-finite rows of `history`."""

    def get_points(key: str, scale: int) -> Points:
        rows = (row for row in history if row.get(key) is not None and math.isfinite(row[key]))
        return [(row["step"], scale * row[key]) for row in rows]

    score_keys = {"precision": "ents_p", "recall": "ents_r", "F1": "ents_f"}
    panels = {
        "dev score": {name: get_points(key, 100) for name, key in score_keys.items()},
        "training loss": {"loss": get_points("loss", 1)},
    }
    charts = []
    for title, series in panels.items():
        if points := [point for line in series.values() for point in line]:
            steps, values = zip(*points)
            charts.append(Chart(build_axis("step", steps), build_axis(title, values), series))
    return charts


def build_reliability_chart(bins: Sequence[Mapping[str, float]]) -> Chart:
    """Return the reliability diagram of `bins`, from `compute_reliability_bins`."""
    points = [(row["confidence"], row["accuracy"]) for row in bins]
    series = {"perfect": [(0.0, 0.0), (1.0, 1.0)], "measured": points}
    return Chart(build_axis("confidence", [0, 1]), build_axis("accuracy", [0, 1]), series)


def build_transition_grid(names: Sequence[str], matrix: ArrayLike) -> dict[str, Any]:
    """Return a heat map whose cells are (score, intensity in [-1, 1]), or None if illegal.

    Intensity is relative to the median legal score, because a constant offset has no effect.

    Args:
        names: The tag names.
        matrix: (tags, tags) transition scores, -inf where illegal.
    """
    scores = np.asarray(matrix, dtype=float)[:MAX_GRID_SIZE, :MAX_GRID_SIZE]
    legal = scores[np.isfinite(scores)]
    median = float(np.median(legal)) if legal.size else 0.0
    scale = float(np.abs(legal - median).max(initial=0)) or 1.0
    rows = [
        [(score, (score - median) / scale) if math.isfinite(score) else None for score in row]
        for row in scores.tolist()
    ]
    return {"names": names[:MAX_GRID_SIZE], "rows": rows, "total": len(names)}


def build_confusion_grid(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Return the confusion matrix of the most frequent labels, with each label's other errors."""
    scores = metrics["entities"]["per_label"]
    names = sorted(scores, key=lambda label: -scores[label]["support"])[:MAX_GRID_SIZE]
    rows, spurious = [], []
    for label in names:
        confusion = metrics["confusion"].get(label, {})
        errors = metrics["errors_per_type"].get(label, {})
        counts = [confusion.get(name, 0) for name in names]
        rows.append([*counts, errors.get("boundary", 0), errors.get("missed", 0)])
        spurious.append(errors.get("spurious", 0))
    errors = [n for i, row in enumerate([*rows, spurious]) for j, n in enumerate(row) if i != j]
    return {
        "names": names,
        "rows": rows,
        "spurious": spurious,
        "max_error_count": max([1, *errors]),
        "total": len(scores),
    }
