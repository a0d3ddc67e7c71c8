"""From tokens and tags to records. Every format that has one tag per token ends here."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from spacy_bert_crf.corpus.annotations import (
    MAX_NESTING_DEPTH,
    SpanAnnotation,
    build_record,
    validate_text,
)
from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.corpus.spacing import join_tokens, locate_tokens
from spacy_bert_crf.schemes.parse import ParsedTags, TagSet, parse_tag
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.messages import quote_value

# Joins the tags of one token in nested data, as in `B-ORG|B-LOC`.
LEVEL_SEPARATOR = "|"


class TaggedSentence(NamedTuple):
    """Non-empty tokens, each with a tag and a line number, and the original text if known."""

    tokens: Sequence[str]
    tags: Sequence[str]
    lines: Sequence[int]
    text: str | None = None


def build_sentence(
    line: int, tokens: Sequence[str], tags: Sequence[str], text: str | None = None
) -> TaggedSentence:
    """Return a sentence that is on one line, or raise `RowError` if the lengths differ."""
    if len(tokens) != len(tags) or not tokens:
        raise RowError(f"{len(tokens)} tokens but {len(tags)} tags. Give one tag for each token")
    return TaggedSentence(tokens, tags, [line] * len(tokens), text)


def build_tagged_records(source: Source, sentences: list[TaggedSentence]) -> list[Record]:
    """Return the records of the valid `sentences`, which are all the sentences of `source`."""
    counts = Counter(chain.from_iterable(sentence.tags for sentence in sentences))
    is_nested = any(LEVEL_SEPARATOR in cell for cell in counts)
    levels = [_split_levels(s.tags) if is_nested else [s.tags] for s in sentences]
    if tag_names := source.options.tag_names:
        names = {str(index): name for index, name in enumerate(tag_names)}
        levels = [[[names.get(t, t) for t in tags] for tags in sequences] for sequences in levels]
    if is_nested or tag_names:
        counts = Counter(chain.from_iterable(chain(*levels)))
    tag_set = TagSet(counts)
    for name, label in tag_set.canonical_labels.items():
        source.record_repair(0, f"tags such as {quote_value(name)} read with the label {label}")
    parsed = []
    for sentence, sequences in zip(sentences, levels):
        if tag_set.invalid and not tag_set.invalid.isdisjoint(chain(*sequences)):
            tags = (pair for sequence in sequences for pair in zip(sentence.lines, sequence))
            line, tag = next(pair for pair in tags if pair[1] in tag_set.invalid)
            source.record_row_error(line, _describe_invalid_tag(tag, tag_set, len(tag_names)))
        else:
            parsed.append((sentence, list(map(tag_set.parse_tags, sequences))))
    records = []
    for sentence, results in parsed:
        with source.catch_row_error(sentence.lines[0]):
            records.append(_build_sentence_record(source, sentence, results, tag_set.is_iob1))
    return records


def split_tokens(text: str, tag_count: int) -> list[str]:
    """Return the words of `text` if there are `tag_count`, and otherwise its characters."""
    words = [word for word in re.split("[ \t\x02]", text) if word]
    for tokens in (words, list(text), list("".join(words))):
        if len(tokens) == tag_count:
            return tokens
    return words if len(words) > 1 else list(text)


def split_tags(text: str) -> list[str]:
    """Return the tags in `text`, which whitespace or PaddleNLP's U+0002 separates."""
    return text.replace("\x02", " ").split()


def is_tag(text: str) -> bool:
    """Return whether `text` is `O`, a tag with a prefix or suffix, or an integer."""
    return bool(parse_tag(text.partition(LEVEL_SEPARATOR)[0])) or text.isdecimal()


def are_tags(names: Sequence[str]) -> bool:
    """Return whether nearly all `names` are tags."""
    return sum(map(is_tag, names)) > 0.8 * len(names)


def _split_levels(cells: Sequence[str]) -> list[Sequence[str]]:
    return list(
        zip_longest(
            *(cell.split(LEVEL_SEPARATOR, MAX_NESTING_DEPTH) for cell in cells), fillvalue="O"
        )
    )


def _describe_invalid_tag(tag: str, tag_set: TagSet, name_count: int) -> str:
    if not tag.lstrip("-").isdecimal() or (not name_count and tag_set.invalid == {"0"}):
        return f"{quote_value(tag)} is not a tag. Write the letter O, or a tag such as B-PER"
    cause = f"--tag-names names only 0 to {name_count - 1}" if name_count else "it has no name"
    return (
        f"the tag {quote_value(tag)} is an integer, and {cause}. List all names in order with "
        "--tag-names O,B-PER,I-PER,..."
    )


def _build_sentence_record(
    source: Source, sentence: TaggedSentence, results: list[ParsedTags], is_iob1: bool
) -> Record:
    tokens, _, lines, _ = sentence
    located = None if sentence.text is None else locate_tokens(tokens, sentence.text)
    if sentence.text is not None and not located:
        source.record_repair(lines[0], "texts rebuilt from tokens that do not match them")
    text, starts = located or join_tokens(tokens, source.options.lang)
    validate_text(text)
    spans, unknown = [], []
    for result in results:
        for index in () if is_iob1 else result.stray_indices:
            source.record_repair(lines[index], "stray inside or end tags read as begin tags")
        for index in result.unclosed_indices:
            source.record_repair(lines[index], "entities with no end tag kept")
        spans += [
            SpanAnnotation(starts[i], starts[end - 1] + len(tokens[end - 1]), label, lines[i])
            for i, end, label in result.entities
        ]
        unknown += [(starts[i], starts[i] + len(tokens[i])) for i in result.unknown_indices]
    return build_record(source, lines[0], text, spans, unknown)
