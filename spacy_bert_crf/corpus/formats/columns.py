"""One token per line, with its tag in some column."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, groupby, islice, pairwise

from spacy_bert_crf.corpus.formats.layout import Layout, detect_layout
from spacy_bert_crf.corpus.segments import TRAILING_PUNCTUATION
from spacy_bert_crf.corpus.source import Source
from spacy_bert_crf.corpus.tagged import TaggedSentence, build_tagged_records
from spacy_bert_crf.schemes.parse import OUTSIDE_TAG, parse_tag
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.languages import HAN, SENTENCE_TERMINATORS
from spacy_bert_crf.util.messages import quote_value

_TEXT_COMMENT = re.compile(r"#\s*text\s*=(.*)")
# The pattern of every token, and of at least one: Weibo's `北0 京1`, and WikiANN's `zh:北`.
_TOKEN_AFFIXES = [
    ("a position digit", re.compile(r"(.\D*)\d+"), re.compile(f"{HAN.pattern}0$")),
    ("a language prefix", re.compile(r"[a-z]{2,3}:([^/].*|/)"), re.compile("")),
]
_MAX_WORD_LENGTH = 7


def matches_source(source: Source) -> bool:
    """Return whether some column of `source` has tags."""
    return detect_layout(source) is not None


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`."""
    if (layout := detect_layout(source)) is None:
        remedy = "Write lines such as `北 B-LOC`, or pass --fields tokens=NUMBER,tags=NUMBER"
        raise source.create_error(1, f"no column has tags. {remedy}")
    for index in layout.roles.unread_tags:
        source.record_repair(0, f"tag column {index + 1} skipped; --fields tags=NUMBER selects one")
    invalid_lines: set[int] = set()
    lines = _enumerate_lines(source.lines, layout)
    if layout.delimiter or layout.roles.sentence is not None or _has_few_blanks(source.lines):
        lines = _skip_stray_blanks(list(lines), layout)
    sentences = list(_split_sentences(lines, layout, invalid_lines))
    if len(sentences) == 1 and layout.roles.sentence is None and sentences[0].text is None:
        sentences = list(_split_at_terminators(sentences[0]))
    for sentence in sentences if invalid_lines else ():
        if number := min(invalid_lines.intersection(sentence.lines), default=0):
            source.record_row_error(
                number,
                f"found {quote_value(source.lines[number - 1])} where the other lines have "
                f"{layout.column_count} columns. Give each token a tag, and separate sentences "
                "with a blank line",
            )
    if invalid_lines:
        sentences = [s for s in sentences if invalid_lines.isdisjoint(s.lines)]
    _validate_tokenization(source, sentences)
    return build_tagged_records(source, _strip_affixes(source, sentences))


def _split_sentences(
    numbered_lines: Iterator[tuple[int, str]], layout: Layout, invalid_lines: set[int]
) -> Iterator[TaggedSentence]:
    # A corpus has few distinct lines, so each is parsed once.
    rows: dict[str, tuple[str, str, str]] = {}
    sentence: list[tuple[str, str, str]] = []
    lines: list[int] = []
    text, sentence_id = None, ""
    for number, line in chain(numbered_lines, [(0, "")]):
        row = rows.get(line)
        if row is None and not layout.is_blank(line):
            if layout.is_comment(line, is_inside_sentence=bool(sentence)):
                text = match[1].strip() if (match := _TEXT_COMMENT.match(line)) else text
                continue
            if row := layout.parse_row(line):
                rows[line] = row = (row[0], row[1], unicodedata.normalize("NFKC", row[2]))
            else:
                invalid_lines.add(number)
                row = (line, "O", "")
        if sentence and (row is None or (row[2] and row[2] != sentence_id)):
            # The garbage collector does not traverse ranges, or tuples of strings.
            tokens, tags, _ = zip(*sentence)
            numbers = range(lines[0], lines[-1] + 1)
            yield TaggedSentence(
                tokens, tags, numbers if len(numbers) == len(lines) else lines, text
            )
            sentence, lines, text = [], [], None
        if row:
            sentence.append(row)
            lines.append(number)
            sentence_id = row[2] or sentence_id


