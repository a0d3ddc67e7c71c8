"""`spacy-bert-crf optimize`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spacy_bert_crf.cli.options import (
    Code,
    Encoding,
    Format,
    Raw,
    RawColumn,
    RawEncoding,
    RawFormat,
)


def run_optimize(
    model: Annotated[str, Argument(help="A trained pipeline: directory or package.")],
    output: Annotated[Path, Argument(help="The directory for the optimized pipeline.")],
    dev: Annotated[
        Path | None, Option(help="Labeled data, in any format that convert reads.")
    ] = None,
    raw: Raw = "",
    max_loss: Annotated[float, Option(min=0, help="Points of expected F1 that may be lost.")] = 0.5,
    format: Format = None,
    encoding: Encoding = None,
    raw_format: RawFormat = None,
    raw_column: RawColumn = "text",
    raw_encoding: RawEncoding = None,
    code: Code = None,
) -> None:
    """Write a faster, smaller pipeline, with int8 weights and early exits."""
    from spacy_bert_crf.evaluation.dev_metrics import format_comparison
    from spacy_bert_crf.quantization.optimize import optimize_pipeline

    result = optimize_pipeline(
        model,
        output,
        dev,
        raw=Path(raw) if raw else None,
        max_loss=max_loss,
        format=format,
        encoding=encoding,
        raw_format=raw_format,
        raw_column=raw_column,
        raw_encoding=raw_encoding,
    )
    if result.before and result.after:
        print(format_comparison(model, output, result.before, result.after))
    else:
        print(f"{output}: expected F1 loss {result.expected_loss:.2f}")
