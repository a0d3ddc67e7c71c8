"""Scoring one pipeline on one data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from spacy_bert_crf.corpus.read import read_gold
from spacy_bert_crf.evaluation.metrics import measure
from spacy_bert_crf.evaluation.outputs import METRICS_OUTPUT, REPORT_OUTPUT, claim_outputs
from spacy_bert_crf.evaluation.predictions import ScoredRecord, predict
from spacy_bert_crf.evaluation.report import render_report
from spacy_bert_crf.util.files import write_json, write_text
from spacy_bert_crf.util.loading import find_pipeline_directory, load_pipeline


class Evaluation(NamedTuple):
    """The content of metrics.json, and the predictions that it was computed from."""

    metrics: dict[str, Any]
    sentences: Sequence[ScoredRecord]


def evaluate_model(
    model: str | Path,
    data: Path,
    *,
    output: Path | None = None,
    html: Path | None = None,
    train: Path | None = None,
    gpu_id: int = -1,
    format: str | None = None,
    encoding: str | None = None,
) -> Evaluation:
    """Score a pipeline on labeled data.

    Args:
        model: A pipeline's directory or package name.
        data: Labeled data in any format that `read_records` accepts.
        output: The JSON file for the metrics.
        html: The file for the report.
        train: The training data, for recall on seen and unseen entities.
        gpu_id: The GPU, or -1 for the CPU.
        format: The format of `data` and `train`. Default: detected.
        encoding: The encoding of `data` and `train`. Default: detected.
    """
    inputs = [data, train, find_pipeline_directory(model)]
    with claim_outputs([(output, METRICS_OUTPUT), (html, REPORT_OUTPUT)], inputs):
        nlp = load_pipeline(model, gpu_id=gpu_id)
        options = {"lang": nlp.meta["lang"], "format": format, "encoding": encoding}
        records = read_gold(data, **options)
        train_records = read_gold(train, **options) if train else None
        predictions = predict(nlp, records)
        metrics = measure(predictions, train_records)
        if output:
            write_json(output, metrics)
        if html:
            title = f"{'/'.join(Path(model).parts[-3:]).lstrip('/')} on {data.name}"
            write_text(html, render_report(nlp, predictions.sentences, metrics, title=title))
    return Evaluation(metrics, predictions.sentences)