def _enumerate_lines(lines: list[str], layout: Layout) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines, without every second one if the file is double-spaced."""
    is_double_spaced = False
    if not any(lines[1::2]):
        # Otherwise each sentence is one token, unless a longer run of blanks separates some.
        runs = groupby(lines[::2], layout.is_blank)
        is_double_spaced = sum(not is_blank for is_blank, _ in runs) > 1
    return islice(enumerate(lines, 1), 0, None, 1 + is_double_spaced)


def _has_few_blanks(lines: list[str]) -> bool:
    """Whether blank lines separate two or three blocks, and so may be accidental."""
    blocks = (is_filled for is_filled, _ in groupby(map(str.strip, lines), bool) if is_filled)
    return len(list(islice(blocks, 4))) in (2, 3)


def _skip_stray_blanks(lines: list[tuple[int, str]], layout: Layout) -> Iterator[tuple[int, str]]:
    """Omit blank lines inside an entity, and all of them if IDs separate the sentences."""
    rows = [
        (index, layout.parse_row(line) or ("", "O", ""))
        for index, (_, line) in enumerate(lines)
        if not layout.is_blank(line) and line not in layout.skipped_lines
    ]
    is_continued, is_bio, has_adjacent_ids = {}, True, False
    for (left_index, left), (index, right) in pairwise(rows):
        previous, tag = parse_tag(left[1]) or OUTSIDE_TAG, parse_tag(right[1]) or OUTSIDE_TAG
        is_bio &= tag.role not in "IE" or tag.label == previous.label
        has_adjacent_ids |= index == left_index + 1 and right[2] not in ("", left[2])
        is_continued[left_index, index] = tag.role in "IE" and previous.role in "BI"
    skipped = {
        index
        for (start, end), is_inside_entity in is_continued.items()
        if has_adjacent_ids or (is_bio and is_inside_entity)
        for index in range(start + 1, end)
    }
    return (line for index, line in enumerate(lines) if index not in skipped)


def _split_at_terminators(sentence: TaggedSentence) -> Iterator[TaggedSentence]:
    """Split a file that marks no sentence boundaries, outside entities."""
    tokens, tags, lines, _ = sentence
    has_words = sum(map(len, tokens)) > 2 * len(tokens)
    terminators = SENTENCE_TERMINATORS | ({"."} if has_words else set())
    trailing_tokens = terminators | set(TRAILING_PUNCTUATION + '".')
    start, is_terminated = 0, False
    for index, (token, tag) in enumerate(zip(tokens, tags)):
        is_outside = set(tag) <= set("Oo0|")
        if is_terminated and not (is_outside and token in trailing_tokens):
            yield TaggedSentence(tokens[start:index], tags[start:index], lines[start:index])
            start, is_terminated = index, False
        is_terminated |= is_outside and token in terminators
    yield TaggedSentence(tokens[start:], tags[start:], lines[start:])


def _validate_tokenization(source: Source, sentences: list[TaggedSentence]) -> None:
    """Label Studio's CoNLL export splits at spaces, so a Chinese sentence becomes one token."""
    if not any(" -X- " in line.replace("\t", " ") for line in source.sample[:10]):
        return
    words = [(n, t) for s in sentences for n, t in zip(s.lines, s.tokens) if HAN.search(t)]
    clauses = [(number, word) for number, word in words if len(word) > _MAX_WORD_LENGTH]
    if 5 * len(clauses) > len(words):
        raise source.create_error(
            clauses[0][0],
            f"the token {quote_value(clauses[0][1])} is a whole clause, because Label Studio's "
            "CoNLL export splits only at spaces. The entity offsets are lost: export as JSON",
        )


def _strip_affixes(source: Source, sentences: list[TaggedSentence]) -> list[TaggedSentence]:
    for description, pattern, evidence in _TOKEN_AFFIXES:
        tokens = (token for sentence in sentences for token in sentence.tokens)
        if all(map(pattern.fullmatch, tokens)) and any(
            evidence.match(token) for sentence in sentences for token in sentence.tokens
        ):
            source.record_repair(0, f"files whose tokens all have {description}, which was removed")
            return [s._replace(tokens=[pattern.sub(r"\1", t) for t in s.tokens]) for s in sentences]
    return sentences
