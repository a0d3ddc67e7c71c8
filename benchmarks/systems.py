"""Every system at equal epochs: python -m benchmarks.systems DATA_DIR OUTPUT

DATA_DIR has msra/ and people_daily/. An interrupted run resumes.
"""

import gc
import random
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from spacy.util import load_config

from benchmarks.command import CONFIG_DIRECTORY, format_f1_delta, format_table, parse_positive
from benchmarks.inference_quality import compute_f1
from benchmarks.runs import (
    DEFAULT_SYSTEM,
    NO_THRESHOLD,
    Job,
    Scores,
    create_parser,
    run_jobs,
    write_corpus,
)
from benchmarks.stock_run import write_stock_config
from spacy_bert_crf.corpus.datasets import DATASETS
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.evaluation.predictions import predict
from spacy_bert_crf.evaluation.significance import compute_bootstrap_interval
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.training.batcher import BATCH_TOKENS
from spacy_bert_crf.util.loading import get_pipeline_size, load_pipeline

DEFAULT_CONFIG = load_config(CONFIG_DIRECTORY / f"{DEFAULT_SYSTEM}.cfg")
TRANSFORMER_RATE = DEFAULT_CONFIG["training"]["optimizer"]["transformer_rate"]
TIMED_SENTENCE_COUNT = 200
NEURAL_SYSTEMS = (
    *(DEFAULT_SYSTEM, "bert_crf", "bert_softmax", "bert_cnn_crf"),
    *("bert_memm", "taglm", "bilstm_crf"),
)
# Title: (baseline, system).
ABLATIONS = {
    "Fine-tuned BERT over its embeddings": ("bilstm_crf", DEFAULT_SYSTEM),
    "The same, with 10 epochs for the embeddings": ("bilstm_crf-10-epochs", DEFAULT_SYSTEM),
    "The BiLSTM": ("bert_crf", DEFAULT_SYSTEM),
    "The CRF": ("bert_softmax", "bert_crf"),
    "A CRF rate of 100x over 1x": ("crf-rate-1x", "crf-rate-100x"),
    "A CRF rate of 500x over 1x": ("crf-rate-1x", DEFAULT_SYSTEM),
    "A CRF rate of 500x over 100x": ("crf-rate-100x", DEFAULT_SYSTEM),
}


def read_corpora(data_directory: Path) -> dict[str, dict[str, list[Record]]]:
    def read_split(name: str, split: str) -> list[Record]:
        return read_records(data_directory / name / DATASETS[name].splits[split])

    msra = random.Random(0).sample(read_split("msra", "train"), 3300)
    people_daily = read_split("people_daily", "dev")
    return {
        "msra": {"train": msra[:3000], "dev": msra[3000:], "test": read_split("msra", "test")},
        "people_daily": {
            "train": people_daily[:2000],
            "dev": people_daily[2000:],
            "test": read_split("people_daily", "test"),
        },
    }


def create_jobs(directory: Path, train: list[Record], epochs: int) -> list[Job]:
    corpus = directory / "corpus"

    def create_job(name: str, system: str, *, rate_factor: int = 500, epochs: int = epochs) -> Job:
        overrides = {
            "vars.epochs": epochs,
            "vars.min_steps": 1,
            "training.eval_frequency": 150 * epochs,
            "training.optimizer.crf_rate": rate_factor * TRANSFORMER_RATE,
            **NO_THRESHOLD,
        }
        return Job(CONFIG_DIRECTORY / f"{system}.cfg", corpus, directory / name, overrides)

    token_count = epochs * sum(len(record.text) for record in train)
    stock_config = write_stock_config(directory / "stock.cfg", token_count // BATCH_TOKENS)
    stock_overrides = {"vars.epochs": epochs, "training.eval_frequency": 150 * epochs}
    return [
        Job(stock_config, corpus, directory / "stock", stock_overrides),
        *(create_job(system, system) for system in NEURAL_SYSTEMS),
        Job(CONFIG_DIRECTORY / "hmm.cfg", corpus, directory / "hmm", NO_THRESHOLD),
        *(create_job(f"crf-rate-{n}x", DEFAULT_SYSTEM, rate_factor=n) for n in (1, 100)),
        create_job("bilstm_crf-10-epochs", "bilstm_crf", epochs=10),
    ]


def collect_counts(scores: dict[tuple[str, str], Scores]) -> dict[str, dict[str, NDArray]]:
    """Return (correct, predicted, gold) per sentence, by column title and system."""
    columns: dict[str, dict[str, NDArray]] = {}
    for (corpus, system), run in scores.items():
        for level, counts in run["counts"].items():
            columns.setdefault(f"{corpus} {level}", {})[system] = np.array(counts)
    # One text of MSRA test is an unpunctuated list of names, with a tenth of all its entities.
    msra = columns["msra ents"]
    list_index = msra[DEFAULT_SYSTEM][:, 2].argmax()
    columns["msra ents, less the list"] = {k: np.delete(v, list_index, 0) for k, v in msra.items()}
    return columns


def format_scores(columns: dict[str, dict[str, NDArray]]) -> str:
    def format_f1(counts: NDArray) -> str:
        low, high = compute_bootstrap_interval(counts)
        return f"{compute_f1(counts):.1f} ({100 * low:.1f} to {100 * high:.1f})"

    systems = ([n, *(format_f1(c[n]) for c in columns.values())] for n in columns["msra ents"])
    ablations = (
        [title, *(format_f1_delta(c[baseline], c[system]) for c in columns.values())]
        for title, (baseline, system) in ABLATIONS.items()
    )
    tables = {"System": systems, "What it adds": ablations}
    return "\n\n".join(format_table([title, *columns], rows) for title, rows in tables.items())


def measure_costs(directory: Path, records: list[Record]) -> str:
    """Tabulate speed and size, one system at a time, with all of this process's threads."""
    rows = []
    for name in ("stock", *NEURAL_SYSTEMS, "hmm"):
        model = directory / name / "model-best"
        speed = predict(load_pipeline(model), records).chars_per_second
        rows.append([name, f"{speed:,.0f}", f"{get_pipeline_size(model) / 1e6:,.0f}"])
        gc.collect()
    return format_table(["System", "chars/s", "MB"], rows)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--epochs", type=parse_positive, default=1, help="default: %(default)s")
    args = parser.parse_args()
    jobs, corpora = {}, read_corpora(args.data_dir)
    for name, splits in corpora.items():
        write_corpus(args.output / name / "corpus", splits)
        for job in create_jobs(args.output / name, splits["train"], args.epochs):
            jobs[name, job.output.name] = job
    print(format_scores(collect_counts(run_jobs(jobs, args.workers))), end="\n\n", flush=True)
    timed_records = corpora["people_daily"]["test"][:TIMED_SENTENCE_COUNT]
    print(measure_costs(args.output / "people_daily", timed_records))


if __name__ == "__main__":
    main()
