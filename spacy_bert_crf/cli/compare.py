"""`spacy-bert-crf compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spacy_bert_crf.cli.options import Code, Data, Encoding, Format, GpuId


def run_compare(
    data: Data,
    models: Annotated[list[str], Argument(help="Two pipelines or more, the baseline first.")],
    output: Annotated[Path | None, Option(help="Write the metrics to this JSON file.")] = None,
    gpu_id: GpuId = -1,
    format: Format = None,
    encoding: Encoding = None,
    code: Code = None,
) -> None:
    """Compare pipelines by F1, speed, size and significance."""
    from spacy_bert_crf.cli.printout import format_comparison_table
    from spacy_bert_crf.evaluation.compare import compare_models

    rows = compare_models(
        data, models, output=output, gpu_id=gpu_id, format=format, encoding=encoding
    )
    print(format_comparison_table(rows))
