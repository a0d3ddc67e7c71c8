"""Converting labeled data to one `.spacy` file."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy_bert_crf.corpus.discovery import list_input_paths
from spacy_bert_crf.corpus.language import read_with_language
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import format_location, quote_value
from spacy_bert_crf.util.outputs import OutputKind, claim_output

# MessagePack for `"attrs": [ORTH, ENT_IOB, ENT_TYPE]`. spaCy's own tools store more attributes.
_ENTITY_ATTRIBUTES = b"\xa5attrs\x93\x41\x4d\x4e"


def _is_converted_file(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            return _ENTITY_ATTRIBUTES in zlib.decompressobj().decompress(file.read(4096), 64)
        except zlib.error:
            return False


_OUTPUT_KIND = OutputKind("an earlier output of `convert`", _is_converted_file)


def convert_file(
    path: Path,
    output: Path,
    *,
    lang: str | None = None,
    partial: bool = False,
    only_labels: Sequence[str] = (),
    **read_options: Any,
) -> list[Record]:
    """Write the data at `path` to `output` atomically, and return its records.

    Args:
        path: A labeled file, directory or zip archive.
        output: The `.spacy` file to write.
        lang: A language code. None detects it from the text.
        partial: The data annotates only some of its entities.
        only_labels: The data annotates every entity with these labels, and no others.
        read_options: Keyword arguments of `read_records`.
    """
    if output.suffix != ".spacy":
        raise UserError(f"output {output} must be a file whose name ends in .spacy")
    if partial and only_labels:
        raise UserError(
            "--partial says that any label may be unmarked, and --only-labels that some are "
            "fully marked. Pass one of them"
        )
    with claim_output(output, _OUTPUT_KIND, list_input_paths(path)):
        records, lang, repairs = read_with_language(path, lang, **read_options)
        if partial or only_labels:
            records = mark_partial(records, only_labels)

        from spacy_bert_crf.corpus.write import create_blank_pipeline, write_records

        write_records(records, output, create_blank_pipeline(lang), repairs)
    repairs.log_summary()
    return records


def mark_partial(records: list[Record], only_labels: Sequence[str] = ()) -> list[Record]:
    """Return `records` with their unlabeled text unknown for every label but `only_labels`."""
    labels = tuple(sorted(set(only_labels)))
    for record in records if labels else ():
        for entity in record.entities:
            if entity.label not in labels:
                raise UserError(
                    f"{format_location(record.file, record.line)}: found the label "
                    f"{quote_value(entity.label)}, which --only-labels lacks. List every label"
                )
    return [
        replace(r, unknown=((0, len(r.text)),), complete_labels=labels, partial=not labels)
        for r in records
    ]


def format_counts(records: Sequence[Record]) -> str:
    """Return the number of texts and entities in `records`, as text."""
    return f"{len(records):,} texts, {sum(len(r.entities) for r in records):,} entities"
