"""Precision, recall and F1 from counts of entities or of tags."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

AVERAGES = ("micro", "macro", "weighted")


@dataclass(slots=True)
class Counts:
    """The numbers of true positives, predictions and gold items."""

    correct: int = 0
    predicted: int = 0
    gold: int = 0

    def compute_scores(self) -> dict[str, float]:
        """Return `p`, `r`, `f` and `support`."""
        return {
            "p": divide_or_zero(self.correct, self.predicted),
            "r": divide_or_zero(self.correct, self.gold),
            "f": divide_or_zero(2 * self.correct, self.predicted + self.gold),
            "support": self.gold,
        }


def build_score_table(counts: Mapping[str, Counts]) -> dict[str, Any]:
    """Return the scores of each label of `counts` under `per_label`, and each of `AVERAGES`."""
    per_label = {label: count.compute_scores() for label, count in counts.items()}
    rows = list(per_label.values())
    total = Counts(*map(sum, zip(*map(astuple, counts.values()))))
    support = {"support": total.gold}
    return {
        "per_label": per_label,
        "micro": total.compute_scores(),
        "macro": _average_scores(rows, [1] * len(rows)) | support,
        "weighted": _average_scores(rows, [row["support"] for row in rows]) | support,
    }


def divide_or_zero(numerator: float, denominator: float) -> float:
    """Return the quotient, or 0 if `denominator` is 0, as seqeval and scikit-learn do."""
    return numerator / denominator if denominator else 0.0


def _average_scores(rows: Sequence[dict[str, float]], weights: list[float]) -> dict[str, float]:
    totals = {key: sum(row[key] * weight for row, weight in zip(rows, weights)) for key in "prf"}
    return {key: divide_or_zero(total, sum(weights)) for key, total in totals.items()}
