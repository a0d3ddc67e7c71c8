"""The files that `evaluate` and `compare` write, and how an earlier one is recognized."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from spacy_bert_crf.util.outputs import OutputKind, claim_output, validate_output_path

_METRICS_KEYS = {"ents_f_interval", "tags_f_interval", "errors_per_type"}
_REPORT_MARKER = b'<h2 id="sentences">Gold beside prediction</h2>'


def _is_metrics(value: object) -> bool:
    return isinstance(value, dict) and value.keys() >= _METRICS_KEYS


def _is_comparison(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_metrics, value))


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        is_html = file.read(64).lstrip().startswith(b"<!doctype html>")
        return is_html and any(line.startswith(_REPORT_MARKER) for line in file)


METRICS_OUTPUT = OutputKind(
    "the metrics of `evaluate`", lambda path: _is_metrics(json.loads(path.read_bytes()))
)
COMPARISON_OUTPUT = OutputKind(
    "the metrics of `compare`", lambda path: _is_comparison(json.loads(path.read_bytes()))
)
REPORT_OUTPUT = OutputKind("a report of `evaluate`", _is_report)


@contextmanager
def claim_outputs(
    outputs: Sequence[tuple[Path | None, OutputKind]], inputs: Sequence[Path | None]
) -> Iterator[None]:
    """Apply `claim_output` to each of `outputs` that is not None, after validating them all."""
    requested = [(path, kind) for path, kind in outputs if path]
    for index, (path, kind) in enumerate(requested):
        validate_output_path(path, kind, [*inputs, *(other for other, _ in requested[:index])])
    with ExitStack() as stack:
        for path, kind in requested:
            stack.enter_context(claim_output(path, kind))
        yield
