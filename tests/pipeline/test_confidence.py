"""Confidence, candidates, n-best and entities set earlier, as a user sees them."""

import json
from collections import Counter

import numpy as np
import pytest
from spacy.tokens import Doc, DocBin, Span

from spacy_bert_crf.schemes.extensions import get_character_marginals, get_inside_probabilities
from spacy_bert_crf.training.calibration import fit_temperature
from spacy_bert_crf.util.errors import UserError
from tests import tiny


def test_confidence_sums_the_taggings_that_contain_the_entity(build_pipeline):
    nlp = build_pipeline({"components.ner_crf.n_best": 1000, "components.ner_crf.candidates": 1e-6})
    nlp.get_pipe("ner_crf").cfg["temperature"] = 1.3
    doc = nlp("张 三在京")
    totals = Counter()
    for probability, ents in doc._.n_best:
        totals.update({(e.start, e.end, e.label_): probability for e in ents})
    assert sum(tagging.probability for tagging in doc._.n_best) == pytest.approx(1)
    assert doc._.n_best[0].ents == doc.ents
    for spans in (doc.ents, doc.spans["candidates"]):
        for span in spans:
            expected = totals[span.start, span.end, span.label_]
            assert span._.confidence == pytest.approx(expected, abs=1e-5)
    assert len(doc.spans["candidates"]) == len(totals) == 30


def test_confidence_survives_docbin(nlp):
    nlp.get_pipe("ner_crf").settings.n_best = 2
    doc = nlp("张三在北京。")
    data = DocBin(store_user_data=True, docs=[doc]).to_bytes()
    (copy,) = DocBin(store_user_data=True).from_bytes(data).get_docs(nlp.vocab)
    assert tiny.get_scored_entities(copy) == tiny.get_scored_entities(doc) != []
    assert [t.probability for t in copy._.n_best] == [t.probability for t in doc._.n_best]


def test_threshold(nlp):
    text, settings = "张三在北京。欧阳去大学工作。", nlp.get_pipe("ner_crf").settings
    ents = sorted(nlp(text).ents, key=lambda ent: ent._.confidence)
    settings.threshold = ents[1]._.confidence
    assert {e.start for e in nlp(text).ents} == {e.start for e in ents[1:]}
    settings.threshold = 90
    with pytest.raises(UserError, match="from 0 to 1"):
        nlp(text)


def test_calibration_lowers_overconfidence_and_keeps_the_entities(nlp):
    dev, text = tiny.make_examples(nlp, 60), "张三在北京。"
    for example in dev[::3]:
        example.reference.ents = []
    before = nlp(text)
    assert fit_temperature(nlp, nlp.get_pipe("ner_crf"), dev) > 1.5
    assert tiny.get_entities(nlp(text)) == tiny.get_entities(before)
    assert nlp(text).ents[0]._.confidence < before.ents[0]._.confidence


def test_a_dictionary_constrains_decoding(nlp):
    ruler = nlp.add_pipe("entity_ruler", before="ner_crf")
    ruler.add_patterns([{"label": "SCHOOL", "pattern": "大学", "id": "u1"}])
    ruler.add_patterns([{"label": "ORG", "pattern": "张三"}])
    doc = nlp("张三和李四去北京大学工作。")
    assert {("张三", "ORG"), ("李四", "PER"), ("大学", "SCHOOL")} <= set(tiny.get_entities(doc))
    (school,) = (ent for ent in doc.ents if ent.label_ == "SCHOOL")
    assert (school.ent_id_, school._.confidence) == ("u1", 1.0)
    nlp.get_pipe("ner_crf").settings.overwrite = True
    assert tiny.get_entities(nlp("张三去北京大学工作。")) == [("张三", "PER"), ("北京大学", "ORG")]


