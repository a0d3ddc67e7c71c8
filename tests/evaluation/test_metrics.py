from dataclasses import replace

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from spacy_bert_crf.evaluation.calibration import compute_auroc, compute_calibration_error
from spacy_bert_crf.evaluation.error_analysis import classify_outcomes
from spacy_bert_crf.evaluation.metrics import measure
from spacy_bert_crf.evaluation.predictions import Predictions, build_scored_record, predict
from spacy_bert_crf.evaluation.tag_level import collect_tags
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.extensions import ILL_FORMED, set_confidence
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError
from tests.evaluation.cases import make_sentence


@pytest.mark.parametrize(
    ("predicted", "kinds"),
    [
        ([(2, 4, "A"), (5, 6, "A")], ["correct", "correct"]),
        ([(2, 4, "B")], ["label", "missed"]),
        ([(2, 3, "A"), (3, 4, "A")], ["boundary", "missed"]),
        ([(2, 6, "B")], ["boundary", "boundary"]),
        ([(0, 2, "A"), (4, 5, "A")], ["missed", "missed", "spurious", "spurious"]),
    ],
)
def test_error_kinds(predicted, kinds):
    case = make_sentence("一二三四五六", [(2, 4, "A"), (5, 6, "A")], predicted)
    assert [outcome.kind for outcome in classify_outcomes(case)] == kinds


def format_tags(case):
    return [["{} {}-{}".format(*tag) for tag in tags] for tags in collect_tags(case)]


def test_tokens_are_split_at_gold_boundaries():
    case = make_sentence("去北京市 玩", [(1, 3, "LOC")], [(0, 4, "LOC")], tokens=[(0, 4), (5, 6)])
    assert format_tags(case) == [["1 B-LOC"], ["0 B-LOC", "1 I-LOC", "2 I-LOC"]]


def test_tags_in_unknown_text_count_only_for_complete_labels():
    predicted = [(0, 2, "A"), (3, 4, "B")]
    case = make_sentence(
        "一二三四", [(0, 1, "A")], predicted, unknown=((0, 4),), complete_labels=("B",)
    )
    assert format_tags(case) == [["0 B-A"], ["0 B-A", "3 B-B"]]


def test_doc_annotations_reach_the_metrics():
    doc = spacy.blank("zh")("甲乙丙丁")
    doc.ents = [doc.char_span(i, i + 1, "A") for i in range(4)]
    for span, value in zip(doc.ents, [0.9, 0.2, None, 0.5]):
        set_confidence(span, value)
    doc.user_data[ILL_FORMED] = True
    gold = Record(doc.text, (Entity(0, 1, "A"),), unknown=((3, 4),))
    metrics = measure(Predictions([build_scored_record(doc, gold)], 2.0))
    assert (metrics["ill_formed"], metrics["unjudged"], metrics["chars_per_second"]) == (1, 1, 2)
    assert metrics["ents_p"] == pytest.approx(1 / 3)
    calibration = metrics["calibration"]
    assert [calibration[key] for key in ("ece", "auroc", "support")] == pytest.approx([0.15, 1, 2])


def test_seen_means_annotated_in_training():
    case = make_sentence(
        "甲乙丙", [(0, 1, "A"), (1, 2, "A"), (2, 3, "A")], [(0, 1, "A"), (1, 2, "A")]
    )
    train = [Record("乙甲", (Entity(1, 2, "B"),))]
    assert measure(Predictions([case], 1.0), train)["recall_by_novelty"] == {
        "seen": {"r": 1.0, "support": 1},
        "unseen": {"r": 0.5, "support": 2},
    }


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 20), st.booleans()), max_size=30))
def test_calibration_against_its_definitions(rows):
    confidence, correct = [n / 20 for n, _ in rows], [is_correct for _, is_correct in rows]
    errors = [0.0] * 10
    for n, is_correct in rows:
        errors[min(n // 2, 9)] += n / 20 - is_correct
    error = sum(map(abs, errors)) / len(rows) if rows else None
    assert compute_calibration_error(confidence, correct) == pytest.approx(error)
    area = roc_auc_score(correct, confidence) if len(set(correct)) == 2 else None
    assert compute_auroc(confidence, correct) == pytest.approx(area)


def test_empty_and_blank_texts_are_scored(rulers):
    records = [Record("", ()), Record(" \n", ()), Record("张三", (Entity(0, 2, "PER"),))]
    metrics = measure(predict(spacy.load(rulers / "exact"), records))
    assert (metrics["sentences"], metrics["ents_f"], metrics["tags_f"]) == (3, 1, 1)


def test_unscorable_input_is_refused():
    nlp, record = spacy.blank("zh"), Record("张三", (), "a.txt", 7)
    with pytest.raises(UserError, match="set doc.ents"):
        predict(nlp, [record])
    with pytest.raises(UserError, match="no text"):
        predict(nlp, [])
    with pytest.raises(UserError, match="a.txt:7: the pipeline changed"):
        build_scored_record(nlp("张 三"), record)
    with pytest.raises(UserError, match="a.txt:7: .* max_length"):
        predict(nlp, [replace(record, text="字" * (nlp.max_length + 1))])
