"""Training speed in characters per second: our config against stock spaCy (benchmarks/stock.cfg).

Stock spaCy's cost per step is constant, so it trains for one epoch on a seeded sample of --train,
of --rounds times --chars characters, after a warm-up. Our cost per step falls during a run, as
early exits start and become confident, so there are three measurements:

  --whole-run OUTPUT  every step of a real `train` run on --train, which is kept in OUTPUT.
  --model MODEL       the sample, continuing a trained model-best as in its run's last steps.
  neither             the sample, as the first steps of a run.

Each system has its own process, batcher, gradient accumulation and optimizer, and the two
alternate. Only the steps of spaCy's `train_while_improving` are timed, not evaluation or saving.
"""

import argparse
import random
import sys
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from benchmarks.command import (
    CONFIG_DIRECTORY,
    Results,
    create_parser,
    format_table,
    log_progress,
    order_round,
    run_benchmark,
)
from benchmarks.peers import PEERS, STOCK_CONFIG
from benchmarks.worker import Worker, get_peak_megabytes, wait_until_idle
from spacy_bert_crf.util.errors import UserError

TRAINER = "benchmarks.trainer:Trainer"


def main() -> None:
    parser = create_parser(__doc__)
    add = parser.add_argument
    add("--train", type=Path, required=True, help="labeled sentences, in any corpus format")
    add("--dev", type=Path, help="labeled sentences, required by --whole-run")
    add("--config", type=Path, default=CONFIG_DIRECTORY / "bert_bilstm_crf.cfg")
    add("--gpu-id", type=int, default=-1, help="for both systems (default: the CPU)")
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--whole-run", type=Path, metavar="OUTPUT")
    group.add_argument("--model", type=Path)
    args = parser.parse_args()
    if args.whole_run and (not args.dev or args.whole_run.exists()):
        parser.error("--whole-run needs --dev, and an OUTPUT that does not exist yet")
    run_benchmark(args, collect_results, format_report)


def collect_results(args: argparse.Namespace) -> Results:
    with ExitStack() as stack:
        sample_path = Path(stack.enter_context(TemporaryDirectory())) / "sample.spacy"
        _write_sample(args, sample_path)
        paths = {"paths.train": str(sample_path), "paths.dev": str(sample_path)}
        overrides = {"vars.transformer": args.transformer, "nlp.lang": args.lang}
        sources = {"stock": STOCK_CONFIG}
        if not args.whole_run:
            sources["candidate"] = args.model or args.config
        workers = {}
        for name, source in sources.items():
            log_progress(f"Preparing {source}")
            settings = paths if source.is_dir() else paths | overrides
            worker = Worker(TRAINER, source, settings, args.rounds, args.gpu_id)
            workers[name] = stack.enter_context(worker)
        results: Results = {"rounds": {"stock": [], "candidate": []}, "megabytes": {}}
        if args.whole_run:
            _time_whole_run(args, overrides, workers["stock"], results)
        else:
            for round_index in range(args.rounds):
                log_progress(f"Round {round_index + 1} of {args.rounds}")
                for name, worker in order_round(workers.items(), round_index):
                    results["rounds"][name].append(worker.call_method("train_round"))
        results["megabytes"] |= {name: w.get_peak_megabytes() for name, w in workers.items()}
    if args.gpu_id >= 0:
        import torch

        results["gpu"] = torch.cuda.get_device_name(args.gpu_id)
    return results


def _time_whole_run(
    args: argparse.Namespace, overrides: dict[str, Any], stock: Worker, results: Results
) -> None:
    """Run `train_pipeline` in this process, pausing for a round of `stock` at even intervals."""
    from unittest.mock import patch

    from spacy.training import loop
    from spacy.util import load_meta

    from benchmarks.trainer import create_totals, time_steps, train_while_improving
    from spacy_bert_crf.training.train import train_pipeline
    from spacy_bert_crf.util.memory import keep_freed_memory

    def train_in_rounds(nlp: Any, *arguments: Any, **options: Any) -> Iterator[Any]:
        steps = train_while_improving(nlp, *arguments, **options)
        step_count = nlp.config.interpolate()["training"]["max_steps"]
        for round_index in range(args.rounds):
            wait_until_idle(psutil.Process())
            results["rounds"]["stock"].append(stock.call_method("train_round"))
            results["rounds"]["candidate"].append(totals := create_totals())
            for step in time_steps(steps, totals):
                yield step
                if totals["steps"] >= step_count / args.rounds and round_index < args.rounds - 1:
                    break

    keep_freed_memory()
    overrides = overrides | {"paths.train": str(args.train), "paths.dev": str(args.dev)}
    with patch.object(loop, "train_while_improving", train_in_rounds), redirect_stdout(sys.stderr):
        model = train_pipeline(args.config, args.whole_run, overrides=overrides, gpu_id=args.gpu_id)
    results["dev_f1"] = 100 * load_meta(model / "meta.json")["performance"]["ents_f"]
    results["megabytes"]["candidate"] = get_peak_megabytes()


def format_report(results: Results) -> str:
    options = results["options"]
    if options["whole_run"]:
        measured = f"every step of a real run, which reached dev F1 {results['dev_f1']:.2f}"
    elif options["model"]:
        measured = f"late steps, continued from {options['model']}"
    else:
        measured = "the first steps of a run"
    titles = {"stock": PEERS["stock"].title, "candidate": f"`{options['config'].stem}`"}
    rows, speeds = [], {}
    for name, title in titles.items():
        rounds = results["rounds"][name]
        steps, chars, seconds = (sum(r[k] for r in rounds) for k in ("steps", "chars", "seconds"))
        if not chars:
            raise UserError(f"{title} trained on no text: pass --train with shorter texts")
        speeds[name] = chars / seconds
        by_round = "; ".join(f"{r['chars'] / r['seconds']:,.0f}" for r in rounds if r["steps"])
        sizes = (f"{value:,.0f}" for value in (chars, steps, results["megabytes"][name]))
        speed_up = f"{speeds[name] / speeds['stock']:.2f}x"
        rows.append([title, f"{speeds[name]:,.0f}", speed_up, by_round, *sizes])
    header = ["System", "chars/s", "Speed-up", "By round", "Characters", "Steps", "Peak MB"]
    return (
        f"Device: {results.get('gpu', 'CPU')}. Ours: {measured}. Stock: steady-state steps.\n\n"
        f"{format_table(header, rows)}"
    )


def _write_sample(args: argparse.Namespace, path: Path) -> None:
    # Every worker imports this module again, so the product is imported only here.
    from benchmarks.runs import write_split
    from spacy_bert_crf.corpus.read import read_records

    records = read_records(args.train, lang=args.lang)
    random.Random(0).shuffle(records)
    cumulative_chars = list(accumulate(len(record.text) for record in records))
    record_count = bisect_left(cumulative_chars, args.rounds * args.chars) + 1
    write_split(records[:record_count], path, args.lang)


if __name__ == "__main__":
    main()
