"""`spacy-bert-crf evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spacy_bert_crf.cli.options import Code, Data, Encoding, Format, GpuId


def run_evaluate(
    model: Annotated[str, Argument(help="A pipeline that sets doc.ents: directory or package.")],
    data: Data,
    output: Annotated[Path | None, Option(help="Write the metrics to this JSON file.")] = None,
    html: Annotated[Path | None, Option(help="Write the report to this HTML file.")] = None,
    train: Annotated[
        Path | None, Option(help="The training data, for recall on seen and unseen entities.")
    ] = None,
    examples: Annotated[int, Option(min=0, help="End with this many tagged sentences.")] = 0,
    gpu_id: GpuId = -1,
    format: Format = None,
    encoding: Encoding = None,
    code: Code = None,
) -> None:
    """Score a pipeline on labeled data, and analyze its errors."""
    from spacy_bert_crf.cli.printout import format_examples, format_metrics
    from spacy_bert_crf.evaluation.evaluate import evaluate_model

    metrics, sentences = evaluate_model(
        model,
        data,
        output=output,
        html=html,
        train=train,
        gpu_id=gpu_id,
        format=format,
        encoding=encoding,
    )
    print(format_metrics(metrics))
    if examples:
        print(f"\n{format_examples(sentences, examples)}")
