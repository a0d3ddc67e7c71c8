"""The destination of a job: standard output, a file, or a directory of shards."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from spacy_bert_crf.io.listing import STDIN
from spacy_bert_crf.io.rows import TaggedRow
from spacy_bert_crf.io.source import Source
from spacy_bert_crf.io.writers.formats import FORMATS
from spacy_bert_crf.io.writers.recognition import is_tag_output, is_tag_shard
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import replace_directory, replace_file
from spacy_bert_crf.util.outputs import OutputKind, claim_output, validate_output_path


class NothingTaggedError(UserError):
    """The input was empty or all invalid, so the earlier output was kept."""


@dataclass(frozen=True)
class Destination:
    """Where and how a job writes.

    Attributes:
        path: The resolved output path, or None for standard output.
        format: A key of `FORMATS`.
        shard_size: The number of records in each file of a directory, or None for one file.
    """

    path: Path | None
    format: str
    shard_size: int | None = None

    @property
    def kind(self) -> OutputKind:
        """What may be replaced at `path`."""
        is_output = partial(is_tag_shard if self.shard_size else is_tag_output, format=self.format)
        return OutputKind("an earlier output of `tag`", is_output, bool(self.shard_size))

    def claim(self, source: Source, *other_inputs: Path | None) -> AbstractContextManager[None]:
        """Refuse an output that overlaps an input or is foreign, and return its lock."""
        paths = {file.disk_path for file in source.files.values()}
        # Redirected standard streams have no path to compare.
        outputs = [*self.path.glob("part-*"), self.path] if self.path else [1]
        output_ids = set(map(_get_file_id, outputs)) - {None}
        if any(_get_file_id(sys.stdin.fileno() if p == STDIN else p) in output_ids for p in paths):
            raise UserError(f"the output overlaps the input {source.path}: choose another path")
        if not self.path:
            return nullcontext()
        source_path = None if source.is_stream else source.path
        return claim_output(self.path, self.kind, [source_path, *other_inputs])

    def write_rows(self, rows: Iterator[TaggedRow]) -> None:
        """Write `rows`. An earlier output is replaced only when the new one is complete."""
        format = FORMATS[self.format]
        if not self.path:
            sys.stdout.flush()
            format.write(rows, sys.stdout.buffer)
            sys.stdout.buffer.flush()
            return
        rows = self._validate_replacement(rows, self.path)
        if not self.shard_size:
            with replace_file(self.path) as path, path.open("wb") as file:
                format.write(rows, file)
            return
        with replace_directory(self.path) as directory:
            for index, first_row in enumerate(rows):
                path = directory / f"part-{index:05}{format.suffixes[0]}"
                with path.open("wb") as file:
                    format.write(chain([first_row], islice(rows, self.shard_size - 1)), file)
                # A shard that has no predecessor must not be less private than the others.
                if earlier_shard := next(self.path.glob("part-*"), None):
                    shutil.copymode(earlier_shard, path)

    def _validate_replacement(self, rows: Iterator[TaggedRow], path: Path) -> Iterator[TaggedRow]:
        """Yield `rows`, and then raise if they must not replace `path`."""
        has_tagged_text = False
        for row, result in rows:
            has_tagged_text = has_tagged_text or bool(row.text.strip() and not result.error)
            yield row, result
        # Another program may have written there during the job.
        validate_output_path(path, self.kind)
        earlier_files = filter(Path.is_file, [path, *path.glob("part-*")])
        if not has_tagged_text and any(file.stat().st_size for file in earlier_files):
            raise NothingTaggedError(
                f"the input has no text that could be tagged, so {path} is unchanged"
            )


def _get_file_id(file: Path | int) -> tuple[int, int] | None:
    """Return the device and inode of a regular file, or None."""
    with suppress(OSError):
        status = os.stat(file)
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None
