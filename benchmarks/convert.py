"""Time `convert` on MSRA train beside `spacy convert`, and on ten times as much.

    python benchmarks/convert.py DATA_DIR/msra/MSRA.zip

Each timing is one whole command, start-up included.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import typer


def time_command(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", *command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main(msra_zip: Path) -> None:
    with ZipFile(msra_zip) as archive:
        data = archive.read("msra_train_bio").rstrip() + b"\n\n"
    with TemporaryDirectory() as directory:
        single_path, tenfold_path, output = (
            Path(directory, name) for name in ("1.txt", "10.txt", "out.spacy")
        )
        single_path.write_bytes(data)
        tenfold_path.write_bytes(data * 10)
        commands = {
            "spacy-bert-crf convert": ("spacy_bert_crf", "convert", single_path, output),
            "spacy convert": ("spacy", "convert", single_path, directory, "-c", "ner", "-l", "zh"),
            "spacy-bert-crf, 10 copies": ("spacy_bert_crf", "convert", tenfold_path, output),
        }
        timings = []
        for name, command in commands.items():
            timings.append(seconds := time_command(*command))
            print(f"{name:26}{seconds:6.1f} s  ({seconds / timings[0]:.1f}x)", flush=True)


if __name__ == "__main__":
    typer.run(main)
