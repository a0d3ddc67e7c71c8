"""A config on the public corpora: python -m benchmarks.accuracy DATA_DIR OUTPUT

DATA_DIR has a directory for each corpus, and missing files are downloaded. Each run has one
thread, is selected on dev and is scored once on test. An interrupted run resumes.
"""

import argparse
from pathlib import Path
from statistics import mean

from benchmarks.command import CONFIG_DIRECTORY, format_table, parse_positive
from benchmarks.runs import DEFAULT_SYSTEM, Job, Scores, create_parser, run_jobs
from spacy_bert_crf.corpus.fetch import fetch_corpus

SEED_COUNTS = {"resume": 3, "weibo": 3, "cluener": 1, "msra": 1}


def fetch_dataset(args: argparse.Namespace, name: str) -> Path:
    fetch_corpus(directory := args.output / name / "corpus", dataset=name, data_dir=args.data_dir)
    return directory


def create_job(corpus: Path, system: str = DEFAULT_SYSTEM, seed: int = 0) -> Job:
    output = corpus.parent / f"{system}-{seed}"
    return Job(CONFIG_DIRECTORY / f"{system}.cfg", corpus, output, {"system.seed": seed})


def format_duration(scores: Scores) -> str:
    last = scores["history"][-1]
    return f"{last['step']:,} steps, {last['seconds'] / 60:.1f} min"


def main() -> None:
    parser = create_parser(__doc__)
    add = parser.add_argument
    add("--corpora", nargs="+", choices=SEED_COUNTS, default=list(SEED_COUNTS))
    add("--config", default=DEFAULT_SYSTEM, help="in configs/ (default: %(default)s)")
    add("--seeds", type=parse_positive, help="default: 3 for Resume and Weibo, else 1")
    args = parser.parse_args()
    corpora = {name: fetch_dataset(args, name) for name in args.corpora}
    jobs = {
        (name, seed): create_job(corpus, args.config, seed)
        for name, corpus in corpora.items()
        for seed in range(args.seeds or SEED_COUNTS[name])
    }
    runs_by_corpus: dict[str, list[Scores]] = {name: [] for name in corpora}
    for (name, _), scores in run_jobs(jobs, args.workers).items():
        runs_by_corpus[name].append(scores)
    rows = (
        [
            name,
            f"{100 * mean(run['ents_f'] for run in runs):.2f}",
            ", ".join(f"{100 * run['ents_f']:.2f}" for run in runs),
            f"{100 * mean(max(row['ents_f'] for row in run['history']) for run in runs):.2f}",
            "; ".join(map(format_duration, runs)),
        ]
        for name, runs in runs_by_corpus.items()
    )
    print(format_table(["Corpus", "Mean F1", "By seed, from 0", "Mean dev F1", "Training"], rows))


if __name__ == "__main__":
    main()
