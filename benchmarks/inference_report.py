"""The inference benchmark's results as Markdown."""

from collections.abc import Iterator
from itertools import product
from operator import truediv
from statistics import median
from typing import Any

from benchmarks.command import Results, format_table
from benchmarks.peers import PEERS
from benchmarks.workloads import WORKLOADS

BASELINE_PEERS = ("onnx", "stock")


def format_report(results: Results) -> str:
    speeds = [f"{workload.capitalize()}, chars/s" for workload in WORKLOADS]
    costs = ["One sentence", "Start and load", "Peak MB, one sentence", "Peak MB, bulk"]
    scores = ["Float32 at full depth", "F1", "Difference (95% interval)", "Agreement F1"]
    tables = [
        (
            ["System", *speeds, *costs, "Variant; tokens per batch"],
            _format_speed_rows(results["systems"]),
        ),
        (
            ["Speed-up (range of rounds)", *map(str.capitalize, WORKLOADS), "One sentence"],
            _format_speed_up_rows(results["systems"]),
        ),
        (
            ["Pipeline", "Gold", "Entities", *scores, "Same alone and batched"],
            map(_format_quality_row, results["quality"]),
        ),
    ]
    return "\n\n".join(format_table(header, body) for header, rows in tables if (body := [*rows]))


def format_speed_up(speeds: list[float], baseline_speeds: list[float]) -> str:
    """Format the median and range of the ratios of the same rounds."""
    ratios = list(map(truediv, speeds, baseline_speeds))
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def _format_speed_rows(systems: Results) -> Iterator[list[str]]:
    for name, metrics in systems.items():
        batch_tokens = ", ".join(map(str, metrics["batch_tokens"].values()))
        yield [
            PEERS[name].title if name in PEERS else f"`{name}`",
            *(f"{median(metrics[workload]):,.0f}" for workload in WORKLOADS),
            f"{1000 * median(metrics['latencies']):.1f} ms",
            f"{min(metrics['load_seconds']):.1f} s",
            f"{metrics['sentence_megabytes']:,.0f}",
            f"{metrics['bulk_megabytes']:,.0f}",
            f"{metrics['variant']}; {batch_tokens}" if name in PEERS else "as saved",
        ]


def _format_speed_up_rows(systems: Results) -> Iterator[list[str]]:
    for peer, name in product(BASELINE_PEERS, systems):
        if peer in systems and name not in PEERS:
            metrics, baseline = systems[name], systems[peer]
            yield [
                f"`{name}` over {PEERS[peer].title}",
                *(format_speed_up(metrics[workload], baseline[workload]) for workload in WORKLOADS),
                f"{median(map(truediv, baseline['latencies'], metrics['latencies'])):.2f}x",
            ]


def _format_quality_row(row: dict[str, Any]) -> list[str]:
    return [
        f"`{row['pipeline']}`",
        f"{row['gold']} ({', '.join(row['labels'])})",
        f"{row['entity_count']:,}",
        f"{row['baseline_f1']:.2f}",
        f"{row['f1']:.2f}",
        row["f1_delta"],
        f"{row['agreement_f1']:.2f}",
        row["batch_invariant"],
    ]
