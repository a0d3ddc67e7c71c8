"""Simpler spellings of a token, for vocabularies that lack the written one."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

_ASCII_PUNCTUATION = str.maketrans("“”„‘’‚—–―‐−…`", "\"\"\"'''-----.'")
_EQUIVALENCE = re.compile(r"^([0-9A-F]+)(?:\.\.([0-9A-F]+))?\s*; ([0-9A-F]+)", re.MULTILINE)


def generate_spellings(word: str) -> Iterator[str]:
    """Yield `word`, then with its width, case and accents folded in turn.

    Full-width letters and digits are always folded.
    """
    if not word.isalnum():
        yield word
    yield (word := unicodedata.normalize("NFKC", word.translate(_ASCII_PUNCTUATION)))
    yield (word := word.lower())
    yield "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
    # The encoder takes [UNK] for a rare character of a name, which an emoji is not.
    if not any(map(str.isalnum, word)):
        yield "~"


def replace_radicals(word: str) -> str:
    """Replace radical and stroke code points, which PDF extractors emit, by their ideographs."""
    return word.translate(_read_equivalent_ideographs())


@cache
def _read_equivalent_ideographs() -> dict[int, int]:
    """Read the Equivalent_Unified_Ideograph property of the Unicode Character Database."""
    data = files(__package__).joinpath("EquivalentUnifiedIdeograph.txt").read_text("utf-8")
    return {
        code_point: int(ideograph, 16)
        for first, last, ideograph in _EQUIVALENCE.findall(data)
        for code_point in range(int(first, 16), int(last or first, 16) + 1)
    }
