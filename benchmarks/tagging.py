"""Measure `tag`: speed against `nlp.pipe`, peak memory, and the cost of a Ray worker.

    python benchmarks/tagging.py MODEL TEXT [--rounds 5] [--workers 2] [--only speed memory ray]

TEXT holds one UTF-8 text a line, and should fill a few batches. The memory and Ray measurements
tag it ten times over.
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch


def measure_memory(args: argparse.Namespace, small_input: Path, large_input: Path) -> None:
    """Runs before this process loads anything, since a child inherits its parent's peak."""
    peaks = []
    for path in (small_input, large_input):
        command = [
            "-m",
            "spacy_bert_crf",
            "tag",
            args.model,
            path,
            "-o",
            path.with_suffix(".jsonl"),
        ]
        process = subprocess.Popen([sys.executable, *command], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"`tag` failed or found invalid records: run it on {args.text} to see why")
        peaks.append(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
    growth = peaks[1] / peaks[0] - 1
    print(f"peak memory: {peaks[0]:,.0f} MiB on 1x, {peaks[1]:,.0f} MiB on 10x ({growth:+.1%})")


def measure_speed(args: argparse.Namespace, small_input: Path, large_input: Path) -> None:
    """Both sides share one loaded pipeline. All else that `tag` does counts against it."""
    from spacy_bert_crf.tagging.job import tag_file
    from spacy_bert_crf.util.loading import load_pipeline

    nlp = load_pipeline(args.model)
    texts = small_input.read_text("utf-8").split("\n")[:-1]
    runs = {
        "nlp.pipe": lambda: sum(len(doc.ents) for doc in nlp.pipe(texts)),
        "tag": lambda: (
            tag_file(args.model, small_input, small_input.with_suffix(".jsonl")).entities
        ),
    }
    runs["nlp.pipe"]()
    rates: dict[str, list[float]] = {name: [] for name in runs}
    with patch("spacy_bert_crf.tagging.engine.load_pipeline", return_value=nlp):
        for round_index in range(args.rounds):
            for name in sorted(runs, reverse=round_index % 2 == 1):
                start = perf_counter()
                runs[name]()
                rates[name].append(sum(map(len, texts)) / (perf_counter() - start))
    for name, values in rates.items():
        print(f"{name}: {statistics.median(values):,.0f} chars/s")
    ratios = [rate / baseline for rate, baseline in zip(rates["tag"], rates["nlp.pipe"])]
    spread = f"{min(ratios):.1%} to {max(ratios):.1%} over {args.rounds} rounds"
    print(f"tag / nlp.pipe: {statistics.median(ratios):.1%} ({spread})")


def measure_ray(args: argparse.Namespace, small_input: Path, large_input: Path) -> None:
    from spacy_bert_crf.io.rows import batch_rows
    from spacy_bert_crf.io.source import open_source
    from spacy_bert_crf.tagging.cluster import connect_cluster
    from spacy_bert_crf.tagging.engine import Engine
    from spacy_bert_crf.tagging.pool import PoolOptions
    from spacy_bert_crf.tagging.saved import find_model
    from spacy_bert_crf.tagging.tagger import EntityExtractor

    source = open_source(large_input)
    engine = Engine(find_model(args.model), EntityExtractor(), PoolOptions("local", args.workers))
    batches = list(batch_rows(source.read_rows(), engine.get_batch_size(source)))
    sizes = [sum(len(row.text) for row in rows) for rows in batches]
    # Speed is taken over the second half, when every worker is up.
    middle = len(batches) // 2 // args.workers * args.workers
    if not middle:
        sys.exit(f"{args.text} is too short to keep {args.workers} workers busy")
    start, times = perf_counter(), []
    with connect_cluster("local", local_cpus=args.workers):
        ready = perf_counter()
        for _ in engine.tag_batches(source, batches, 0):
            times.append(perf_counter())
            if len(times) == middle:
                workers, others = _get_ray_memory()
    rate = sum(sizes[middle:]) / (times[-1] - times[middle - 1]) / args.workers
    print(f"Ray itself: {ready - start:.1f} s to start, {sum(others):,.0f} MiB")
    print(
        f"each of {len(workers)} one-CPU workers: {times[0] - ready - sizes[0] / rate:.1f} s to "
        f"start, {statistics.mean(workers):,.0f} MiB, {rate:,.0f} chars/s"
    )


def _get_ray_memory() -> tuple[list[float], list[float]]:
    """MiB that the workers, and Ray's other processes, share with no other process."""
    import psutil

    workers: list[float] = []
    others: list[float] = []
    for child in psutil.Process().children(recursive=True):
        if child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
            group = workers if "MapWorker" in " ".join(child.cmdline()) else others
            group.append(child.memory_full_info().uss / 2**20)
    return workers, others


def main() -> None:
    benchmarks = {"memory": measure_memory, "speed": measure_speed, "ray": measure_ray}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=benchmarks, default=benchmarks)
    args = parser.parse_args()
    text = args.text.read_text("utf-8").rstrip("\n") + "\n"
    with TemporaryDirectory() as directory:
        small_input, large_input = Path(directory, "small.txt"), Path(directory, "large.txt")
        small_input.write_text(text, "utf-8")
        large_input.write_text(text * 10, "utf-8")
        for name, run_benchmark in benchmarks.items():
            if name in args.only:
                run_benchmark(args, small_input, large_input)


if __name__ == "__main__":
    main()