@pytest.mark.parametrize("kind", ["blocked", "outside"])
def test_tokens_marked_as_no_entity(nlp, kind):
    doc = nlp.make_doc("张三在北京。")
    doc.set_ents([], **{kind: [Span(doc, 0, 2)]}, default="unmodified")
    assert tiny.get_entities(nlp(doc)) == [("北京", "LOC")]


def test_a_second_pass_keeps_each_confidence(nlp):
    doc = nlp("王五去杭州大学")
    before = tiny.get_scored_entities(doc)
    nlp.get_pipe("ner_crf").settings.candidates = 0.1
    assert tiny.get_scored_entities(nlp(doc)) == before
    assert min(confidence for *_, confidence in before) < 1


def test_another_label_does_not_inherit_a_confidence(nlp):
    ruler = nlp.add_pipe("entity_ruler", config={"overwrite_ents": True})
    ruler.add_patterns([{"label": "X", "pattern": "北京", "id": "old"}])
    doc = nlp("张三在北京。")
    assert [ent._.confidence is None for ent in doc.ents] == [False, True]
    nlp.get_pipe("ner_crf").settings.overwrite = True
    nlp.disable_pipe("entity_ruler")
    assert [(ent.label_, ent.id_) for ent in nlp(doc).ents] == [("PER", ""), ("LOC", "")]


@pytest.mark.parametrize("scheme", ["BIO", "BMES"])
def test_character_marginals_match_enumeration(build_pipeline, scheme):
    settings = {"n_best": 1000, "marginals": True, "scheme": scheme}
    nlp = build_pipeline({f"components.ner_crf.{key}": value for key, value in settings.items()})
    nlp.get_pipe("ner_crf").cfg["temperature"] = 1.3
    preset = nlp.make_doc("张三 在京")
    preset.ents = [Span(preset, 1, 3, "NEW")]
    for doc in nlp.pipe(["", " ", "\n张 三\n在京 ", preset]):
        labels, actual = get_character_marginals(doc)
        expected = np.zeros((len(doc.text), len(labels)))
        for probability, ents in doc._.n_best:
            for ent in ents:
                expected[ent.start_char : ent.end_char, labels.index(ent.label_)] += probability
        np.testing.assert_allclose(actual, expected, atol=1e-5)
        np.testing.assert_allclose(get_inside_probabilities(doc), expected.sum(axis=1), atol=1e-5)
    assert get_character_marginals(doc[:2].as_doc(copy_user_data=True)) is None


@pytest.mark.parametrize("text", ["王五去杭州大学", "今天天气很好。"])
def test_confidence_survives_json_and_a_second_pass(nlp, text):
    doc = nlp(text)
    serialized = json.dumps(doc.to_json(underscore=["confidence"]))
    restored = Doc(nlp.vocab).from_json(json.loads(serialized))
    assert tiny.get_scored_entities(restored) == tiny.get_scored_entities(doc)
    assert tiny.get_scored_entities(nlp(restored)) == tiny.get_scored_entities(doc)


def test_labels_with_the_same_offsets_keep_their_confidence_in_json(nlp):
    nlp.get_pipe("ner_crf").settings.candidates = 1e-6
    doc = nlp("王五去杭州大学")
    restored = Doc(nlp.vocab).from_json(doc.to_json(underscore=["confidence"]))
    actual, expected = ([s._.confidence for s in d.spans["candidates"]] for d in (restored, doc))
    assert actual == expected
    assert len({(span.start, span.end) for span in doc.spans["candidates"]}) < len(expected)


@pytest.mark.parametrize("tokens", [slice(0, 3), slice(3, 6)])
def test_as_doc_keeps_confidence_and_drops_n_best(nlp, tokens):
    nlp.get_pipe("ner_crf").settings.n_best = 2
    span = nlp("张三在北京。")[tokens]
    doc = span.as_doc(copy_user_data=True)
    assert doc._.n_best == []
    assert [ent._.confidence for ent in doc.ents] == [span.ents[0]._.confidence]
