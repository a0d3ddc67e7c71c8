"""Sentences for the tests, made by hand or by Hypothesis."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from spacy_bert_crf.evaluation.predictions import ScoredRecord
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import Record

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def sentence(text, gold, predicted, *, tokens=None, confidence=(), **record):
    predicted = [Entity(*entity) for entity in predicted]
    return ScoredRecord(
        Record(text, tuple(Entity(*entity) for entity in gold), **record),
        predicted,
        tokens=np.array(tokens or [(i, i + 1) for i in range(len(text))]).reshape(-1, 2),
        confidence=dict(zip(predicted, confidence)),
    )


@st.composite
def tag_corpora(draw):
    """Gold and predicted BIO tags, legal or not, that agree about half of the time."""
    tag = st.sampled_from(["O", "O", "B-PER", "I-PER", "B-LOC", "I-LOC", "B-机构", "I-机构"])
    pair = st.tuples(tag, tag) | tag.map(lambda name: (name, name))
    first = [("B-PER", draw(tag))]
    rows = [first, *draw(st.lists(st.lists(pair, max_size=8), max_size=5))]
    return [[g for g, _ in row] for row in rows], [[p for _, p in row] for row in rows]
