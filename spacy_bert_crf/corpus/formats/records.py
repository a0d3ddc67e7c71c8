"""Rows of named fields, from JSON or a table: a text or tokens, with spans or tags."""

import re
from itertools import chain
from typing import Any

from spacy_bert_crf.corpus.conventions import AnnotatedText
from spacy_bert_crf.corpus.formats import label_studio, tools
from spacy_bert_crf.corpus.formats.spans import SpanParser
from spacy_bert_crf.corpus.formats.tagged_rows import is_list_of, read_tagged_row
from spacy_bert_crf.corpus.offsets import build_span_records
from spacy_bert_crf.corpus.source import Row, RowError, Source
from spacy_bert_crf.corpus.spacing import align_tokens, join_tokens, locate_tokens
from spacy_bert_crf.corpus.tagged import TaggedSentence, build_tagged_records
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.messages import quote_value

_CLASSIFICATION_PROMPT = re.compile(r"\[[^\[]*\]$")
_RELATION_PROMPT = re.compile(r"(.+)的.+|.+? of (.+)")


def read_rows(source: Source, rows: list[tuple[int, Row]]) -> list[Record]:
    """Return the records of `rows`, each of which comes with its line number."""
    sentences, unlabeled = [], []
    texts: dict[object, AnnotatedText] = {}
    for line, row in label_studio.select_newest_rows(source, rows):
        with source.catch_row_error(line):
            if not (row := tools.unwrap_row(source, line, row)):
                continue
            match _read_row(source, line, row):
                case TaggedSentence() as sentence:
                    sentences.append(sentence)
                case AnnotatedText() as text, False:
                    texts[len(texts)] = text
                case AnnotatedText() as text, True:
                    _merge_text(texts, text)
                case None:
                    unlabeled.append((line, row))
                    source.record_repair(line, "rows with no field of labels skipped")
    if not sentences and not any(text.spans or text.mentions for text in texts.values()):
        # An empty field with a known name must not hide spans under an unknown one.
        unread = [r for r in rows if _has_unread_spans(source, r[1])] if texts else unlabeled
        if unread:
            raise source.create_error(
                unread[0][0],
                f"found no labels among the fields {quote_value(list(unread[0][1]), 120)}. Pass "
                "their names, as in --fields text=NAME,spans=NAME or tokens=NAME,tags=NAME",
            )
    records = build_tagged_records(source, sentences)
    records += build_span_records(source, list(texts.values()))
    return sorted(records, key=lambda record: record.line)


def _merge_text(texts: dict[object, AnnotatedText], row: AnnotatedText) -> None:
    """Collect the rows of a layout that repeats a text for each entity or label."""
    merged = texts.setdefault(row.text, row._replace(spans=[], mentions=[]))
    merged.spans.extend(row.spans)
    merged.mentions.extend(row.mentions)  # type: ignore[attr-defined]
    if row.spans:
        texts[row.text] = merged._replace(convention=row.convention)


