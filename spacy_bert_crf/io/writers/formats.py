"""The table of output formats."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from spacy_bert_crf.io.rows import TaggedRow
from spacy_bert_crf.io.writers import parquet, records, tokens, view
from spacy_bert_crf.util.errors import UserError


class OutputFormat(NamedTuple):
    """How one format is written.

    Attributes:
        write: Writes tagged rows to a binary file.
        suffixes: Its file name suffixes. The first is used for shards.
        needs_tokens: Whether `write` reads `Result.tokens`.
        needs_file: Whether it cannot be written to standard output.
    """

    write: Callable[[Iterable[TaggedRow], BinaryIO], None]
    suffixes: tuple[str, ...]
    needs_tokens: bool = False
    needs_file: bool = False


FORMATS = {
    "jsonl": OutputFormat(records.write_jsonl, (".jsonl", ".ndjson")),
    "parquet": OutputFormat(parquet.write_parquet, (".parquet",), needs_file=True),
    "spacy": OutputFormat(tokens.write_docbin, (".spacy",), needs_tokens=True, needs_file=True),
    "bio": OutputFormat(tokens.write_bio, (".bio", ".conll", ".iob"), needs_tokens=True),
    "doccano": OutputFormat(records.write_doccano, (".jsonl",)),
    "label-studio": OutputFormat(records.write_label_studio, (".json",)),
    "view": OutputFormat(view.write_view, (".txt",)),
    # The rows are redacted before they reach the writer.
    "redacted": OutputFormat(records.write_jsonl, (".jsonl",)),
}
_INFERRED_FORMATS = ("jsonl", "parquet", "spacy", "bio")


def select_format(name: str | None, output: Path | None, *, is_terminal: bool) -> str:
    """Return the name of a format in `FORMATS`.

    Args:
        name: The requested format. None infers it from `output`.
        output: The output path, or None for standard output.
        is_terminal: Whether standard output is a terminal.
    """
    if name is None and output and (suffix := output.suffix.lower()):
        name = next((name for name in _INFERRED_FORMATS if suffix in FORMATS[name].suffixes), None)
        if not name:
            raise UserError(
                f"{output}: cannot infer the format from the suffix {suffix!r}. Use .jsonl, "
                f".parquet, .spacy or .bio, or pass --format: {', '.join(FORMATS)}"
            )
    name = name or ("view" if is_terminal and not output else "jsonl")
    if name not in FORMATS:
        raise UserError(f"unknown output format {name!r}: use one of {', '.join(FORMATS)}")
    if FORMATS[name].needs_file and not output:
        raise UserError(f"--format {name} needs a file: pass --output")
    return name
