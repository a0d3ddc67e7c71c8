"""Unlabeled input: the files at a path, read as rows."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from spacy_bert_crf.io import readers
from spacy_bert_crf.io.errors import OptionError
from spacy_bert_crf.io.listing import STDIN, InputFile, list_input_files
from spacy_bert_crf.io.rows import Row
from spacy_bert_crf.io.table import WORKBOOK_SUFFIXES, Table, read_delimited, read_workbook
from spacy_bert_crf.io.text import read_lines, validate_encoding
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import escape_control_characters, quote_value

logger = logging.getLogger(__name__)

_SUFFIX_FORMATS = {
    **dict.fromkeys([".txt", ".text"], "text"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    **dict.fromkeys(WORKBOOK_SUFFIXES, "excel"),
    ".parquet": "parquet",
}


@dataclass(frozen=True)
class Source:
    """Unlabeled input, made by `open_source`. Unless it is a stream, it can be read repeatedly.

    Attributes:
        path: The path that the user gave.
        files: The files to read, by their name in messages and records.
        format: The format of all files, or None to infer each file's.
        column: The field that has the text.
        encoding: A codec name, or None to detect each file's.
        is_confidential: Whether messages must not quote the contents.
    """

    path: Path
    files: dict[str, InputFile]
    format: str | None
    column: str
    encoding: str | None
    is_confidential: bool = False

    @property
    def is_stream(self) -> bool:
        """Whether the input is standard input or a pipe."""
        return any(f.path == STDIN or not f.disk_path.is_file() for f in self.files.values())

    @property
    def is_collection(self) -> bool:
        """Whether the input is a directory or an archive."""
        return any(file.path != self.path for file in self.files.values())

    def read_rows(self) -> Iterator[Row]:
        """Yield the rows of all files. An invalid row has an `error`."""
        for name, file in self.files.items():
            yield from self._read_file(file, name)

    def count_rows(self) -> int:
        """Read all rows and return their number. Raise `UserError` if all are invalid."""
        row_count, first, has_text = 0, None, False
        for row in self.read_rows():
            row_count, first = row_count + 1, first or row
            has_text = has_text or bool(row.text) or not row.error
        if first and not has_text:
            raise OptionError(
                f"{first.file}:{first.line}: {first.error}, and no other record has a text. "
                f"Its fields are {quote_value(list(first.fields), 200)}. JSONL has one object on "
                "each line, and is not a JSON array. Check the input format and",
                "--text-column",
            )
        return row_count

    def _read_file(self, file: InputFile, name: str) -> Iterator[Row]:
        format = self.format or _SUFFIX_FORMATS.get(file.path.suffix.lower())
        if format == "excel":
            tables = read_workbook(file.read_bytes(), name, self._is_header)
            yield from self._read_tables(tables)
            return
        with file.open() as stream:
            if format == "parquet":
                yield from readers.read_parquet_rows(stream, name, self.column)
                return
            lines = read_lines(stream, name, self.encoding)
            if (first_line := next(lines, None)) is None:
                return
            if not self.format and (not format or format == "text" and self.column != "text"):
                is_json = first_line.lstrip().startswith('{"')
                format = "jsonl" if is_json else "text" if self.column == "text" else "csv"
            lines = chain([first_line], lines)
            if format == "text":
                yield from readers.read_text_rows(lines, name)
            elif format == "jsonl":
                yield from readers.read_jsonl_rows(lines, name, self.column)
            else:
                yield from self._read_tables([read_delimited(lines, name, self._is_header)])

    def _is_header(self, cells: list[str]) -> bool:
        return self.column.casefold() in map(str.casefold, cells)

    def _read_tables(self, tables: Iterable[Table]) -> Iterator[Row]:
        skipped_names, has_header = [], False
        for table in tables:
            if table.header:
                has_header = True
                yield from readers.read_table_rows(table, self.column)
            elif first_row := next((row for row in table.rows if not row.is_empty), None):
                skipped_names.append(table.name)
                first_cells = (
                    "not shown" if self.is_confidential else quote_value(first_row.cells, 200)
                )
        if skipped_names and not has_header:
            raise OptionError(
                f"{skipped_names[-1]}: no column is named {self.column!r}; the first row is "
                f"{first_cells}. Pass the name of the column as",
                "--text-column",
            )
        for name in map(escape_control_characters, skipped_names):
            logger.warning("%s: skipped, since no column is named %r", name, self.column)


def open_source(
    path: Path, *, format: str | None = None, column: str = "text", encoding: str | None = None
) -> Source:
    """List the files at `path`, and log those whose format is unknown. See `Source`."""
    formats = sorted(set(_SUFFIX_FORMATS.values()))
    if format not in (None, *formats):
        raise UserError(f"unknown input format {format!r}: use one of {', '.join(formats)}")
    validate_encoding(encoding)
    if path == STDIN and format == "parquet":
        raise UserError("Parquet cannot be read from standard input: pass the file's path")
    files, skipped_names = {}, []
    for file in list_input_files(path, expand_archives=False):
        name, suffix = file.path.relative_to(path).as_posix(), file.path.suffix.lower()
        if file.path == path:
            files["<stdin>" if path == STDIN else str(path)] = file
        elif suffix in _SUFFIX_FORMATS or (format and not suffix and name[0] != "_"):
            files[name] = file
        else:
            skipped_names.append(escape_control_characters(name))
    if not files:
        raise UserError(f"{path}: contains no file that ends in {', '.join(_SUFFIX_FORMATS)}")
    if skipped_names:
        logger.warning(
            "skipped %d files of unknown format, such as %s", len(skipped_names), skipped_names[0]
        )
    return Source(path, files, format, column, encoding)