def _read_row(
    source: Source, line: int, row: Row
) -> TaggedSentence | tuple[AnnotatedText, bool] | None:
    """The flag is true if other rows may have more spans for the same text."""
    fields = source.options.fields
    row = _flatten_sentences(row)
    text_key, text = fields.find_item(row, "text", lambda value: isinstance(value, str))
    tokens = fields.find_item(row, "tokens", lambda value: is_list_of(value, str))[1]
    keys = [key for key in fields.find_keys(row, "spans") if isinstance(row[key], list | dict)]
    keys += [key for key in label_studio.find_span_keys(row) if key not in keys]
    filled_keys = [key for key in keys if key == "ents" or _contains_spans(row[key])]
    if not filled_keys and (sentence := read_tagged_row(source, line, row, text, tokens)):
        return sentence
    is_span_row = not keys and _is_span_row(source, row, text_key)
    if not (is_span_row or filled_keys or tools.is_reviewed(row) or any(not row[k] for k in keys)):
        return None
    if is_span_row and text_key:
        # A row may have both `sentence` and `text`, the mention.
        text_keys = [key for key in fields.find_keys(row, "text") if isinstance(row[key], str)]
        text = row[text_key := max(text_keys, key=lambda key: len(row[key]) * (key != "query"))]
    if text is None and tokens is None:
        raise RowError(
            f"this row has no text among the fields {quote_value(list(row), 120)}. Add a string "
            "named `text`, or pass --fields text=NAME"
        )
    ranges = None
    if tokens is not None:
        tokens = [token or " " for token in tokens]
        lang = source.options.lang
        if joined := join_tokens(tokens, lang) if text is None else locate_tokens(tokens, text):
            text = joined.text
            ranges = [(start, start + len(token)) for start, token in zip(joined.starts, tokens)]
        elif not (ranges := align_tokens(tokens, text)) and "unit" not in source.options.offsets:
            raise RowError(
                "the tokens do not match the text, and the offsets could count either. Correct "
                "them, or pass --offsets characters"
            )
    parser = SpanParser(source, line, text, has_tokens=ranges is not None)
    prompt = row.get("prompt") if "result_list" in row else None
    if is_span_row:
        parser.add_span({key: value for key, value in row.items() if key != text_key})
    elif isinstance(prompt, str) and not _is_entity_prompt(prompt, text):
        source.record_repair(line, "relation and classification prompts skipped")
    elif filled_keys:
        if len(filled_keys) > 1 and any(isinstance(row[key], list) for key in filled_keys[1:]):
            source.record_repair(line, f"rows with several span fields, read by `{filled_keys[0]}`")
        parser.add_collection(row[filled_keys[0]], prompt)
    span_key = filled_keys[0] if filled_keys else next(iter(keys), None)
    convention = tools.get_convention(row, span_key, parser, has_text=text_key is not None)
    if (is_span_row and not fields.find_item(row, "label")[1]) or tools.is_unconfirmed(
        row, span_key
    ):
        source.unconfirmed_texts.add(text)
    # In Prodigy's binary view, an answer is about the spans shown and nothing else.
    partial = row.get("_view_id") == "ner"
    annotated = AnnotatedText(
        line, text, parser.spans, convention, ranges, parser.mentions, partial
    )
    return annotated, is_span_row or prompt is not None


def _flatten_sentences(row: Row) -> Row:
    """SciERC lists tokens and spans by sentence, with offsets that count through the document."""
    if not (is_list_of(row.get("sentences"), list) and is_list_of(row.get("ner"), list)):
        return row
    return {**row, "tokens": list(chain(*row["sentences"])), "ner": list(chain(*row["ner"]))}


def _is_span_row(source: Source, row: Row, text_key: str | None) -> bool:
    """Whether the row is itself a span, as in a table that has one row for each entity."""
    fields = source.options.fields
    keys = [key for key in row if key != text_key]
    has_offsets = fields.find_keys(keys, "start") and fields.find_keys(keys, "end")
    label_keys = fields.find_keys(keys, "label")
    has_mention = set(fields.find_keys(keys, "mention")) - set(label_keys[:1])
    return bool(label_keys and (has_offsets or has_mention or "span_position" in row))


def _has_unread_spans(source: Source, row: Row) -> bool:
    fields = source.options.fields
    for key in row.keys() - {*fields.find_keys(row, "spans"), "input_ents"}:
        match row[key]:
            case [[int(), int(), str()], *_]:
                return True
            case [dict(span), *_] if all(fields.find_keys(span, r) for r in ("start", "label")):
                return True
    return False


def _is_entity_prompt(prompt: str, text: str) -> bool:
    """UIE's prompt for a relation contains its subject: `张三的出生地`."""
    relation = _RELATION_PROMPT.fullmatch(prompt[:200])
    is_relation = relation and (relation[1] or relation[2]) in text
    return not (is_relation or _CLASSIFICATION_PROMPT.search(prompt))


def _contains_spans(value: list[Any] | dict[str, Any]) -> bool:
    return bool(value) and not is_list_of(value, str, int)
