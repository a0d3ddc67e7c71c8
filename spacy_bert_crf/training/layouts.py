"""Other layouts of a labeled sentence, as PDFs, OCR, forms and web pages produce them.

Each function returns a `Layout` for the tokens `words`, drawing from the global `random`.
"""

import random
import string
from dataclasses import dataclass, field

from spacy.lang.en.stop_words import STOP_WORDS

from spacy_bert_crf.schemes.entity import Entity

_CLAUSE_MARKS = frozenset("，、；：。,;")
_LINE_BREAKS = ("\n", "\n", "\n", "\r\n", "\t")
_CONTENT_TEXT = """account app article bug cloud code computing content data deep design download
email error file free game image index learning list login meeting model network news offer online
open page paper project review search server service share software source system team test thanks
update user video web week work"""
_CONTENT_WORDS = _CONTENT_TEXT.split()
_FUNCTION_WORDS = sorted(filter(str.isalpha, STOP_WORDS))
_TAGS = ("p", "b", "i", "em", "div", "span", "td", "li", "strong", "a")
_REFERENCES = ("&nbsp;", "&nbsp;", "&amp;", "&quot;", "&gt;", "<br>", "<br/>")


@dataclass
class Layout:
    """Edits of a token sequence.

    Attributes:
        insertions: Text to insert before the token at an index, or after the last token.
        replacements: New text for the token at an index.
    """

    insertions: dict[int, str] = field(default_factory=dict)
    replacements: dict[int, str] = field(default_factory=dict)


def wrap_lines(words: list[str], entities: list[Entity]) -> Layout:
    """Break the lines inside entities too, at widths too irregular to be detected as layout."""
    indices = {random.randrange(len(words)) for _ in range(1 + len(words) // 12)}
    if spans := [entity for entity in entities if entity.end - entity.start > 1]:
        start, end, _ = random.choice(spans)
        indices.add(random.randrange(start + 1, end))
    return Layout(dict.fromkeys(sorted(indices - {0}), "\n"))


def insert_spaces(words: list[str], entities: list[Entity]) -> Layout:
    """Insert stray spaces, inside entities too."""
    rate = random.uniform(0.08, 0.3)
    return Layout({i: " " for i in range(1, len(words)) if random.random() < rate})


def replace_punctuation(words: list[str], entities: list[Entity]) -> Layout:
    """Write whitespace for the punctuation between clauses."""
    separator = random.choice([" ", " ", random.choice(_LINE_BREAKS)])
    inside = {index for entity in entities for index in range(entity.start, entity.end)}
    marks = (i for i, word in enumerate(words) if word in _CLAUSE_MARKS and i not in inside)
    return Layout(replacements=dict.fromkeys(marks, separator))


def insert_markup(words: list[str], entities: list[Entity]) -> Layout:
    """Insert tags, character references and addresses between clauses and around entities."""
    layout, tag = Layout(), random.choice(_TAGS)
    if entities and random.random() < 0.6:
        start, end, _ = random.choice(entities)
        attribute = f' href="{_generate_address()}"' if tag == "a" else ""
        pair = random.choice(
            [(f"<{tag}{attribute}>", f"</{tag}>"), (random.choice(_REFERENCES), "")]
        )
        layout.insertions = dict(zip((start, end), pair))
    else:
        padding = random.choice(["", " "])
        layout.insertions[_choose_outside_index(words, entities)] = (
            padding + _generate_address() + padding
        )
    return _drop_inner_insertions(layout, entities)


def insert_english(words: list[str], entities: list[Entity]) -> Layout:
    """Insert a phrase of common English words, which is outside any entity."""
    vocabularies = random.choices([_CONTENT_WORDS, _FUNCTION_WORDS], k=random.randint(1, 6))
    phrase = " ".join(map(random.choice, [*vocabularies[1:], _CONTENT_WORDS]))
    return Layout({_choose_outside_index(words, entities): phrase})


def choose_list_separator(unspaced: bool) -> str:
    """Return a separator for a list of names."""
    line_break = random.choice(_LINE_BREAKS)
    return random.choice([" ", " ", line_break, line_break, "、"]) if unspaced else line_break


def _generate_address() -> str:
    name, site, page = (
        random.choice(
            [random.choice(_CONTENT_WORDS), "".join(random.sample(string.ascii_lowercase, 5))]
        )
        for _ in range(3)
    )
    host = f"{site}.{random.choice(['com', 'cn', 'org', 'net'])}"
    scheme = random.choice(["http://", "https://", "https://www.", "www."])
    return random.choice(
        [f"{name}@{host}", scheme + host, f"{scheme}{host}/{page}/{random.randrange(9999)}"]
    )


def _choose_outside_index(words: list[str], entities: list[Entity]) -> int:
    """Return an index that is not inside or next to an entity, or else the end of the text."""
    adjacent = {index for entity in entities for index in range(entity.start, entity.end + 1)}
    return random.choice([i for i in range(len(words) + 1) if i not in adjacent] or [len(words)])


def _drop_inner_insertions(layout: Layout, entities: list[Entity]) -> Layout:
    inner = {index for entity in entities for index in range(entity.start + 1, entity.end)}
    return Layout({index: text for index, text in layout.insertions.items() if index not in inner})
