"""Comparing pipelines on the same data."""

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spacy_bert_crf.corpus.read import read_gold
from spacy_bert_crf.evaluation.metrics import measure
from spacy_bert_crf.evaluation.outputs import COMPARISON_OUTPUT, claim_outputs
from spacy_bert_crf.evaluation.predictions import predict
from spacy_bert_crf.evaluation.significance import entity_counts, paired_test
from spacy_bert_crf.evaluation.tag_level import score_tags
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import write_json
from spacy_bert_crf.util.loading import find_pipeline_directory, get_pipeline_size, load_pipeline


def compare_models(
    data: Path,
    models: Sequence[str | Path],
    *,
    output: Path | None = None,
    gpu_id: int = -1,
    format: str | None = None,
    encoding: str | None = None,
) -> list[dict[str, Any]]:
    """Return each model's metrics, size and F1 difference from the first model.

    Args:
        data: Labeled data. It is read once, in the first model's language.
        models: Two or more directories or package names, the baseline first.
        output: The JSON file for the result.
        gpu_id: The GPU, or -1 for the CPU.
        format: The format of `data`. Default: detected.
        encoding: The encoding of `data`. Default: detected.
    """
    if len(models) < 2:
        raise UserError(f"compare needs two models or more, got {len(models)}: use evaluate")
    records: list[Record] = []
    rows: list[dict[str, Any]] = []
    baseline: dict[str, Any] = {}
    inputs = [data, *map(find_pipeline_directory, models)]
    with claim_outputs([(output, COMPARISON_OUTPUT)], inputs):
        for model in models:
            nlp = load_pipeline(model, gpu_id=gpu_id)
            lang = nlp.meta["lang"]
            records = records or read_gold(data, lang=lang, format=format, encoding=encoding)
            predictions = predict(nlp, records)
            del nlp
            gc.collect()  # A pipeline has reference cycles. Free it before the next one loads.
            sentences = predictions.sentences
            counts = {"ents": entity_counts(sentences), "tags": score_tags(sentences)[1]}
            baseline = baseline or counts
            row: dict[str, Any] = {"model": str(model), "size_bytes": get_pipeline_size(model)}
            for level in counts:
                difference = paired_test(baseline[level], counts[level])._asdict() if rows else None
                row[f"{level}_vs_first"] = difference
            rows.append(row | measure(predictions))
        if output:
            write_json(output, rows)
    return rows
