"""Label Studio's exports: JSON, with a task per row, and JSON-MIN or CSV, with an annotation."""

import re
from typing import Any

from spacy_bert_crf.corpus.annotations import UPLOAD_PATH, validate_text
from spacy_bert_crf.corpus.source import Row, RowError, Source
from spacy_bert_crf.util.messages import quote_value

_MULTIPLE_ANNOTATIONS = "tasks annotated more than once, read by the ground truth or newest"
_DOCUMENT_REFERENCE = re.compile(rf"{UPLOAD_PATH.pattern}|https?://[!-~]+")


def select_newest_rows(source: Source, rows: list[tuple[int, Row]]) -> list[tuple[int, Row]]:
    """Return `rows` with only the newest annotation of each task."""
    tasks: dict[object, list[tuple[int, Row]]] = {}
    for index, (line, row) in enumerate(rows):
        key: object = index
        if row.get("annotation_id") and isinstance(row.get("id"), int | str):
            # With the text, since exports of two servers may have been concatenated.
            key = (row["id"], str(source.options.fields.find_item(row, "text")[1]))
        tasks.setdefault(key, []).append((line, row))
    for copies in tasks.values():
        if len(copies) > 1:
            source.record_repair(copies[0][0], _MULTIPLE_ANNOTATIONS)
    return [max(copies, key=lambda copy: _get_timestamp(copy[1])) for copies in tasks.values()]


def find_span_keys(row: Row) -> list[str]:
    """Return the keys of span lists in a JSON-MIN row, which are named after their controls."""

    def is_span_list(value: Any) -> bool:
        return isinstance(value, list) and any(isinstance(s, dict) and "start" in s for s in value)

    return [key for key in row if is_span_list(row[key])] if "annotation_id" in row else []


def validate_row(source: Source, row: Row) -> None:
    """Raise `RowError` if a row from Label Studio has a document's URL as its text."""
    if "annotation_id" in row:
        validate_text(str(source.options.fields.find_item(row, "text")[1]), _DOCUMENT_REFERENCE)


def unwrap_task(source: Source, line: int, task: Row) -> Row:
    """Return `task` as a JSON-MIN row, or no fields if it has only predictions or drafts."""
    annotations = _validate_objects(task.get("annotations", task.get("completions")))
    finished = [a for a in annotations if not (a.get("was_cancelled") or a.get("skipped"))]
    if not finished:
        source.record_repair(line, "tasks with no finished annotation skipped")
        return {}
    if len(finished) > 1:
        source.record_repair(line, _MULTIPLE_ANNOTATIONS)
    finished.sort(key=_get_timestamp)
    annotation = next((a for a in finished if a.get("ground_truth")), finished[-1])
    results = _validate_objects(annotation.get("result"))
    regions = [result for result in results if result.get("type", "labels") == "labels"]
    for _ in range(len(results) - len(regions)):
        source.record_repair(line, "annotations that are not entities skipped")
    text_key = source.options.fields.overrides.get("text", "text")
    text = _find_text(task["data"], regions, text_key)
    return {text_key: text, "ents": [region.get("value") for region in regions], "annotation_id": 1}


def _get_timestamp(annotation: Row) -> str:
    """An ISO time in UTC, which sorts as text."""
    return str(annotation.get("created_at") or "")


def _find_text(data: Row, regions: list[Row], text_key: str) -> str:
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    targets = {str(region.get("to_name")) for region in regions}
    keys = [key for key in (*targets, text_key) if key in data][:1] or list(texts)
    if len(keys) != 1 or len(targets) > 1 or keys[0] not in texts:
        raise RowError(
            f"cannot tell which of the task's fields {quote_value(list(data), 80)} was labelled. "
            "Label one field, and pass its name as --fields text=NAME"
        )
    return texts[keys[0]]


def _validate_objects(value: Any) -> list[Row]:
    if value and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise RowError(f"found {quote_value(value)} instead of annotations. Export as JSON again")
    return value or []
