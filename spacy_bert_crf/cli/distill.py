"""`spacy-bert-crf distill`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spacy_bert_crf.cli.options import (
    Code,
    Encoding,
    Format,
    GpuId,
    Raw,
    RawColumn,
    RawEncoding,
    RawFormat,
)


def run_distill(
    teacher: Annotated[str, Argument(help="A trained pipeline, not int8: directory or package.")],
    output: Annotated[Path, Argument(help="The directory for the small pipeline.")],
    train: Annotated[Path, Option(help="Labeled data, in any format that convert reads.")],
    dev: Annotated[Path, Option(help="Labeled data that chooses and scores the student.")],
    raw: Raw = "",
    layers: Annotated[int | None, Option(help="Default: a quarter of the teacher's.")] = None,
    width: Annotated[int | None, Option(help="Default: a third of the teacher's.")] = None,
    steps: Annotated[int | None, Option(help="Default: ten passes, and 1,500 at least.")] = None,
    format: Format = None,
    encoding: Encoding = None,
    raw_format: RawFormat = None,
    raw_column: RawColumn = "text",
    raw_encoding: RawEncoding = None,
    gpu_id: GpuId = -1,
    code: Code = None,
) -> None:
    """Train a small, fast pipeline to imitate a trained one."""
    from spacy_bert_crf.distillation.distill import distill_pipeline
    from spacy_bert_crf.evaluation.dev_metrics import format_comparison
    from spacy_bert_crf.util.memory import keep_freed_memory

    keep_freed_memory()
    metrics = distill_pipeline(
        teacher,
        output,
        train,
        dev,
        raw=Path(raw) if raw else None,
        layers=layers,
        width=width,
        steps=steps,
        raw_format=raw_format,
        raw_column=raw_column,
        raw_encoding=raw_encoding,
        format=format,
        encoding=encoding,
        gpu_id=gpu_id,
    )
    print(format_comparison(teacher, output, *metrics))
