"""Reading labeled data in any supported format."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy_bert_crf.corpus.conventions import parse_offsets_option
from spacy_bert_crf.corpus.discovery import iterate_sources
from spacy_bert_crf.corpus.fields import FieldMap
from spacy_bert_crf.corpus.formats.detection import FORMATS, detect_format
from spacy_bert_crf.corpus.repairs import Repairs
from spacy_bert_crf.corpus.source import ReadOptions
from spacy_bert_crf.corpus.unfinished import find_unannotated, remove_blank_copies
from spacy_bert_crf.schemes.entity import sort_entities
from spacy_bert_crf.schemes.parse import find_label_variants
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import format_location, quote_value

__all__ = ["read_gold", "read_records"]

# Invalid rows are skipped if the corpus has this many rows, and at most this fraction is invalid.
_MIN_ROW_COUNT, _MAX_INVALID_FRACTION = 50, 0.05
_READ_OPTION = re.compile("--(fields|offsets|tag-names|keep-empty|encoding)")


def read_records(
    path: str | Path,
    *,
    lang: str = "zh",
    format: str | None = None,
    encoding: str | None = None,
    tag_names: Sequence[str] = (),
    fields: Mapping[str, str] | None = None,
    offsets: str | None = None,
    keep_empty: bool = False,
    repairs: Repairs | None = None,
) -> list[Record]:
    """Return the labeled texts in a file, directory or zip archive.

    Args:
        path: The data.
        lang: A language code. It decides only how tokens are joined, where the script does not.
        format: A name in `FORMATS`. None detects the format of each file.
        encoding: A codec name. None detects it.
        tag_names: The names of integer tags, in order.
        fields: The key, column name or column number of each role, such as `{"text": "body"}`.
        offsets: The offset convention, such as "inclusive" or "tokens,exclusive". Whatever it
            does not set is inferred.
        keep_empty: Keep an improbably long run of texts with no entities in a tool's export.
        repairs: Receives what was repaired or skipped. If None, that is logged.

    Raises:
        UserError: If the data is ambiguous, has too many invalid rows, or has no texts.
    """
    if format == "json-characters":
        format, offsets = "json", f"characters,{offsets or ''}"
    if format and format not in FORMATS:
        raise UserError(f"unknown format {quote_value(format)}: use one of {', '.join(FORMATS)}")
    options = ReadOptions(
        lang=lang,
        encoding=encoding,
        tag_names=tag_names,
        fields=FieldMap(fields or {}),
        offsets=parse_offsets_option(offsets or ""),
        repairs=repairs or Repairs(),
    )
    try:
        records = _read_sources(Path(path), format, options, keep_empty)
    except UserError as error:
        if not (option := _READ_OPTION.search(str(error))):
            raise
        raise UserError(
            f"{error}\nFor the workflow, or a command that lacks {option[0]}, first run "
            f"`spacy-bert-crf convert INPUT OUTPUT.spacy` with {option[0]}, and pass OUTPUT.spacy"
        ) from None
    if repairs is None:
        options.repairs.log_summary()
    return records


def read_gold(path: Path, **options: Any) -> list[Record]:
    """Call `read_records`, and reject data with no entity, on which any pipeline scores 0."""
    records = read_records(path, **options)
    if not any(record.entities for record in records):
        raise UserError(f"{path}: no entity is marked in this data: give a labelled file")
    return records


def _read_sources(
    path: Path, format: str | None, options: ReadOptions, keep_empty: bool
) -> list[Record]:
    records, formats = [], set()
    exports: dict[object, list[Record]] = defaultdict(list)
    unconfirmed_texts: set[str] = set()
    for source in iterate_sources(path, options):
        if not (name := format or detect_format(source)):
            source.record_repair(0, "empty files skipped")
            continue
        formats.add(name)
        export = exports[Path(source.name).parent if source.annotation_file else source.name]
        for record in FORMATS[name].read_source(source):
            if record.text.strip():
                records.append(record)
                export.append(record)
            else:
                source.record_repair(record.line, "empty texts skipped")
        unconfirmed_texts |= source.unconfirmed_texts
    _report_row_errors(options, len(records))
    if formats != {"spacy"} and not keep_empty:
        runs = [find_unannotated(e, unconfirmed_texts, options.repairs) for e in exports.values()]
        unannotated = {id(record) for run in runs for record in run}
        records = [record for record in records if id(record) not in unannotated]
    if not records:
        skipped = "".join(f", {key}: {count:,}" for key, count in options.repairs.counts.items())
        raise UserError(f"{path}: found no labelled text{skipped}. Check that it is the right file")
    records = list(remove_blank_copies(records, options.repairs))
    return records if formats == {"spacy"} else _unify_labels(records, options.repairs)


def _report_row_errors(options: ReadOptions, valid_count: int) -> None:
    if not (errors := options.row_errors):
        return
    file, line, message = min(error for error in errors if error[0] == errors[0][0])
    row_count = valid_count + len(errors)
    if row_count < _MIN_ROW_COUNT or len(errors) > _MAX_INVALID_FRACTION * row_count:
        total = f" ({len(errors):,} of {row_count:,} rows are invalid)" if len(errors) > 1 else ""
        raise UserError(f"{format_location(file, line)}: {message}{total}")
    for error in sorted(errors):
        options.repairs.add(f"invalid rows skipped, such as line {line}: {message}", *error[:2])


def _unify_labels(records: list[Record], repairs: Repairs) -> list[Record]:
    variants = find_label_variants(Counter(e.label for r in records for e in r.entities))
    for index, record in enumerate(records if variants else ()):
        for label in variants.keys() & {entity.label for entity in record.entities}:
            repairs.add(f"label {label} read as {variants[label]}", record.file, record.line)
        entities = (e._replace(label=variants.get(e.label, e.label)) for e in record.entities)
        records[index] = replace(record, entities=tuple(sort_entities(entities)))
    return records
