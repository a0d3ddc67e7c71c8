"""Choosing the token, tag and sentence columns of a file that has one token per line."""

import re
from collections import Counter
from itertools import groupby
from typing import NamedTuple

from spacy_bert_crf.corpus.fields import FieldMap
from spacy_bert_crf.corpus.tagged import LEVEL_SEPARATOR
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.parse import IO_LABEL, TagSet, parse_tag

type Column = tuple[str, ...]

_NUMBER = re.compile(r"(\d[\d.E+-]*)?")


class ColumnRoles(NamedTuple):
    """Column indices.

    Attributes:
        token: The tokens.
        tags: The tags, followed by the tags of nested entities.
        sentence: The sentence IDs, if any column has them.
        unread_tags: Other columns that have entities.
        blank_tag: The tag of an empty cell: "O" if the column has no other outside tag.
        score: Higher for a more plausible tag column.
    """

    token: int
    tags: list[int]
    sentence: int | None
    unread_tags: list[int]
    blank_tag: str
    score: tuple[int, ...]


def assign_roles(columns: list[Column], header: list[str], fields: FieldMap) -> ColumnRoles | None:
    """Return the roles of `columns`, or None if they have no tags or no tokens.

    Args:
        columns: A sample of each column.
        header: The column names, or an empty list.
        fields: The names of each role. The user may give a column's number instead.
    """

    def find_named(role: str) -> list[int]:
        numbers = [str(number) for number in range(1, len(columns) + 1)]
        names = numbers if fields.overrides.get(role) in numbers else header
        return [names.index(name) for name in fields.find_keys(names, role)]

    named = find_named("tags")
    scores = [_score_tags(column, i == 0, i in named) for i, column in enumerate(columns)]
    candidates = [index for index, score in enumerate(scores) if score]
    predictions = set(find_named("prediction")) - set(named)
    gold = [index for index in candidates if index not in predictions]
    if not (preferred := [index for index in gold if index in named] or gold):
        return None
    tag = max(preferred, key=lambda index: (scores[index], index))
    others = [i for i in gold if i != tag and scores[i][:3] == (2, True, True)]
    relations = {index: _compare_tags(columns[tag], columns[index]) for index in others}
    if "tags" in fields.overrides:
        if tag not in named:
            return None
        relations = {}
    # conlleval's input has the gold column before the predicted one.
    tag = min([tag, *(i for i, r in relations.items() if r == "alternative" and i in preferred)])
    tags = [tag, *(index for index, relation in relations.items() if relation == "nested")]
    unread = sorted({max(preferred, key=lambda i: (scores[i], i)), *relations} - set(tags))
    rest = [i for i, column in enumerate(columns) if i not in tags + unread and any(column)]
    named_tokens = [index for index in find_named("tokens") if index in rest]
    ids = [i for i in rest if (header or i == 0) and len(rest) > 1 and _is_sentence_id(columns[i])]
    sentences = [index for index in find_named("sentence") + ids if index not in named_tokens[:1]]
    rest = [index for index in rest if index not in sentences[:1]]
    tokens = (
        named_tokens or [index for index in rest if not _is_index(columns[index])] or rest[::-1]
    )
    blank_tag = "" if "O" in columns[tag] else "O"
    sentence = next(iter(sentences), None)
    score = (bool(header), *scores[tag])
    return ColumnRoles(tokens[0], tags, sentence, unread, blank_tag, score) if tokens else None


def _score_tags(column: Column, is_first: bool, is_named: bool) -> tuple[int, ...]:
    """Return an empty tuple if `column` cannot have tags."""
    parsed = (parse_tag(cell.partition(LEVEL_SEPARATOR)[0]) for cell in column)
    tags = [tag for tag in parsed if tag and tag.role != "?"]
    labels = Counter(tag.label for tag in tags)
    if is_first and not is_named:
        return (0,) if len(tags) == len(column) else ()
    size = sum(map(bool, column)) if is_named else len(column)
    is_zero_outside = tags and len(tags) + column.count("0") == size
    if tags and (len(tags) * 2 >= size or labels[""] * 4 >= size or is_zero_outside):
        # Phrase chunks and word segments resemble entities, but have few outside tags.
        return (2, "NP" not in labels, "" in labels, len(tags) - labels[""])
    is_io = "O" in column and all(cell == "O" or IO_LABEL.fullmatch(cell) for cell in column)
    return (1, is_io) if is_io or all(cell.isdecimal() for cell in column) else ()


def _compare_tags(first: Column, second: Column) -> str:
    """Return the relation of two tag columns: "nested", "alternative" or "other"."""
    entities, others = _parse_entities(first), _parse_entities(second)
    if len(set(entities) & set(others)) * 5 > len(others):
        return "alternative"
    # In layered files most inner entities stand alone, but each outer one contains an inner one.
    return "nested" if _is_nested(entities, others) or _is_nested(others, entities) else "other"


def _is_nested(entities: list[Entity], others: list[Entity]) -> bool:
    """Return whether most `entities` contain, or are inside, one of `others`."""
    by_token = {index: other for other in others for index in range(other.start, other.end)}
    nested_count = 0
    for entity in entities:
        overlapping = filter(None, map(by_token.get, range(entity.start, entity.end)))
        # The offsets differ in opposite directions only if one entity contains the other.
        nested_count += any(
            other[:2] != entity[:2] and (other.start - entity.start) * (other.end - entity.end) <= 0
            for other in overlapping
        )
    return nested_count >= 0.7 * len(entities)


def _parse_entities(column: Column) -> list[Entity]:
    tag_set = TagSet(Counter([*column, "O"]))
    return tag_set.parse_tags(["O" if c in tag_set.invalid else c for c in column]).entities


def _is_sentence_id(column: Column) -> bool:
    """Each ID ends in a digit, and fills one run of rows."""
    runs = [value for value, _ in groupby(filter(None, column))]
    is_grouped = 1 < len(runs) <= len(column) / 2 and len(set(runs)) >= 0.9 * len(runs)
    return is_grouped and all(value[-1].isdigit() for value in runs)


def _is_index(column: Column) -> bool:
    number_count = sum(bool(_NUMBER.fullmatch(cell)) for cell in column)
    return number_count >= 0.9 * len(column) and (len(column) > 3 or column[0].isdecimal())
