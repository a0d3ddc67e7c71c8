"""The results of a job's finished batches, one batch on each line.

It stores offsets and labels, and no text. A resumed job reads its input from the start and takes
the finished results from here, so all output formats resume alike and none is appended to.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from spacy_bert_crf.io.rows import Result
from spacy_bert_crf.tagging.destination import NothingTaggedError
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import get_sibling_path, write_json


class Journal:
    """An append-only file of results. Earlier runs wrote its first `resumed_count` batches."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch(mode=0o600)
        self.resumed_count = size = 0
        with path.open("rb") as file:
            for line in file:
                # A killed process truncates the last line, and a power failure can leave zeros.
                if not line.endswith(b"\n") or 0 in line:
                    break
                self.resumed_count, size = self.resumed_count + 1, size + len(line)
        os.truncate(path, size)

    def read_batches(self) -> Iterator[list[Result]]:
        """Yield the results of each batch from earlier runs."""
        with self._path.open("rb") as file:
            for line in islice(file, self.resumed_count):
                yield [Result(*result) for result in json.loads(line)]

    def append_batch(self, results: list[Result]) -> None:
        """Store the results of the next batch."""
        with self._path.open("a", encoding="ascii") as file:
            file.write(json.dumps(results, separators=(",", ":")) + "\n")


def get_job_directory(output: Path) -> Path:
    """Return the directory of the journal of `output`."""
    return get_sibling_path(output, "job")


@contextmanager
def open_journal(output: Path, fingerprints: dict[str, str], *, resume: bool) -> Iterator[Journal]:
    """Yield the journal of `output`, which only its owner can read. Hold `claim_output`.

    It is deleted after the block, unless that fails and has finished batches.

    Args:
        output: The job's output path.
        fingerprints: What the results depend on, by its name in messages.
        resume: Whether an unfinished job may be continued.
    """
    directory = get_job_directory(output)
    directory.mkdir(mode=0o700, exist_ok=True)
    results_path, job_path = directory / "results.jsonl", directory / "job.json"
    journal = Journal(results_path)
    if journal.resumed_count:
        _validate_resume(job_path, fingerprints, resume)
    else:
        job_path.touch(mode=0o600)
        write_json(job_path, fingerprints)
    try:
        yield journal
        os.truncate(results_path, 0)
    except NothingTaggedError:
        os.truncate(results_path, 0)
        raise
    finally:
        if not results_path.stat().st_size:
            shutil.rmtree(directory, ignore_errors=True)


def _validate_resume(job_path: Path, fingerprints: dict[str, str], resume: bool) -> None:
    remedy = f"delete {job_path.parent} to restart"
    if not resume:
        raise UserError(f"this output has an unfinished job: add --resume, or {remedy}")
    try:
        stored = json.loads(job_path.read_bytes())
    except OSError, ValueError:
        raise UserError(f"cannot resume: {job_path} is unreadable; {remedy}") from None
    if changed := [name for name, value in fingerprints.items() if stored.get(name) != value]:
        raise UserError(
            f"cannot resume: the {' and the '.join(changed)} changed since the job started. "
            f"Revert the change, or {remedy}"
        )
