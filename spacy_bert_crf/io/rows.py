"""The rows of unlabeled input, their results, and deterministic batching."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spacy_bert_crf.io.text import replace_surrogates

# A batch ends at this many characters, so that long documents do not multiply memory use.
MAX_BATCH_CHARACTERS = 50_000

# Start and end character offsets, label and confidence.
type ScoredEntity = tuple[int, int, str, float | None]


@dataclass(slots=True)
class Row:
    """One input record.

    Attributes:
        file: The name of its file.
        line: The number of its first line, or of its row in a spreadsheet or Parquet file.
        text: The text to tag.
        fields: Its other fields.
        error: Why it cannot be tagged, or None.
        schema: The Arrow schema of a Parquet file, or None.
    """

    file: str
    line: int
    text: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    schema: Any = None


class Result(NamedTuple):
    """The annotation of one text, as JSON-serializable values.

    Attributes:
        ents: All entities, outer before inner.
        tokens: The start and end offsets of each token, if the output format has tokens.
        error: Why the pipeline could not tag the text, or None.
    """

    ents: list[ScoredEntity]
    tokens: list[tuple[int, int]]
    error: str | None = None


type TaggedRow = tuple[Row, Result]
type Batch = tuple[list[Row], list[Result]]


def create_unparsed_row(file: str, line: int, raw: str, error: str) -> Row:
    """Return an invalid row whose only field is its source text, `raw`."""
    return Row(file, line, fields={"raw": replace_surrogates(raw)}, error=error)


def create_row(file: str, line: int, fields: dict[str, Any], column: str) -> Row:
    """Return the row whose text is `fields[column]`, or an invalid row if that is no string."""
    text = fields.get(column)
    if not isinstance(text, str):
        problem = "is not a string" if column in fields else "is missing"
        return Row(file, line, fields=fields, error=f"the field {column!r} {problem}")
    if column == "text":
        del fields[column]
    return Row(file, line, text, fields)


def batch_rows(rows: Iterable[Row], batch_size: int) -> Iterator[list[Row]]:
    """Yield batches that depend on the input alone: int8 results can vary with the batch."""
    batch: list[Row] = []
    character_count = 0
    for row in rows:
        batch.append(row)
        character_count += len(row.text)
        if len(batch) >= batch_size or character_count >= MAX_BATCH_CHARACTERS:
            yield batch
            batch, character_count = [], 0
    if batch:
        yield batch


def get_texts(batch: list[Row]) -> list[str]:
    """Return the text of each row. That of an invalid row is empty, and is not tagged."""
    return ["" if row.error else row.text for row in batch]
