"""Inferring a file's offset convention from its mentions, tokens and bounds."""

import re
from itertools import chain

from spacy_bert_crf.corpus.annotations import SpanAnnotation
from spacy_bert_crf.corpus.conventions import (
    MULTI_UNIT_CHARACTER,
    TEXT_UNITS,
    AnnotatedText,
    OffsetConvention,
    convert_spans,
)
from spacy_bert_crf.corpus.spacing import fold_text

# The cost of a span under a candidate convention. Any other implausible boundary costs 1.
_MISMATCH_COST, _INVALID_RANGE_COST, _TRUNCATED_WORD_COST = 10, 3, 1.5
# The cost difference that overrules a layout's default for ends, or decides where it has none.
_END_MARGIN = 2.5
# Each distinct character that ends a span just before punctuation lowers the cost by this much.
# Repeats do not count, since a template such as "X了。" puts one character there in every row.
_FINAL_CHARACTER_BONUS = 1 / 3

_INSIDE_WORD = re.compile("[A-Za-z]{2}|[0-9]{2}")
_SEPARATORS = frozenset("，。、；：！？,;!? \t\r\n")
_PUNCTUATION = frozenset("，。、；：！？）》”,.;:!?)")


def infer_convention(
    rows: list[AnnotatedText], default: OffsetConvention
) -> tuple[str, bool | None]:
    """Return the unit that fits `rows` best, and whether ends are inclusive (None if undecided).

    Args:
        rows: The rows of one file that have spans and share the convention `default`.
        default: The convention of their layout, which wins ties.
    """
    units = [default.unit] if default.is_unit_fixed else _list_units(rows, default.unit)
    has_all_mentions = all(span.mention for row in rows for span in row.spans)
    results = {}
    for is_inclusive in (bool(default.is_inclusive), not default.is_inclusive):
        costs = _compute_unit_costs(rows, units, is_inclusive)
        unit = min(units, key=costs.__getitem__)
        if default.is_end_fixed or (has_all_mentions and not costs[unit]):
            return unit, is_inclusive
        bonus = _FINAL_CHARACTER_BONUS * _count_final_characters(rows, unit, is_inclusive)
        results[is_inclusive] = (costs[unit] - bonus, unit)
    best, worst = sorted(results, key=lambda is_inclusive: results[is_inclusive][0])
    if has_all_mentions or results[worst][0] - results[best][0] >= _END_MARGIN:
        return results[best][1], best
    return results[bool(default.is_inclusive)][1], default.is_inclusive


def is_valid_span(text: str, span: SpanAnnotation) -> bool:
    """Return whether `span` is inside `text`, and covers its mention if it has one."""
    if not 0 <= span.start <= span.end <= len(text):
        return False
    if not span.mention or (covered := text[span.start : span.end]) == span.mention:
        return True
    # Tools lower-case mentions, and trim, replace or escape their whitespace.
    return fold_text(covered.replace("\\n", "")) == fold_text(span.mention.replace("\\n", ""))


def is_inside_word(text: str, offset: int) -> bool:
    """Return whether `offset` is between two Latin letters, or between two digits."""
    return bool(offset and _INSIDE_WORD.match(text, offset - 1))


def _list_units(rows: list[AnnotatedText], default_unit: str) -> list[str]:
    tokenized_count = sum(row.token_ranges is not None or " " in row.text for row in rows)
    tokens = ["tokens"] if 2 * tokenized_count > len(rows) else []
    return list(dict.fromkeys([default_unit, *TEXT_UNITS, *tokens]))


def _compute_unit_costs(
    rows: list[AnnotatedText], units: list[str], is_inclusive: bool
) -> dict[str, float]:
    def compute_cost(subset: list[AnnotatedText], unit: str) -> float:
        return sum(_compute_row_cost(row, unit, is_inclusive) for row in subset)

    varying = [row for row in rows if MULTI_UNIT_CHARACTER.search(row.text)]
    shared_cost = compute_cost(rows, "characters") - compute_cost(varying, "characters")
    costs: dict[str, float] = {
        unit: shared_cost + compute_cost(varying, unit)
        if unit in TEXT_UNITS
        else compute_cost(rows, unit)
        for unit in units
    }
    # Token indices never split a word, so without a token list they need stronger evidence.
    if "tokens" in units[1:] and all(row.token_ranges is None for row in rows):
        costs["tokens"] += _END_MARGIN
    return costs


def _compute_row_cost(row: AnnotatedText, unit: str, is_inclusive: bool) -> float:
    text, cost = row.text, 0.0
    boundaries = set(chain.from_iterable(row.token_ranges)) if row.token_ranges else None
    for span in convert_spans(row, unit, is_inclusive):
        start, end = span.start, span.end
        if span.mention:
            cost += _MISMATCH_COST * (not is_valid_span(text, span))
        elif not 0 <= start < end <= len(text):
            cost += _INVALID_RANGE_COST
        else:
            if boundaries is None:
                cost += is_inside_word(text, start)
                cost += _TRUNCATED_WORD_COST * is_inside_word(text, end)
            else:
                cost += (start not in boundaries) + (end not in boundaries)
            cost += text[start] in _SEPARATORS
            # Annotators often select one separator too many, which must not count against them.
            cost += text[end - 1] in (_SEPARATORS if is_inclusive else "\r\n")
    return cost


def _count_final_characters(rows: list[AnnotatedText], unit: str, is_inclusive: bool) -> int:
    characters = {
        row.text[end - 1]
        for row in rows
        for start, end, *_ in convert_spans(row, unit, is_inclusive)
        if 0 <= start < end <= len(row.text)
        and (end == len(row.text) or row.text[end] in _PUNCTUATION)
    }
    return sum(map(str.isalnum, characters))
