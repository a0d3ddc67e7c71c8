"""OntoNotes in the columns of CoNLL-2012, where `(PERSON*` opens an entity and `*)` closes it."""

from itertools import groupby

from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.corpus.tagged import TaggedSentence, build_tagged_records
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.messages import quote_value

_TOKEN_COLUMN, _ENTITY_COLUMN = 3, 10


def matches_source(source: Source) -> bool:
    """Return whether `source` has the header and the entity column of CoNLL-2012."""
    is_document = len(source.sample) > 1 and source.sample[0].startswith("#begin document")
    return is_document and len(source.sample[1].split()) > _ENTITY_COLUMN


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`."""
    rows = [(number, line.split()) for number, line in enumerate(source.lines, 1)]
    sentences = []
    for is_sentence, group in groupby(rows, lambda row: bool(row[1]) and row[1][0][0] != "#"):
        if is_sentence:
            sentence_rows = list(group)
            with source.catch_row_error(sentence_rows[0][0]):
                sentences.append(_parse_sentence(sentence_rows))
    return build_tagged_records(source, sentences)


def _parse_sentence(rows: list[tuple[int, list[str]]]) -> TaggedSentence:
    tokens, tags, label = [], [], ""
    for number, cells in rows:
        if len(cells) <= _ENTITY_COLUMN or cells[_TOKEN_COLUMN] == "[WORD]":
            raise RowError(
                f"{quote_value(' '.join(cells))} lacks its word or entity column", number
            )
        cell = cells[_ENTITY_COLUMN]
        label = cell.strip("(*)") if cell.startswith("(") else label
        tokens.append(cells[_TOKEN_COLUMN])
        tags.append(f"{'B' if cell.startswith('(') else 'I'}-{label}" if label else "O")
        label = "" if cell.endswith(")") else label
    return TaggedSentence(tokens, tags, [number for number, _ in rows])
