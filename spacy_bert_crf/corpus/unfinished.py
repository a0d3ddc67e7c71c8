"""Detecting texts that an annotation tool exported although nobody annotated them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from spacy_bert_crf.corpus.repairs import Repairs
from spacy_bert_crf.schemes.record import Record

_MAX_RUN_PROBABILITY = 0.01
_MIN_OUTER_RUN_LENGTH = 3
# Texts with no entities cluster: MSRA has 68 in a row. So a run between two annotated texts must
# also be a large part of its export.
_MIN_INNER_RUN_LENGTH, _MIN_INNER_RUN_FRACTION = 20, 0.2
_SKIPPED_DESCRIPTION = "texts that appear never annotated skipped; --keep-empty keeps them"
_KEPT_DESCRIPTION = "final texts read as having no entities; remove any never annotated"


def find_unannotated(
    records: list[Record], unconfirmed_texts: set[str], repairs: Repairs
) -> list[Record]:
    """Return the unconfirmed records in improbably long runs of records with no entities.

    Args:
        records: One export, in the order in which the tool shows it.
        unconfirmed_texts: As `Source.unconfirmed_texts`.
        repairs: Receives the returned records, and a final run that is suspect but is kept.
    """
    groups = [(empty, list(run)) for empty, run in groupby(records, lambda r: not r.entities)]
    runs = {index: run for index, (is_empty, run) in enumerate(groups) if is_empty}
    outer_indices = {0, len(groups) - 1}
    annotated_count = len(records) - sum(map(len, runs.values()))
    inner_count = sum(len(run) for index, run in runs.items() if index not in outer_indices)
    min_inner_length = max(_MIN_INNER_RUN_LENGTH, _MIN_INNER_RUN_FRACTION * len(records))
    unannotated = []
    for index, run in runs.items():
        is_outer, is_final = index in outer_indices, index == len(groups) - 1
        min_length = _MIN_OUTER_RUN_LENGTH if is_outer else min_inner_length
        # Laplace's estimate, from the other records, of the probability of having no entities.
        empty_count = inner_count if is_outer else inner_count - len(run)
        probability = (empty_count + 1) / (empty_count + annotated_count + 2)
        is_improbable = len(run) >= min_length and probability ** len(run) < _MAX_RUN_PROBABILITY
        for record in run if is_improbable or is_final else ():
            is_unconfirmed = record.text in unconfirmed_texts
            if is_improbable and is_unconfirmed:
                unannotated.append(record)
                repairs.add(_SKIPPED_DESCRIPTION, record.file, record.line)
            elif is_final and (is_unconfirmed or (is_improbable and annotated_count)):
                repairs.add(_KEPT_DESCRIPTION, record.file, record.line)
    return unannotated


def remove_blank_copies(records: list[Record], repairs: Repairs) -> Iterator[Record]:
    """Skip empty copies of texts that another file labels: doccano exports a file per member."""
    labeled_files = defaultdict(set)
    for record in records:
        if record.entities and _is_member_export(record):
            labeled_files[record.text].add(record.file)
    for record in records:
        files = labeled_files.get(record.text)
        if files and record.file not in files and not record.entities and _is_member_export(record):
            repairs.add("blank copies of another file's texts skipped", record.file, record.line)
        else:
            yield record


def _is_member_export(record: Record) -> bool:
    return record.file.lower().endswith(".jsonl") and not record.unknown
