"""Metrics as tables of strings, shared by the command line and the report."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from spacy_bert_crf.evaluation.counts import AVERAGES
from spacy_bert_crf.evaluation.error_analysis import ERROR_KINDS


class Table(NamedTuple):
    """Formatted cells. The first cell of each row is its name, and `totals` is the footer."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    totals: Sequence[Sequence[str]] = ()


def format_percent(value: float | None) -> str:
    """Return the fraction `value` in percentage points, or a dash for None."""
    return "-" if value is None else f"{100 * value:.2f}"


def build_metric_tables(metrics: dict[str, Any]) -> list[Table]:
    """Return the tables for which `metrics`, the result of `measure`, has data."""
    tables = [
        _tabulate_scores("Tag level", metrics["tags"]),
        _tabulate_scores("Entity level", metrics["entities"]),
    ]
    if metrics["errors_per_type"]:
        *rows, total = (
            [name, *(f"{counts[kind]:,}" for kind in ERROR_KINDS)]
            for name, counts in [*metrics["errors_per_type"].items(), ("all", metrics["errors"])]
        )
        tables.append(Table("Errors by kind", ["", *ERROR_KINDS], rows, [total]))
    if recall := metrics["nested_recall"]:
        tables.append(_tabulate_recall("Nested entities", {"inside another": recall}))
    if groups := metrics["recall_by_novelty"]:
        tables.append(_tabulate_recall("Seen in training or not", groups))
    return tables


def get_warnings(metrics: dict[str, Any]) -> list[str]:
    """Return the conditions in `metrics` that affect how its scores are interpreted."""
    warnings = []
    rows = metrics["entities"]["per_label"]
    if labels := [label for label, row in rows.items() if not row["support"]]:
        warnings.append(f"Predicted but never in the data, so always wrong: {', '.join(labels)}")
    if metrics["unjudged"]:
        warnings.append(f"Predictions in unannotated text, not scored: {metrics['unjudged']:,}")
    return warnings


def build_comparison_table(rows: Sequence[dict[str, Any]]) -> Table:
    """Return one table row for each of `rows`, the result of `compare_models`."""
    header = ["", "tag F1", "entity F1", "95% interval", "chars/s", "MB", "vs first", "p"]
    return Table("Systems", header, list(map(_format_system, rows)))


def _format_system(row: dict[str, Any]) -> list[str]:
    cells = [
        row["model"],
        format_percent(row["tags_f"]),
        format_percent(row["ents_f"]),
        " to ".join(map(format_percent, row["ents_f_interval"])),
        f"{row['chars_per_second']:,.0f}",
        f"{row['size_bytes'] / 1e6:,.1f}",
    ]
    if not (difference := row["ents_vs_first"]):
        return [*cells, "", ""]
    delta, low, high = (f"{100 * difference[key]:+.2f}" for key in ("f", "low", "high"))
    p_value = difference["p_value"]
    return [*cells, f"{delta} ({low} to {high})", "<0.001" if p_value < 0.001 else f"{p_value:.3f}"]


def _tabulate_scores(title: str, scores: dict[str, Any]) -> Table:
    return Table(
        title,
        ["", "precision", "recall", "F1", "support"],
        [_format_row(label, row, "prf") for label, row in scores["per_label"].items()],
        [_format_row(f"{average} avg", scores[average], "prf") for average in AVERAGES],
    )


def _tabulate_recall(title: str, groups: dict[str, Any]) -> Table:
    rows = [_format_row(name, row, "r") for name, row in groups.items()]
    return Table(title, ["", "recall", "support"], rows)


def _format_row(name: str, row: dict[str, Any], keys: str) -> list[str]:
    return [name, *(format_percent(row[key]) for key in keys), f"{row['support']:,}"]
