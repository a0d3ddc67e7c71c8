"""One labeled file, with the options for reading it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from spacy_bert_crf.corpus.fields import FieldMap
from spacy_bert_crf.corpus.repairs import Repairs
from spacy_bert_crf.io.text import decode_bytes, unify_newlines
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import format_location

# The fields of a JSON object, or of a table's row, by name.
type Row = dict[str, Any]

_SAMPLE_LINE_COUNT = 5000
# Data copied from a chat or a README is inside a Markdown code block.
_CODE_FENCE = re.compile(r"```\w*(?=\n)")


class RowError(Exception):
    """An invalid row. `line` is set if it differs from the row's first line."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The arguments of one `read_records` call, and the logs that its files share.

    Attributes:
        offsets: The attributes of `OffsetConvention` that the user has set.
        row_errors: The file, line and message of each invalid row.
    """

    lang: str
    encoding: str | None
    tag_names: Sequence[str]
    fields: FieldMap
    offsets: dict[str, Any]
    repairs: Repairs
    row_errors: list[tuple[str, int, str]] = field(default_factory=list)


@dataclass
class Source:
    """A file on disk or in an archive, or one sheet of a workbook.

    Attributes:
        name: The path, for messages.
        load_bytes: Returns the contents.
        options: The caller's options.
        annotation_file: The file with the labels, in formats that use two files.
        unconfirmed_texts: Texts that the format stores identically whether they have no entities
            or were never annotated. The format's reader adds them.
    """

    name: str
    load_bytes: Callable[[], bytes]
    options: ReadOptions
    annotation_file: Source | None = None
    unconfirmed_texts: set[str] = field(default_factory=set)

    @cached_property
    def data(self) -> bytes:
        return self.load_bytes()

    @cached_property
    def lines(self) -> list[str]:
        text = unify_newlines(decode_bytes(self.data, self.name, self.options.encoding))
        if (fence := _CODE_FENCE.match(text)) and (body := text.rstrip()).endswith("\n```"):
            text = body[fence.end() : -3]
        # Not `splitlines`, which also splits at characters that can be tokens.
        return text.split("\n")

    @cached_property
    def sample(self) -> list[str]:
        """The first non-blank lines, from which the format is detected."""
        lines = (line for line in self.lines if line.strip() and not line.startswith("-DOCSTART-"))
        return list(islice(lines, _SAMPLE_LINE_COUNT))

    def enumerate_lines(self) -> list[tuple[int, str]]:
        """Return the non-blank lines with their numbers."""
        return [(number, line) for number, line in enumerate(self.lines, 1) if line.strip()]

    def record_repair(self, line: int, description: str) -> None:
        """Count one repair at `line`, or in the whole file if `line` is 0."""
        self.options.repairs.add(description, self.name, line)

    def record_row_error(self, line: int, message: str) -> None:
        """Count one skipped row. `read_records` raises `message` if there are too many."""
        self.options.row_errors.append((self.name, line, message))

    @contextmanager
    def catch_row_error(self, line: int) -> Iterator[None]:
        """Pass a `RowError` from the block, which reads the row at `line`, to the error log."""
        try:
            yield
        except RowError as error:
            self.record_row_error(error.line or line, str(error))
        except RecursionError:
            self.record_row_error(line, "this row nests too deeply. Remove it")

    def create_error(self, line: int, message: str) -> UserError:
        """Return the error that rejects the whole file."""
        return UserError(f"{format_location(self.name, line)}: {message}")
