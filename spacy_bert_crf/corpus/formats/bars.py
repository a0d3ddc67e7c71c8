"""spaCy's layout of one sentence per line: `word|TAG` or `word|POS|TAG`."""

from collections import Counter

from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.corpus.tagged import build_sentence, build_tagged_records
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.messages import quote_value


def matches_source(source: Source) -> bool:
    """Return whether most items of `source` contain a vertical bar."""
    items = " ".join(source.sample).split()
    return sum("|" in item[1:] for item in items) > 0.7 * len(items)


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`."""
    counts = Counter(item.count("|") for item in " ".join(source.sample).split())
    bar_count = max(max(counts, key=counts.__getitem__, default=1), 1)
    sentences = []
    for number, line in source.enumerate_lines():
        if line.startswith("-DOCSTART-"):
            continue
        with source.catch_row_error(number):
            items = [item.rsplit("|", bar_count) for item in line.split()]
            if incomplete := ["|".join(item) for item in items if len(item) <= bar_count]:
                raise RowError(f"{quote_value(incomplete[0])} lacks a field. Write `word|POS|TAG`")
            tokens, tags = [item[0] or " " for item in items], [item[-1] for item in items]
            sentences.append(build_sentence(number, tokens, tags))
    return build_tagged_records(source, sentences)
