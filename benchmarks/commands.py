"""Every command, startup included: python -m benchmarks.commands MODEL LABELED

LABELED is a Chinese corpus of 43,000 sentences or more. The small input has 40 sentences to train
on and 20 to score or tag. The large one has 39,000 and 4,000, ten times a usual corpus. Training
and distilling stop after one step, which leaves the cost of starting and saving.
MODEL is a float pipeline. With a student, the commands' own cost is visible next to the model's.
"""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.command import CONFIG_DIRECTORY, format_table, log_progress
from spacy_bert_crf.schemes.record import Record

INPUT_SIZES = {"small": (40, 20), "large": (39_000, 4_000)}
COMMANDS_WITHOUT_INPUT = {
    "--help": "--help",
    "init": "init project",
    "package": "package {model} packages",
}
COMMANDS_WITH_INPUT = {
    "convert": "convert train.jsonl train.spacy",
    "check": "check train.jsonl test.jsonl",
    "fetch": "fetch corpus --dataset mine --train train.jsonl --test test.jsonl",
    "train, one step": "train {configs}/bert_bilstm_crf.cfg --output run --training.max_steps 1 "
    "--paths.train corpus/train.spacy --paths.dev dev.jsonl",
    "distill, one step": "distill run/model-best student --train train.spacy --dev dev.jsonl "
    "--steps 1",
    "systems, one step": "systems 'hmm bilstm_crf' --corpus corpus --output systems "
    "--configs {configs} --training.max_steps 1",
    "optimize": "optimize {model} fast --dev test.jsonl",
    "evaluate": "evaluate {model} test.jsonl --train train.spacy --html report.html",
    "compare": "compare test.jsonl {model} fast",
    "tag": "tag fast test.jsonl --output tagged.jsonl",
}


def time_command(command: str, directory: Path, model: Path) -> str:
    arguments = [
        argument.format(model=model.resolve(), configs=CONFIG_DIRECTORY)
        for argument in shlex.split(command)
    ]
    log = directory / "log.txt"
    start_time = perf_counter()
    with log.open("w") as output:
        program = [sys.executable, "-m", "spacy_bert_crf", *arguments]
        process = subprocess.Popen(program, cwd=directory, stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{command} failed:\n{log.read_text()}")
    result = f"{perf_counter() - start_time:.1f} s, {usage.ru_maxrss / 1024:,.0f} MB"
    log_progress(
        f"{directory.name}: {command}: {result}, CPU {usage.ru_utime + usage.ru_stime:.1f} s"
    )
    return result


def write_jsonl(path: Path, records: Sequence[Record]) -> None:
    rows = ({"text": r.text, "ents": [e._asdict() for e in r.entities]} for r in records)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("labeled", type=Path)
    args = parser.parse_args()
    with TemporaryDirectory() as temporary_directory:
        directories = [Path(temporary_directory, size) for size in INPUT_SIZES]
        # In a separate process, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs, args.labeled, directories).result()
        rows = [
            [name, time_command(line, directories[0], args.model), ""]
            for name, line in COMMANDS_WITHOUT_INPUT.items()
        ]
        for name, line in COMMANDS_WITH_INPUT.items():
            rows.append(
                [name, *(time_command(line, directory, args.model) for directory in directories)]
            )
    print(format_table(["Command", "Small", "Large"], rows))


def write_inputs(labeled: Path, directories: Sequence[Path]) -> None:
    from spacy_bert_crf.corpus.read import read_records

    records = read_records(labeled, lang="zh")
    random.Random(0).shuffle(records)
    for directory, (train, test) in zip(directories, INPUT_SIZES.values()):
        directory.mkdir()
        write_jsonl(directory / "train.jsonl", records[:train])
        write_jsonl(directory / "test.jsonl", records[-test:])
        write_jsonl(directory / "dev.jsonl", records[-20:])


if __name__ == "__main__":
    main()
