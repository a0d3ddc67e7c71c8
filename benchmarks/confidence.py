"""Calibration, ranking and cost of `ent._.confidence`: python -m benchmarks.confidence MODEL DATA

The baseline is the mean, over an entity's tokens, of the softmax of its tag's emission score.
The cost is the time that forward-backward adds to `ner_crf`'s decoding, over the pipeline's time.
"""

import argparse
from dataclasses import replace
from time import perf_counter

import numpy as np
import torch

from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.evaluation.calibration import compute_auroc, compute_calibration_error
from spacy_bert_crf.schemes.blanks import get_visible_mask
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.util.loading import load_pipeline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    args = parser.parse_args()
    nlp = load_pipeline(args.model)
    records, pipe = read_records(args.data, lang=nlp.lang), nlp.get_pipe("ner_crf")
    nlp(records[0].text)
    start_time = perf_counter()
    docs = list(nlp.pipe((r.text for r in records), disable=["ner_crf", "doc_cleaner"]))
    potentials = pipe.model.predict(docs)
    seconds = {"model": perf_counter() - start_time}
    for confidence in (False, True):
        start_time = perf_counter()
        settings = replace(pipe.settings, confidence=confidence)
        predictions = pipe.decode(docs, potentials, settings, pipe.cfg["temperature"])
        seconds[confidence] = perf_counter() - start_time
    raw_predictions = pipe.decode(docs, potentials, settings, 1.0)

    softmax = torch.tensor(potentials.emissions).softmax(dim=1).numpy()
    is_correct, baseline = [], []
    for doc, record, prediction, offset in zip(docs, records, predictions, potentials.offsets):
        row_indices = offset + np.concatenate([[0], np.cumsum(get_visible_mask(doc))])
        for (start, end, label), _ in prediction.entities:
            span, rows = doc[start:end], np.arange(row_indices[start], row_indices[end])
            is_correct.append((span.start_char, span.end_char, label) in record.entities)
            tags = pipe.scheme.encode([Entity(0, len(rows), label)], len(rows))
            baseline.append(softmax[rows, tags].mean())
    calibrated, uncalibrated = (
        [c for item in p for _, c in item.entities] for p in (predictions, raw_predictions)
    )
    f1 = 200 * sum(is_correct) / (len(is_correct) + sum(len(record.entities) for record in records))
    print(
        f"F1 {f1:.2f}; {len(is_correct):,} predictions; temperature {pipe.cfg['temperature']:.2f}"
    )
    methods = {"confidence": calibrated, "uncalibrated": uncalibrated, "softmax": baseline}
    for name, values in methods.items():
        ece = compute_calibration_error(values, is_correct)
        print(f"{name}: ECE {ece:.3f}, AUROC {compute_auroc(values, is_correct):.3f}")
    # The expected ECE of a perfectly calibrated model at this sample size.
    simulated_outcomes = np.random.default_rng(0).random((200, len(calibrated))) < calibrated
    floor = np.mean([compute_calibration_error(calibrated, row) for row in simulated_outcomes])
    print(f"sampling floor: {floor:.3f}")
    print(f"cost: {(seconds[True] - seconds[False]) / (seconds['model'] + seconds[True]):.2%}")


if __name__ == "__main__":
    main()
