"""The formats that have tokens: BIO columns and spaCy's DocBin."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable
from typing import BinaryIO

from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from spacy_bert_crf.io.docbin import EntityDocBin
from spacy_bert_crf.io.rows import Result, TaggedRow
from spacy_bert_crf.io.writers.records import get_extra_fields, to_json
from spacy_bert_crf.schemes.documents import set_nested_spans
from spacy_bert_crf.schemes.entity import Entity, select_outermost, split_by_depth
from spacy_bert_crf.schemes.extensions import set_confidence
from spacy_bert_crf.schemes.scheme import encode_tags
from spacy_bert_crf.util.messages import escape_control_characters

# The key in `Doc.user_data` of the record's other fields, and of its error if it has one.
FIELDS_KEY = "fields"
TEXT_COMMENT, RECORD_COMMENT = "# text = ", "# record = "

_CONTROL_WHITESPACE = re.compile(r"[^\S \u3000\xa0]")


def write_bio(rows: Iterable[TaggedRow], file: BinaryIO) -> None:
    """Write a token and its tag on each line. Nested tags are joined, as in `B-ORG|B-LOC`.

    A comment gives the text where the tokens omit its whitespace. The first sentence always has
    the comment, which distinguishes this output from a user's labeled file.
    """
    escape = escape_control_characters if file.isatty() else str
    is_first = True
    for row, result in rows:
        tokens = [(start, end) for start, end in result.tokens if row.text[start:end].strip()]
        entities = [e for e in _align_entities(result, tokens) if e.start < e.end]
        levels = [encode_tags(level, len(tokens)) for level in split_by_depth(entities) or [[]]]
        lines = [
            f"{escape(row.text[start:end])}\t{_join_tags(tags)}"
            for (start, end), tags in zip(tokens, zip(*levels))
        ]
        if result.error:
            lines = [RECORD_COMMENT + to_json({"text": row.text, **get_extra_fields(row, result)})]
        elif tokens and (is_first or len(tokens) < len(row.text)):
            lines.insert(0, TEXT_COMMENT + escape(_CONTROL_WHITESPACE.sub(" ", row.text)))
        is_first = is_first and not lines
        file.write("".join(f"{line}\n" for line in [*lines, ""]).encode())


def write_docbin(rows: Iterable[TaggedRow], file: BinaryIO) -> None:
    """Write a `.spacy` file, which is built in memory."""
    vocab, docs = Vocab(), EntityDocBin()
    for row, result in rows:
        doc = _create_doc(vocab, row.text, result.tokens)
        if not result.error:
            _set_entities(doc, result)
        fields = to_json(get_extra_fields(row, result))
        doc.user_data[FIELDS_KEY] = json.loads(fields, parse_int=_parse_integer)
        docs.add(doc)
    file.write(docs.to_bytes())


def _join_tags(tags: tuple[str, ...]) -> str:
    while len(tags) > 1 and tags[-1] == "O":
        tags = tags[:-1]
    return "|".join(tags)


def _create_doc(vocab: Vocab, text: str, tokens: list[tuple[int, int]]) -> Doc:
    """A text that was not tagged becomes one token."""
    tokens = tokens or ([(0, len(text))] if text else [])
    next_starts = [start for start, _ in tokens[1:]] + [len(text)]
    spaces = [end < start for (_, end), start in zip(tokens, next_starts)]
    return Doc(vocab, words=[text[start:end] for start, end in tokens], spaces=spaces)


def _set_entities(doc: Doc, result: Result) -> None:
    entities = _align_entities(result, result.tokens)
    spans = {entity: Span(doc, *entity) for entity in entities}
    outermost = select_outermost(entities)
    doc.set_ents([spans[entity] for entity in outermost])
    if len(outermost) < len(entities):
        set_nested_spans(doc, spans.values())
    for entity, (*_, confidence) in zip(entities, result.ents, strict=True):
        set_confidence(spans[entity], confidence)


def _align_entities(result: Result, tokens: list[tuple[int, int]]) -> list[Entity]:
    """Convert character offsets to indices of `tokens`."""
    starts = [start for start, _ in tokens]
    return [
        Entity(bisect_left(starts, start), bisect_left(starts, end), label)
        for start, end, label, _ in result.ents
    ]


def _parse_integer(digits: str) -> int | str:
    """MessagePack has no integer of more than 64 bits."""
    return value if -(2**63) <= (value := int(digits)) < 2**64 else digits
