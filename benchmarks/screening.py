"""Compare variants of the training recipe on dev, over several corpora and seeds.

    python -m benchmarks.screening corpus/weibo corpus/resume --seeds 0 1 2 --jobs 8 --gpu-id 0 \\
        --variant '{}' --variant '{"training.optimizer.transformer_rate": 5e-5}'

Each run is scored after its last step and saves nothing. Test data is never read.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from itertools import islice, product
from pathlib import Path
from statistics import mean
from typing import Any

from spacy.language import Language
from spacy.training.loop import create_train_batches
from spacy.util import registry

from benchmarks.command import CONFIG_DIRECTORY, format_table
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.evaluation.dev_metrics import evaluate_dev
from spacy_bert_crf.training.config import initialize_pipeline, read_config
from spacy_bert_crf.training.train import prepare_corpora
from spacy_bert_crf.util.loading import select_device

CONFIG = CONFIG_DIRECTORY / "bert_bilstm_crf.cfg"


def train_in_memory(corpus: Path, overrides: dict[str, Any], gpu_id: int) -> Language:
    """Train the default config with `overrides`, without evaluations or checkpoints."""
    select_device(gpu_id)
    nlp = initialize_pipeline(read_config(CONFIG, overrides, corpus), CONFIG, gpu_id)
    train, _ = prepare_corpora(nlp, check_language=False)
    settings = registry.resolve(nlp.config.interpolate()["training"])
    optimizer = settings["optimizer"]
    batches = create_train_batches(nlp, train, settings["batcher"], settings["max_epochs"])
    for _, batch in islice(batches, settings["max_steps"]):
        nlp.update(batch, drop=settings["dropout"], sgd=optimizer)
        optimizer.step_schedules()
    return nlp


def score_run(corpus: Path, variant: str, seed: int, gpu_id: int) -> float:
    nlp = train_in_memory(corpus, json.loads(variant) | {"system.seed": seed}, gpu_id)
    return evaluate_dev(nlp, read_records(corpus / "dev.spacy")).f1


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", nargs="+", type=Path, help="directories written by fetch")
    parser.add_argument("--variant", action="append", required=True, help="overrides, as JSON")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--gpu-id", type=int, default=-1)
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs, max_tasks_per_child=1) as pool:
        runs = product(args.corpora, args.variant, args.seeds)
        futures = {run: pool.submit(score_run, *run, args.gpu_id) for run in runs}

    def format_scores(corpus: Path, variant: str) -> str:
        scores = [futures[corpus, variant, seed].result() for seed in args.seeds]
        return f"{mean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})"

    rows = ([v, *(format_scores(corpus, v) for corpus in args.corpora)] for v in args.variant)
    print(format_table(["Variant", *(corpus.name for corpus in args.corpora)], rows))


if __name__ == "__main__":
    main()
