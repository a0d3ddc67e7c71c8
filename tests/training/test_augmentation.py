"""Augmented examples keep their labels on the same characters."""

import random

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_bert_crf.corpus.reader import to_examples
from spacy_bert_crf.schemes.documents import IOB_OUTSIDE, get_entity_spans
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.training.augmentation import augment_examples

NESTED = Record(
    "记者张三，在北京大学 报道 Ann Lee 的新闻，然后就离开了那里。",
    (Entity(2, 4, "PER"), Entity(6, 10, "ORG"), Entity(6, 8, "LOC"), Entity(14, 21, "PER")),
)
ENGLISH = Record(
    "Ann Lee met the mayor of New York, and then left.",
    (Entity(0, 7, "PER"), Entity(25, 33, "LOC")),
)
PIPELINES = {lang: spacy.blank(lang) for lang in ("zh", "en")}


def get_names(doc):
    return [("".join(span.text.split()), span.label_) for span in get_entity_spans(doc)]


def augment(lang, record, count=20):
    return augment_examples(list(to_examples(PIPELINES[lang], [record] * count)), 1.0)


@pytest.mark.parametrize(("lang", "record"), [("zh", NESTED), ("en", ENGLISH)])
@given(seed=st.integers(0, 10))
def test_labels_stay_on_their_characters(lang, record, seed):
    random.seed(seed)
    expected = get_names(next(to_examples(PIPELINES[lang], [record])).reference)
    examples = augment(lang, record)
    assert sum(get_names(example.reference) == expected for example in examples) >= 20
    assert len({example.text for example in examples}) > 5
    for example in examples:
        assert example.predicted.text == example.reference.text
        assert set(get_names(example.reference)) <= set(expected)


def test_unlabeled_text_stays_unknown():
    random.seed(0)
    record = Record(NESTED.text, NESTED.entities[:1], unknown=((0, len(NESTED.text)),))
    for example in augment("zh", record):
        assert not any(t.ent_iob == IOB_OUTSIDE and t.text in "北京大学" for t in example.reference)


def test_english_words_are_not_taught_as_outside_beside_latin_entities():
    def has_new_words(record):
        texts = (example.text for example in augment("zh", record, 200))
        return any(any(c.islower() for c in text) and not set(text) & set(".<&") for text in texts)

    random.seed(0)
    assert has_new_words(Record("华为的手机", (Entity(0, 2, "BRAND"),)))
    assert not has_new_words(Record("LG的手机", (Entity(0, 2, "BRAND"),)))


def test_examples_with_other_annotation_are_unchanged():
    examples = list(to_examples(PIPELINES["zh"], [NESTED] * 5))
    for example in examples:
        example.reference.cats["news"] = 1.0
    assert augment_examples(examples, 1.0) == examples
