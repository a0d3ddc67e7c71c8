"""One sentence per line as `word/tag`, with compounds such as `[中央/n 电台/n]nt`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spacy_bert_crf.corpus.annotations import SpanAnnotation, build_record
from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.corpus.spacing import join_tokens
from spacy_bert_crf.corpus.tagged import build_sentence, build_tagged_records
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.parse import DEFAULT_LABEL, IO_LABEL, OUTSIDE_TAG, parse_tag
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.languages import HAN
from spacy_bert_crf.util.messages import quote_value

_ITEM = re.compile(r"(?P<word>.*?)/(?P<tag>\w[\w.$-]*+)(?:\]/?(?P<compound>\w++))?")
_LINE_ID = re.compile(r"^\s*\d{8}-\d\d-\d{3}-\d{3}/m\s")
# In a corpus of parts of speech: persons, locations and organizations, or a label in capitals.
_ENTITY_TAG = re.compile(r"n[rst]|[A-Z]{3,}$")
_COMMON_PARTS_OF_SPEECH = set("nvwupd")
_TREEBANK_TAGS = {"NN", "NNP", "DT", "PU"}
_DOUBLE_SURNAMES = {"欧阳", "司马", "诸葛", "上官", "司徒", "东方", "皇甫", "夏侯", "慕容"}


class _TaggedLine(NamedTuple):
    number: int
    words: list[str]
    tags: list[str]
    compounds: list[Entity]


def matches_source(source: Source) -> bool:
    """Return whether most items of `source` are `word/tag`."""
    items = " ".join(source.sample[:200]).split()
    return sum(bool(_ITEM.fullmatch(item)) for item in items) > 0.7 * len(items)


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`."""
    lines = []
    for number, text in source.enumerate_lines():
        with source.catch_row_error(number):
            lines.append(_parse_line(number, text))
    lines = [line for line in lines if line.words]
    names = {tag for line in lines for tag in line.tags}
    has_prefixes = any(
        (tag := parse_tag(n)) and tag.label not in ("", DEFAULT_LABEL) for n in names
    )
    # Stanford's `New/LOC York/LOC is/O` is the IO scheme, but a Chinese word is a whole entity.
    is_io = "O" in names and not any(
        len(word) > 1 and HAN.search(word) for line in lines for word in line.words
    )
    if has_prefixes or (is_io and all(n == "O" or IO_LABEL.fullmatch(n) for n in names)):
        return build_tagged_records(source, [build_sentence(*line[:3]) for line in lines])
    has_outside = any(parse_tag(name) == OUTSIDE_TAG for name in names)
    if not has_outside and names & _TREEBANK_TAGS:
        raise source.create_error(
            1, "these tags are parts of speech. Tag entities, and the rest as /O"
        )
    # `o` is also the part of speech of onomatopoeia.
    has_pos_tags = not has_outside or len(names & _COMMON_PARTS_OF_SPEECH) > 1
    if has_pos_tags:
        source.record_repair(
            0, "files of parts of speech, where nr, ns and nt were read as entities"
        )
    return [_build_line_record(source, line, has_pos_tags) for line in lines]


def _parse_line(number: int, text: str) -> _TaggedLine:
    line, compound_start = _TaggedLine(number, [], [], []), None
    for i, item in enumerate(_LINE_ID.sub("", text + " ").split()):
        match = _ITEM.fullmatch(item)
        if not match:
            raise RowError(f"{quote_value(item)} has no tag. Write each word as `word/tag`")
        word = match["word"] or " "
        line.words.append(word)
        line.tags.append(match["tag"])
        if word.startswith("[") and len(word) > 1:
            compound_start = i
        if match["compound"]:
            if compound_start is None:
                raise RowError(f"{quote_value(item)} closes a compound. Open it with `[`")
            line.words[compound_start] = line.words[compound_start][1:]
            line.compounds.append(Entity(compound_start, i + 1, match["compound"]))
            compound_start = None
    return line


def _build_line_record(source: Source, line: _TaggedLine, has_pos_tags: bool) -> Record:
    text, starts = join_tokens(line.words, source.options.lang)
    words = (
        _join_names(line)
        if has_pos_tags
        else (Entity(i, i + 1, t) for i, t in enumerate(line.tags))
    )
    spans = [
        SpanAnnotation(
            starts[first], starts[end - 1] + len(line.words[end - 1]), label, line.number
        )
        for first, end, tag in (*line.compounds, *words)
        if (label := _get_label(tag, has_pos_tags))
    ]
    return build_record(source, line.number, text, spans)


def _get_label(tag: str, has_pos_tags: bool) -> str | None:
    if has_pos_tags:
        return (match := _ENTITY_TAG.match(tag)) and match[0]
    return None if parse_tag(tag) == OUTSIDE_TAG else tag


def _join_names(line: _TaggedLine) -> Iterator[Entity]:
    """Yield each word, except that People's Daily's `江/nr 泽民/nr` is one name."""
    i = 0
    while i < len(line.words):
        is_surname = len(line.words[i]) == 1 or line.words[i] in _DOUBLE_SURNAMES
        is_pair = line.tags[i : i + 2] in (["nr", "nr"], ["nrf", "nrg"])
        end = i + 1 + (is_surname and is_pair)
        yield Entity(i, end, line.tags[i])
        i = end
