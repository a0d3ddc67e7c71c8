"""Entity scores equal seqeval's, and tag scores scikit-learn's."""

import random
from itertools import chain

import pytest
import spacy
from hypothesis import given, settings
from seqeval.metrics import classification_report as seqeval_report
from seqeval.metrics.sequence_labeling import get_entities
from sklearn.metrics import precision_recall_fscore_support
from spacy.training import Example
from spacy.util import fix_random_seed

from spacy_bert_crf.evaluation.counts import AVERAGES
from spacy_bert_crf.evaluation.entities import score_examples
from spacy_bert_crf.evaluation.metrics import measure
from spacy_bert_crf.evaluation.predictions import Predictions, predict
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import Record
from tests.evaluation.cases import generate_tag_corpora, make_sentence


def decode_tags(tags):
    return [Entity(start, last + 1, label) for label, start, last in get_entities(tags)]


def repair_tags(tags):
    result = ["O"] * len(tags)
    for start, end, label in decode_tags(tags):
        result[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return result


def assert_equals_seqeval(table, gold, predicted):
    report = seqeval_report(gold, predicted, output_dict=True, zero_division=0)
    actual = table["per_label"] | {f"{name} avg": table[name] for name in AVERAGES}
    assert actual.keys() == report.keys()
    for name, row in report.items():
        expected = [row[key] for key in ("precision", "recall", "f1-score", "support")]
        assert list(actual[name].values()) == pytest.approx(expected)


def assert_equals_sklearn(table, gold, predicted):
    flat = [list(chain(*tags)) for tags in (gold, predicted)]
    assert set(table["per_label"]) == set(chain(*flat)) - {"O"}
    options = {"labels": list(table["per_label"]), "zero_division": 0}
    expected = zip(*precision_recall_fscore_support(*flat, average=None, **options))
    for row, values in zip(table["per_label"].values(), expected, strict=True):
        assert tuple(row.values()) == pytest.approx(values)
    for name in AVERAGES:
        values = precision_recall_fscore_support(*flat, average=name, **options)[:3]
        assert tuple(table[name][key] for key in "prf") == pytest.approx(values)


@settings(max_examples=60)
@given(generate_tag_corpora())
def test_any_tags(corpus):
    gold, predicted = corpus
    sentences = [
        make_sentence("字" * len(g), decode_tags(g), decode_tags(p))
        for g, p in zip(gold, predicted)
    ]
    metrics = measure(Predictions(sentences, 1.0))
    assert_equals_seqeval(metrics["entities"], gold, predicted)
    assert_equals_sklearn(metrics["tags"], map(repair_tags, gold), map(repair_tags, predicted))
    errors, micro = metrics["errors"], metrics["entities"]["micro"]
    false_negative_count = errors["boundary"] + errors["label"] + errors["missed"]
    assert false_negative_count == pytest.approx(micro["support"] * (1 - micro["r"]))


def test_predictions_of_a_partly_trained_model():
    rng = random.Random(0)
    words = {"PER": ["张三", "李江", "王海洋"], "LOC": ["北京", "海南", "张家界"]}
    words["O"] = ["在", "江", "海边", "三天", "南北"]
    texts, gold = [], []
    for _ in range(60):
        parts = [(rng.choice(words[label]), label) for label in rng.choices(list(words), k=5)]
        texts.append("".join(word for word, _ in parts))
        gold.append(
            [
                label if label == "O" else f"{'I' if i else 'B'}-{label}"
                for word, label in parts
                for i in range(len(word))
            ]
        )
    fix_random_seed(0)
    nlp = spacy.blank("zh")
    nlp.add_pipe("ner")
    labels = [{"entities": [tuple(span) for span in decode_tags(tags)]} for tags in gold]
    examples = [Example.from_dict(nlp.make_doc(text), row) for text, row in zip(texts, labels)]
    optimizer = nlp.initialize(lambda: examples[:8])
    for _ in range(40):
        nlp.update(examples[:4], sgd=optimizer)

    docs = list(nlp.pipe(texts))
    predicted = [[f"{t.ent_iob_}-{t.ent_type_}".rstrip("-") for t in doc] for doc in docs]
    metrics = measure(predict(nlp, [Record(t, tuple(decode_tags(g))) for t, g in zip(texts, gold)]))
    assert 0 < metrics["ents_f"] < 1
    assert_equals_seqeval(metrics["entities"], gold, predicted)
    assert_equals_sklearn(metrics["tags"], gold, predicted)
    in_training = score_examples(Example(doc, old.reference) for doc, old in zip(docs, examples))
    assert in_training == {key: metrics[key] for key in in_training}
