"""The default against spaCy's `ner`: python -m benchmarks.against_stock DATA_DIR OUTPUT

Both have the same encoder, batches, seed and one thread. On a whole corpus, spaCy gets as many
steps as fit in our run's duration, at the speed of a short trial, and its evaluations are extra.
On 200 sentences of Resume it gets our step count. Pass the OUTPUT of benchmarks.accuracy to reuse
its runs.
"""

import argparse
import json
import random
from math import ceil
from pathlib import Path

from benchmarks.accuracy import create_job, fetch_dataset, format_duration
from benchmarks.command import format_f1_delta, format_table
from benchmarks.runs import Job, Scores, create_parser, run_jobs, write_corpus
from benchmarks.stock_run import write_stock_config
from spacy_bert_crf.corpus.manifest import SUMMARY_FILE_NAME
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.splits import SPLITS

SMALL_CORPUS = "resume-200"
CORPORA = ("resume", "weibo", "wnut17", SMALL_CORPUS)
TRIAL_STEPS = 15


def sample_corpus(corpus: Path, output_directory: Path, **sizes: int) -> Path:
    """Copy `corpus`, with each split named in `sizes` sampled to that many sentences."""
    lang = json.loads((corpus / SUMMARY_FILE_NAME).read_bytes())["lang"]
    splits = {split: read_records(corpus / f"{split}.spacy", lang=lang) for split in SPLITS}
    splits |= {split: random.Random(0).sample(splits[split], n) for split, n in sizes.items()}
    write_corpus(output_directory, splits, lang)
    return output_directory


def create_stock_job(corpus: Path, step_count: int, seed: int = 0) -> Job:
    config = write_stock_config(corpus.parent / "stock.cfg", step_count)
    overrides = {"training.max_steps": step_count, "system.seed": seed}
    return Job(config, corpus, corpus.parent / "stock", overrides)


def create_trial_job(corpus: Path) -> Job:
    sample = sample_corpus(corpus, corpus.parent / "trial" / "corpus", train=1000, dev=3, test=3)
    job = create_stock_job(sample, TRIAL_STEPS)
    job.overrides["training.eval_frequency"] = TRIAL_STEPS
    return job


def prepare_corpus(args: argparse.Namespace, name: str) -> Path:
    if name == SMALL_CORPUS:
        resume = fetch_dataset(args, "resume")
        return sample_corpus(resume, args.output / name / "corpus", train=200)
    return fetch_dataset(args, name)


def format_row(name: str, candidate: Scores, stock: Scores) -> list[str]:
    cells = [name]
    for scores in (candidate, stock):
        cells += [f"{100 * scores['ents_f']:.2f}", format_duration(scores)]
    return [*cells, format_f1_delta(stock["counts"]["ents"], candidate["counts"]["ents"])]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    args = parser.parse_args()
    corpora = {name: prepare_corpus(args, name) for name in args.only}
    jobs = {name: create_job(corpus, seed=args.seed) for name, corpus in corpora.items()}
    candidate = run_jobs(jobs, args.workers)
    step_counts = {name: scores["history"][-1]["step"] for name, scores in candidate.items()}
    jobs = {name: create_trial_job(path) for name, path in corpora.items() if name != SMALL_CORPUS}
    for name, trial in run_jobs(jobs, args.workers).items():
        steps_per_second = TRIAL_STEPS / trial["history"][-1]["seconds"]
        step_counts[name] = ceil(steps_per_second * candidate[name]["history"][-1]["seconds"])
    jobs = {name: create_stock_job(corpora[name], n, args.seed) for name, n in step_counts.items()}
    stock = run_jobs(jobs, args.workers)
    header = ["Corpus", "`ner_crf`", "Training", "spaCy", "Training", "Difference (95% interval)"]
    print(format_table(header, (format_row(n, candidate[n], stock[n]) for n in corpora)))


if __name__ == "__main__":
    main()
