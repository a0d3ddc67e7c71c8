"""A job's progress bar, its log of invalid records, and its totals."""

import logging
import sys
from collections.abc import Generator, Iterable
from dataclasses import dataclass

from tqdm import tqdm

from spacy_bert_crf.io.rows import Batch, TaggedRow
from spacy_bert_crf.io.text import replace_surrogates
from spacy_bert_crf.io.writers.records import rename_reserved_fields
from spacy_bert_crf.util.messages import escape_control_characters

logger = logging.getLogger(__name__)


@dataclass
class Summary:
    """The totals of a job.

    Attributes:
        records: The records written.
        entities: The entities written, nested ones included.
        bad: The records written with an error.
        resumed: The records that an earlier run tagged.
    """

    records: int = 0
    entities: int = 0
    bad: int = 0
    resumed: int = 0

    def __str__(self) -> str:
        resumed = f" ({self.resumed:,} from the earlier run)" if self.resumed else ""
        return (
            f"{self.records:,} records{resumed}, {self.entities:,} entities, {self.bad:,} invalid"
        )


def track_progress(
    batches: Iterable[Batch], summary: Summary, *, row_count: int | None, is_quiet: bool
) -> Generator[TaggedRow]:
    """Yield each row with its result, whose error is prefixed with its location and logged.

    Args:
        batches: The tagged batches.
        summary: Receives the totals.
        row_count: The expected number of rows, if known.
        is_quiet: Whether to hide the progress bar. It is shown only on a terminal.
    """
    with tqdm(total=row_count, unit=" records", disable=is_quiet or None) as progress_bar:
        for rows, results in batches:
            for row, result in zip(rows, results, strict=True):
                if error := row.error or result.error:
                    error = replace_surrogates(f"{row.file}:{row.line}: {error}")
                    result = result._replace(error=error)
                    with tqdm.external_write_mode(file=sys.stderr):
                        logger.warning("%s", escape_control_characters(error))
                    summary.bad += 1
                summary.entities += len(result.ents)
                yield row, result
            summary.records += len(rows)
            progress_bar.update(len(rows))


def add_locations(rows: Iterable[TaggedRow]) -> Generator[TaggedRow]:
    """Yield `rows` with the fields `file` and `line` added."""
    for row, result in rows:
        location = {"file": replace_surrogates(row.file), "line": row.line}
        row.fields = rename_reserved_fields(row.fields, tuple(location)) | location
        yield row, result
