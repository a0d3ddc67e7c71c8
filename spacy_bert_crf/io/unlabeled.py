"""Loading unlabeled texts into memory."""

import logging
from collections.abc import Mapping
from pathlib import Path

from spacy_bert_crf.io.errors import OptionError
from spacy_bert_crf.io.source import open_source
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import format_location

logger = logging.getLogger(__name__)


def read_texts(
    path: Path,
    *,
    format: str | None = None,
    column: str = "text",
    encoding: str | None = None,
    option_names: Mapping[str, str] | None = None,
) -> list[str]:
    """Return the non-blank texts of any input that `tag` reads, and log the invalid records.

    Args:
        path: A file, a directory, a zip archive or `-`.
        format: `text`, `jsonl`, `csv`, `excel` or `parquet`. None infers it.
        column: The field that has the text.
        encoding: A codec name. None detects it.
        option_names: The calling command's names for `--text-column` and `--encoding`.

    Raises:
        UserError: If the input is unreadable or has no text.
    """
    option_names = option_names or {}
    texts, errors = [], []
    try:
        for row in open_source(path, format=format, column=column, encoding=encoding).read_rows():
            if row.error:
                errors.append(f"{format_location(row.file, row.line)}: {row.error}")
            elif row.text.strip():
                texts.append(row.text)
        if errors and not texts:
            message = f"{path}: found no text. {errors[0]}. Check the format, the encoding and"
            raise OptionError(message, "--text-column")
    except OptionError as error:
        raise OptionError(error.message, option_names.get(error.option, error.option)) from None
    if not texts:
        raise UserError(f"{path}: found no text. Pass a file with one text on each line")
    if errors:
        logger.warning("skipped %d invalid records, such as %s", len(errors), errors[0])
    return texts
