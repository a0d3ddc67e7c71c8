"""Parallel training runs, each on one thread and each scored once on its test split."""

import argparse
import json
import logging
import sys
from collections.abc import Hashable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.command import log_progress, parse_positive
from benchmarks.worker import limit_threads
from spacy_bert_crf.corpus.manifest import SUMMARY_FILE_NAME
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.repairs import Repairs
from spacy_bert_crf.corpus.write import create_blank_pipeline, write_records
from spacy_bert_crf.evaluation.metrics import measure
from spacy_bert_crf.evaluation.predictions import predict
from spacy_bert_crf.evaluation.significance import entity_counts
from spacy_bert_crf.evaluation.tag_level import score_tags
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.training.train import train_pipeline
from spacy_bert_crf.util.files import write_json
from spacy_bert_crf.util.loading import load_pipeline
from spacy_bert_crf.util.memory import keep_freed_memory

type Scores = dict[str, Any]

DEFAULT_SYSTEM = "bert_bilstm_crf"
# For comparing training methods: every decoded entity is scored.
NO_THRESHOLD = {"components.ner_crf.threshold": 0}


@dataclass(frozen=True)
class Job:
    """One training run. `corpus` is a directory in the layout that `fetch` writes."""

    config: Path
    corpus: Path
    output: Path
    overrides: dict[str, Any] = field(default_factory=dict)


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--workers", type=parse_positive, default=2, help="default: %(default)s")
    return parser


def write_split(records: list[Record], path: Path, lang: str = "zh") -> None:
    write_records(records, path, create_blank_pipeline(lang), Repairs())


def write_corpus(directory: Path, splits: dict[str, list[Record]], lang: str = "zh") -> None:
    if not (directory / SUMMARY_FILE_NAME).exists():
        for split, records in splits.items():
            write_split(records, directory / f"{split}.spacy", lang)
        write_json(directory / SUMMARY_FILE_NAME, {"lang": lang})


def run_jobs[Key: Hashable](jobs: Mapping[Key, Job], worker_count: int) -> dict[Key, Scores]:
    """Return each job's metrics, with its counts per sentence. Only changed jobs are rerun."""
    limit_threads(1)
    scores = {}
    with ProcessPoolExecutor(worker_count, get_context("spawn"), max_tasks_per_child=1) as pool:
        for key, path in zip(jobs, pool.map(_run_job, jobs.values())):
            log_progress(f"Finished {path.parent}")
            scores[key] = json.loads(path.read_bytes())
    return scores


def _run_job(job: Job) -> Path:
    keep_freed_memory()
    job.output.mkdir(parents=True, exist_ok=True)
    sys.stdout = sys.stderr = (job.output / "log.txt").open("a", buffering=1)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    model = train_pipeline(job.config, job.output, overrides=job.overrides, corpus=job.corpus)
    scores_path = job.output / "scores.json"
    if not scores_path.exists() or scores_path.stat().st_mtime <= model.stat().st_mtime:
        nlp = load_pipeline(model)
        predictions = predict(nlp, read_records(job.corpus / "test.spacy", lang=nlp.lang))
        counts = {
            "ents": entity_counts(predictions.sentences).tolist(),
            "tags": score_tags(predictions.sentences)[1].tolist(),
        }
        history = nlp.meta["learning_curve"]
        write_json(scores_path, {**measure(predictions), "counts": counts, "history": history})
    return scores_path
