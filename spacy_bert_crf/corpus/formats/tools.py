"""What the keys of a row imply about the tool that wrote it."""

import re
from typing import Any

from spacy_bert_crf.corpus.conventions import OffsetConvention
from spacy_bert_crf.corpus.fields import normalize_name
from spacy_bert_crf.corpus.formats import label_studio
from spacy_bert_crf.corpus.formats.spans import SpanParser
from spacy_bert_crf.corpus.source import Row, Source

_EXCLUSIVE = OffsetConvention()
_DOCCANO = OffsetConvention("utf-16", is_end_fixed=True)
_INCLUSIVE_TOKENS = OffsetConvention("tokens", is_inclusive=True)

# By the key of a span's start or range. Ends under any other key vary from file to file.
_CONVENTIONS_BY_SPAN_KEY = {
    **dict.fromkeys(["start", "startpos", "startchar", "charstart", "begin"], _EXCLUSIVE),
    "startoffset": _DOCCANO,
    "tokenstart": _INCLUSIVE_TOKENS,  # Prodigy
    "spanposition": _INCLUSIVE_TOKENS,  # MRC-NER
    "spanposlabel": _INCLUSIVE_TOKENS,  # MRC-NER
}
# By a key of the row, for spans that are lists such as [0, 2, "PER"].
_CONVENTIONS_BY_ROW_KEY = {
    **dict.fromkeys(["Comments", "annotation_approver", "cats"], _DOCCANO),
    "tokenized_text": _INCLUSIVE_TOKENS,  # GLiNER
    "sentences": _INCLUSIVE_TOKENS,  # SciERC
}
# Prodigy, Label Studio and `tag`.
_FIXED_END_KEYS = ("answer", "_input_hash", "annotation_id", "ents", "meta")
_ERROR_LOCATION = re.compile(r".+:\d+: ")


def unwrap_row(source: Source, line: int, row: Row) -> Row:
    """Return `row` with its text and spans at the top level, or no fields if it is not gold."""
    match row:
        case {"answer": "reject" | "ignore"}:
            source.record_repair(line, "rejected or ignored rows skipped")
            return {}
        case {"ents": [], "error": str(error)} | {"label": [], "meta": {"error": str(error)}} if (
            _ERROR_LOCATION.match(error)
        ):
            source.record_repair(line, "invalid records of `tag` skipped")
            return {}
        case {"ents": list(ents), "spans": {"sc": list(spans)}} if _includes_spans(spans, ents):
            row = {**row, "ents": spans, "spans": None}  # `Doc.to_json` of nested entities.
        case {"data": dict()} if "text" not in row:
            row = label_studio.unwrap_task(source, line, row)
    label_studio.validate_row(source, row)
    return row


def is_reviewed(row: Row) -> bool:
    """Return whether `row` is annotated. Prodigy and Label Studio omit an empty span list."""
    return row.get("answer") == "accept" or bool(row.get("annotation_id"))


def is_unconfirmed(row: Row, span_key: str | None) -> bool:
    """Return whether `row` is from doccano, which exports unopened texts with no labels."""
    is_doccano = "Comments" in row or "annotation_approver" in row
    if "id" in row and not is_reviewed(row):
        is_doccano |= span_key in ("label", "labels") or "relations" in row or "cats" in row
    return is_doccano and not row.get("cats") and not row.get("annotation_approver")


def get_convention(
    row: Row, span_key: str | None, parser: SpanParser, *, has_text: bool
) -> OffsetConvention:
    """Return the default offset convention of the layout of `row`.

    Args:
        row: The row.
        span_key: The key of its spans.
        parser: The parser that has read them.
        has_text: Whether the row has a text, and not only tokens.
    """
    undefined = OffsetConvention(is_inclusive=None)
    # spaCy's `cats` is an object. doccano's, in a slot-filling project, is a list.
    row_keys = [k for k in _CONVENTIONS_BY_ROW_KEY if k in row and not isinstance(row[k], dict)]
    if parser.convention:
        convention = parser.convention
    elif parser.offset_key:
        convention = _CONVENTIONS_BY_SPAN_KEY.get(normalize_name(parser.offset_key), undefined)
    elif row_keys:
        convention = _CONVENTIONS_BY_ROW_KEY[row_keys[0]]
    elif not has_text:
        convention = undefined
    elif span_key in ("label", "labels") and isinstance(row[span_key], list):
        convention = OffsetConvention("utf-16")
    else:
        convention = _CONVENTIONS_BY_SPAN_KEY.get(normalize_name(span_key), _EXCLUSIVE)
    if convention.is_inclusive is False and any(key in row for key in _FIXED_END_KEYS):
        convention = convention._replace(is_end_fixed=True)
    return convention if has_text else convention._replace(unit="tokens")


def _includes_spans(spans: list[Any], subset: list[Any]) -> bool:
    def get_key(span: Any) -> str:
        return str(isinstance(span, dict) and [span.get(k) for k in ("start", "end", "label")])

    return set(map(get_key, subset)) <= set(map(get_key, spans))
