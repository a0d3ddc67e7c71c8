"""Every metric counts every entity, nested ones included."""

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.language import Language
from spacy.training import Example

from spacy_bert_crf.cli.printout import format_metrics
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.reader import to_examples
from spacy_bert_crf.evaluation.dev_metrics import evaluate_dev
from spacy_bert_crf.evaluation.error_analysis import classify_outcomes
from spacy_bert_crf.evaluation.metrics import measure
from spacy_bert_crf.evaluation.predictions import Predictions, build_scored_record
from spacy_bert_crf.evaluation.scorer import build_scorer
from spacy_bert_crf.evaluation.significance import entity_counts
from spacy_bert_crf.schemes.documents import set_nested_spans
from spacy_bert_crf.schemes.entity import Entity, select_outermost, sort_entities
from spacy_bert_crf.schemes.extensions import set_confidence
from spacy_bert_crf.schemes.record import Record
from tests.evaluation.cases import make_sentence

TEXT = "北京大学医院"
BLANK = spacy.blank("zh")
ENTITY_LISTS = st.lists(
    st.builds(
        lambda start, length, label: Entity(start, min(start + length, len(TEXT)), label),
        st.integers(0, len(TEXT) - 1),
        st.integers(1, 4),
        st.sampled_from("AB"),
    ),
    min_size=1,
    max_size=6,
).map(sort_entities)


def annotate_doc(doc, entities):
    doc.ents = [doc.char_span(*entity) for entity in select_outermost(entities)]
    set_nested_spans(doc, [doc.char_span(*entity) for entity in entities])
    for span in doc.spans["sc"]:
        set_confidence(span, 0.5)
    return doc


@settings(max_examples=60)
@given(ENTITY_LISTS, ENTITY_LISTS)
def test_metrics_match_their_definitions(gold, predicted):
    doc = annotate_doc(BLANK(TEXT), predicted)
    sentence = build_scored_record(doc, Record(TEXT, tuple(gold)))
    metrics = measure(Predictions([sentence], 1.0))
    correct = set(gold) & set(predicted)
    assert metrics["ents_f"] == pytest.approx(2 * len(correct) / (len(gold) + len(predicted)))
    assert entity_counts([sentence]).tolist() == [[len(correct), len(predicted), len(gold)]]
    scores = build_scorer()([Example(doc, annotate_doc(BLANK(TEXT), gold))])
    assert scores == {key: metrics[key] for key in scores}
    assert metrics["calibration"]["support"] == len(predicted)
    assert metrics["tags"]["micro"]["support"] == sum(end - start for start, end, _ in gold)

    outcomes = list(classify_outcomes(sentence))
    assert [outcome.gold for outcome in outcomes if outcome.gold] == gold
    assert {entity for outcome in outcomes for entity in outcome.predicted} == set(predicted)
    assert {outcome.gold for outcome in outcomes if outcome.kind == "correct"} == correct

    hits = [
        inner in correct
        for inner in gold
        if any(e.start <= inner.start and inner.end <= e.end and e[:2] != inner[:2] for e in gold)
    ]
    expected = {"r": sum(hits) / len(hits), "support": len(hits)} if hits else None
    assert metrics["nested_recall"] == expected
    assert ("inside another" in format_metrics(metrics)) == bool(hits)


@pytest.mark.parametrize(
    ("predicted", "kinds", "tag_f1"),
    [
        ([(0, 4, "ORG"), (0, 2, "LOC")], ["correct", "correct"], 1),
        ([(0, 4, "ORG")], ["correct", "missed"], 8 / 10),
        ([(0, 2, "LOC")], ["missed", "correct"], 4 / 8),
        ([(0, 4, "ORG"), (0, 2, "ORG")], ["correct", "label"], 8 / 12),
        ([(0, 4, "ORG"), (0, 3, "LOC")], ["correct", "boundary"], 12 / 13),
        ([(0, 4, "ORG"), (2, 4, "LOC")], ["correct", "missed", "spurious"], 8 / 12),
    ],
)
def test_error_kinds_and_tag_f1(predicted, kinds, tag_f1):
    case = make_sentence(TEXT, [(0, 4, "ORG"), (0, 2, "LOC")], predicted)
    assert [outcome.kind for outcome in classify_outcomes(case)] == kinds
    assert measure(Predictions([case], 1.0))["tags_f"] == pytest.approx(tag_f1)


def test_dev_f1_equals_the_training_scorer(tmp_path):
    predicted = [Entity(0, 6, "ORG"), Entity(0, 2, "LOC"), Entity(4, 6, "LOC")]
    Language.component("fixed_entities", func=lambda doc: annotate_doc(doc, predicted))
    nlp = spacy.blank("zh")
    nlp.add_pipe("fixed_entities")
    path = tmp_path / "dev.jsonl"
    row = f'{{"text": "{TEXT}", "ents": [[0, 6, "ORG"], [0, 4, "ORG"], [0, 2, "LOC"]]}}'
    path.write_text(row, encoding="utf-8")
    records = [*read_records(path), Record(TEXT, (Entity(0, 2, "LOC"),), unknown=((2, 6),))]
    examples = [Example(nlp(example.x), example.y) for example in to_examples(nlp, records)]
    expected = 100 * build_scorer()(examples)["ents_f"]
    assert evaluate_dev(nlp, records).f1 == pytest.approx(expected)
