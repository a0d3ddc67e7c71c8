"""Substrings of Chinese text that an entity does not split: URLs, markup and Latin words."""

import re
from collections.abc import Iterator

_LETTER = "[A-Za-zÀ-ÖØ-öø-ɏＡ-Ｚａ-ｚ]"
_ADDRESS = "[A-Za-z0-9._%+-]"
_NAME = "[A-Za-z][A-Za-z0-9:._-]*+"
_ATTRIBUTE = rf"""\s++{_NAME}(?:\s*+=\s*+(?:"[^"<>]*+"|'[^'<>]*+'|[^\s"'<>]++))?+"""
# Matching is linear: quantifiers are possessive, a tag stops at the next "<", and an e-mail
# address is tried only at the start of a run of address characters.
_PATTERNS = {
    "tag": rf"</?{_NAME}(?:{_ATTRIBUTE})*+\s*+/?>",
    "character_reference": "&(?:[a-z]{2,8}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});",
    "url": r"(?i:https?://|ftp://|www\.)[A-Za-z0-9._~:/?#@!$&*+;=%-]++",
    "email": rf"(?<!{_ADDRESS}){_ADDRESS}++@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++",
    # "ftp://" and the like end a word, since users paste a URL directly after one.
    "latin_word": f"(?:(?!https?://|ftp://){_LETTER})++",
}
_PATTERN = re.compile("|".join(f"(?P<{kind}>{regex})" for kind, regex in _PATTERNS.items()))
# English prose: three or more lowercase words, and the capitalized words that follow them. It
# overlaps the other kinds, whose rules still apply if its own is removed.
_PHRASE_KIND, _WORD = "english_phrase", f"[a-z]++(?!{_LETTER})"
_PHRASE = re.compile(f"(?<!{_LETTER}){_WORD}(?: {_WORD}){{2,}}+(?: [A-Z]{_WORD})*+")

# The rules for a kind of substring: no entity overlaps it, or none starts or ends inside it.
EXCLUDED, ATOMIC = "excluded", "atomic"
DEFAULT_RULES = dict.fromkeys([*_PATTERNS, _PHRASE_KIND], EXCLUDED) | {"latin_word": ATOMIC}


def find_patterns(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield (start, end, kind) for each match in `text`."""
    for match in _PATTERN.finditer(text):
        yield match.start(), match.end(), str(match.lastgroup)
    for match in _PHRASE.finditer(text):
        yield match.start(), match.end(), _PHRASE_KIND


def relax_rules(rules: dict[str, str], text: str, ranges: list[tuple[int, int]]) -> None:
    """Weaken or remove each rule that a gold entity violates.

    Args:
        rules: The rule for each kind of substring, modified in place.
        text: A gold text.
        ranges: The character offsets of its entities.
    """
    is_inside, is_boundary = bytearray(len(text)), bytearray(len(text) + 1)
    for start, end in ranges:
        is_inside[start:end] = b"\1" * (end - start)
        is_boundary[start] = is_boundary[end] = 1
    for start, end, kind in find_patterns(text):
        if any(is_boundary[start + 1 : end]) or (is_inside[start] and kind == _PHRASE_KIND):
            rules.pop(kind, None)
        elif is_inside[start] and kind in rules:
            rules[kind] = ATOMIC
