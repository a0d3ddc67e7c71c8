"""One sentence per line, with its tags after a tab or on the same line of a second file."""

import re

from spacy_bert_crf.corpus.source import Source
from spacy_bert_crf.corpus.tagged import (
    are_tags,
    build_sentence,
    build_tagged_records,
    split_tags,
    split_tokens,
)
from spacy_bert_crf.schemes.record import Record

# The line number, the text and the tags.
type TextWithTags = tuple[int, str, str]


def matches_source(source: Source) -> bool:
    """Return whether `source` has a tag file, or most of its lines end in a tag sequence."""
    if source.annotation_file:
        return True
    rows = [line.rstrip().rpartition("\t") for line in source.sample]
    sequences = [split_tags(row[2]) for row in rows if row[1]]
    return sum(len(tags) > 1 and are_tags(tags) for tags in sequences) * 2 >= len(rows) > 0


def contains_only_tags(source: Source) -> bool:
    """Return whether `source` can be the tag file of another."""
    return are_tags([tag for line in source.sample for tag in split_tags(line)])


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`."""
    tag_file = source.annotation_file or source
    sentences = []
    rows = _split_at_tabs(source) if tag_file is source else _zip_files(source, tag_file)
    for number, text, names in rows:
        with tag_file.catch_row_error(number):
            tags = split_tags(names)
            sentences.append(build_sentence(number, split_tokens(text, len(tags)), tags))
    return build_tagged_records(tag_file, sentences)


def _zip_files(source: Source, tag_file: Source) -> list[TextWithTags]:
    texts, tags = source.enumerate_lines(), tag_file.enumerate_lines()
    if len(texts) != len(tags):
        raise source.create_error(
            0,
            f"{len(texts):,} sentences, but {tag_file.name} has {len(tags):,} lines of tags. "
            "Give one line of tags for each sentence",
        )
    return [(number, text, names) for (_, text), (number, names) in zip(texts, tags)]


def _split_at_tabs(source: Source) -> list[TextWithTags]:
    rows = [(n, *line.rstrip().rpartition("\t")[::2]) for n, line in source.enumerate_lines()]
    first_tags = split_tags(rows[0][2]) if rows else []
    has_header = len(first_tags) == 1 and not are_tags(first_tags)
    # A first column of numbers contains IDs.
    return [(n, re.sub(r"^\d+\t", "", text), tags) for n, text, tags in rows[has_header:]]
