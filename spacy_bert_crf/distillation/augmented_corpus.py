"""The student's training data: labeled texts, variations of them, and raw text."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count, cycle, islice
from math import ceil

from spacy.language import Language
from spacy.training import Example

from spacy_bert_crf.corpus.docs import annotate_reference, get_token_offsets
from spacy_bert_crf.corpus.reader import to_examples
from spacy_bert_crf.corpus.segments import split_record
from spacy_bert_crf.corpus.spacing import join_tokens
from spacy_bert_crf.schemes.record import Record

MAX_TOKENS = 256
EPOCHS = 10
# The probability that a labeled text is used unchanged, with its gold labels.
UNCHANGED_PROBABILITY = 0.25
# In the others: that an entity is replaced by another of its label, that a segment or the whole
# text is spliced with the end of another, and that a token is replaced by a random one.
REPLACE_PROBABILITY, SPLICE_PROBABILITY, NOISE_PROBABILITY = 0.5, 0.3, 0.06

# A segment of a text: its entity's label or None, and its tokens.
Segment = tuple[str | None, list[str]]


class AugmentedCorpus:
    """A spaCy corpus reader. Each call is one epoch, with new texts that have no gold labels.

    Args:
        nlp: The pipeline whose tokenizer is used.
        labeled: The training records.
        raw: Unlabeled texts.
    """

    def __init__(self, nlp: Language, labeled: Sequence[Record], raw: Sequence[str]) -> None:
        self._lang = nlp.meta["lang"]
        self._labeled, labeled_token_count = _split_records(nlp, labeled)
        self._segments = [_split_segments(nlp, record) for record in self._labeled]
        self._segments_by_label: dict[str | None, list[list[str]]] = defaultdict(list)
        all_tokens = set()
        for label, tokens in chain.from_iterable(self._segments):
            self._segments_by_label[label].append(tokens)
            all_tokens.update(tokens)
        self._words = sorted({token.strip() for token in all_tokens} - {""})
        chunks, raw_token_count = _split_records(nlp, list(map(_create_unlabeled_record, raw)))
        random.Random(0).shuffle(chunks)
        self._raw = cycle(chunks)
        # As many raw texts as labeled ones, or more if that is needed to read them all.
        self._raw_count = min(len(chunks), max(len(self._labeled), ceil(len(chunks) / EPOCHS)))
        raw_tokens_per_epoch = raw_token_count * self._raw_count // max(1, len(chunks))
        self.tokens_per_epoch = labeled_token_count + raw_tokens_per_epoch
        self._epochs = count()

    def __call__(self, nlp: Language) -> Iterator[Example]:
        rng = random.Random(next(self._epochs))
        records = [
            record
            if rng.random() < UNCHANGED_PROBABILITY
            else _create_unlabeled_record(self._generate_variation(segments, rng))
            for record, segments in zip(self._labeled, self._segments)
        ]
        records += islice(self._raw, self._raw_count)
        rng.shuffle(records)
        return to_examples(nlp, records, max_length=MAX_TOKENS)

    def _generate_variation(self, segments: list[Segment], rng: random.Random) -> str:
        if rng.random() < SPLICE_PROBABILITY:
            segments = _splice_sequences(segments, rng.choice(self._segments), rng)
        tokens = []
        for label, words in segments:
            if label and rng.random() < REPLACE_PROBABILITY:
                words = rng.choice(self._segments_by_label[label])
            if rng.random() < SPLICE_PROBABILITY:
                words = _splice_sequences(words, rng.choice(self._segments_by_label[label]), rng)
            tokens += words
        noisy = [
            rng.choice(self._words) if rng.random() < NOISE_PROBABILITY else token
            for token in tokens
        ]
        return join_tokens(noisy, self._lang).text


def _splice_sequences[Item](
    first: list[Item], second: list[Item], rng: random.Random
) -> list[Item]:
    return first[: rng.randint(0, len(first))] + second[rng.randrange(len(second)) :]


def _create_unlabeled_record(text: str) -> Record:
    return Record(text, (), unknown=((0, len(text)),))


def _split_records(nlp: Language, records: Sequence[Record]) -> tuple[list[Record], int]:
    """Return `records` in chunks of up to `MAX_TOKENS`, and their total number of tokens."""
    chunks, token_count = [], 0
    for record in records:
        starts = get_token_offsets(nlp.tokenizer(record.text))[0]
        chunks += split_record(record, starts, MAX_TOKENS) if len(starts) > MAX_TOKENS else [record]
        token_count += len(starts)
    return chunks, token_count


def _split_segments(nlp: Language, record: Record) -> list[Segment]:
    doc = annotate_reference(nlp.tokenizer(record.text), record)
    words = [token.text for token in doc]
    segments: list[Segment] = []
    position = 0
    for ent in doc.ents:
        segments += [(None, words[position : ent.start]), (ent.label_, words[ent.start : ent.end])]
        position = ent.end
    return [segment for segment in [*segments, (None, words[position:])] if segment[1]]
