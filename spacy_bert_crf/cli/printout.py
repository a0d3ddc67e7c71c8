"""Terminal output of `evaluate`, `compare` and `systems`. Import it inside a command's function."""

from collections.abc import Sequence
from heapq import nsmallest
from typing import Any

from rich.cells import cell_len

from spacy_bert_crf.evaluation import tables
from spacy_bert_crf.evaluation.predictions import ScoredRecord
from spacy_bert_crf.schemes.entity import sort_entities
from spacy_bert_crf.util.messages import escape_control_characters

MAX_EXAMPLE_LENGTH = 120


def format_metrics(metrics: dict[str, Any]) -> str:
    """Return the tables and summary of `metrics`, the result of `measure`."""
    lines = [
        *map(escape_control_characters, tables.get_warnings(metrics)),
        f"Ill-formed tag sequences: {metrics['ill_formed']:,} of {metrics['sentences']:,}",
    ]
    if calibration := metrics["calibration"]:
        auroc = "" if calibration["auroc"] is None else f", AUROC {calibration['auroc']:.3f}"
        lines.append(f"Confidence: expected calibration error {calibration['ece']:.3f}{auroc}")
    lines.append(f"Speed: {metrics['chars_per_second']:,.0f} characters a second")
    f1, low, high = map(tables.format_percent, [metrics["ents_f"], *metrics["ents_f_interval"]])
    sections = [*map(format_table, tables.build_metric_tables(metrics)), "\n".join(lines)]
    return "\n\n".join([*sections, f"Entity F1: {f1} (95% interval {low} to {high})"])


def format_comparison_table(rows: Sequence[dict[str, Any]]) -> str:
    """Return the table and legend of `rows`, the result of `compare_models`."""
    return (
        f"{format_table(tables.build_comparison_table(rows))}\n\n"
        "vs first: the change in entity F1, with its 95% interval.\n"
        "p: how often equally good systems would differ this much on these sentences."
    )


def format_table(table: tables.Table) -> str:
    """Return `table` with columns aligned by terminal width: 2 cells for a Chinese character."""
    header = [table.title, *table.header[1:]]
    rows = [
        [escape_control_characters(cell) for cell in row]
        for row in (header, *table.rows, *table.totals)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows)]
    lines = []
    for row in rows:
        padding = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths)]
        cells = [row[0] + padding[0], *map(str.__add__, padding[1:], row[1:])]
        lines.append("  ".join(cells).rstrip())
    separator = "-" * (sum(widths) + 2 * (len(widths) - 1))
    if table.totals:
        lines.insert(-len(table.totals), separator)
    lines.insert(1, separator)
    return "\n".join(lines)


def format_examples(sentences: Sequence[ScoredRecord], count: int) -> str:
    """Return the first `count` short sentences that have a prediction, correct or not."""
    selected = nsmallest(
        count, sentences, key=lambda s: (not s.predicted, len(s.gold.text) > MAX_EXAMPLE_LENGTH)
    )
    lines = (f"  {escape_control_characters(_bracket_entities(s))}" for s in selected)
    return "\n".join(["Tagged sentences", *lines])


def _bracket_entities(sentence: ScoredRecord) -> str:
    """Return the text in the form `[[北京 LOC]大学 ORG]`, truncated after an entity's end."""
    entities = sort_entities([*sentence.predicted, *sentence.unscored])
    entities = [entity for entity in entities if entity.start < MAX_EXAMPLE_LENGTH]
    length = max([MAX_EXAMPLE_LENGTH, *(entity.end for entity in entities)])
    characters = list(sentence.gold.text[:length])
    for start, end, label in reversed(entities):
        characters[start] = f"[{characters[start]}"
        characters[end - 1] += f" {label}]"
    return "".join(characters) + ("..." if len(sentence.gold.text) > length else "")
