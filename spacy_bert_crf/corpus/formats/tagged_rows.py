"""Rows of named fields that have one tag for each token."""

from typing import Any, TypeGuard

from spacy_bert_crf.corpus.source import Row, Source
from spacy_bert_crf.corpus.tagged import (
    LEVEL_SEPARATOR,
    TaggedSentence,
    are_tags,
    build_sentence,
    split_tags,
    split_tokens,
)


def read_tagged_row(
    source: Source, line: int, row: Row, text: str | None, tokens: list[str] | None
) -> TaggedSentence | None:
    """Return the sentence in `row`, given its `text` and `tokens`, or None if it has no tags."""

    def is_tag_sequence(value: Any) -> bool:
        if isinstance(value, str):
            return len(tags := split_tags(value)) > (not value.isalpha()) and are_tags(tags)
        if not is_list_of(value, str, int):
            return False
        # Without tokens, `"label": ["sports"]` classifies the whole text.
        names = list(map(str, value))
        return (
            tokens is not None
            or "O" in names
            or are_tags(names)
            or 1 < len(names) == len(text or "")
        )

    fields = source.options.fields
    tags = fields.find_item(row, "tags", is_tag_sequence)[1]
    if tags is None:
        # spaCy's version 2 JSON has an object for each token.
        objects = row["tokens"] if is_list_of(row.get("tokens"), dict) else []
        tokens = [str(token.get("orth", token.get("text"))) for token in objects]
        tags = [token.get("ner") for token in objects]
        if not is_list_of(tags, str):
            return None
    tags = split_tags(tags) if isinstance(tags, str) else [str(tag).strip() for tag in tags]
    # GermEval in Hugging Face datasets.
    if is_list_of(inner := row.get("nested_ner_tags"), str, int) and len(inner) == len(tags):
        tags = [f"{outer}{LEVEL_SEPARATOR}{tag}" for outer, tag in zip(tags, inner)]
    if tokens is not None:
        return build_sentence(line, [token or " " for token in tokens], tags, text)
    if text is None:
        text = fields.find_item(row, "tokens", lambda value: isinstance(value, str))[1]
    if text is None:
        return None
    tokens = split_tokens(text, len(tags))
    return build_sentence(line, tokens, tags, text if len(text) == len(tags) else None)


def is_list_of(value: object, *types: type) -> TypeGuard[list[Any]]:
    """Return whether `value` is a non-empty list whose items each have one of `types`."""
    return isinstance(value, list) and bool(value) and all(type(item) in types for item in value)
