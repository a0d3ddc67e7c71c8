"""Nested entities, from gold data to `doc.spans["sc"]`."""

from collections import Counter

import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_bert_crf.distillation.distill import distill_pipeline
from spacy_bert_crf.schemes.documents import get_entity_spans, set_nested_spans
from spacy_bert_crf.schemes.entity import Entity, select_outermost, split_by_depth
from spacy_bert_crf.schemes.extensions import get_character_marginals, get_inside_probabilities
from spacy_bert_crf.schemes.nesting import assign_sequences
from spacy_bert_crf.schemes.record import COMPLETE_LABELS
from spacy_bert_crf.training.calibration import fit_temperature
from spacy_bert_crf.training.train import train_pipeline
from tests import tiny
from tests.pipeline.test_component import train_on_batch

GOLD = {
    "张三去北京大学工作。": [(0, 2, "PER"), (3, 7, "ORG"), (3, 5, "LOC")],
    "上海大学位于上海": [(0, 4, "ORG"), (0, 2, "LOC"), (6, 8, "LOC")],
    "李四在北京。": [(0, 2, "PER"), (3, 5, "LOC")],
}
TEXT = next(iter(GOLD))
HMM = {"@architectures": "spacy-bert-crf.HMM.v1"}


def make_example(nlp, text, entities, default="outside"):
    gold = nlp.make_doc(text)
    outermost = select_outermost(Entity(*entity) for entity in entities)
    gold.set_ents([gold.char_span(*entity) for entity in outermost], default=default)
    set_nested_spans(gold, [gold.char_span(*entity) for entity in entities])
    return Example(nlp.make_doc(text), gold)


def get_offsets(spans):
    return [(span.start_char, span.end_char, span.label_) for span in spans]


def get_nested_offsets(doc):
    return get_offsets(doc.spans["sc"])


def initialize_pipeline(tiny_bert, decoder="CRF", **settings):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("zh")
    model = {
        "@architectures": "spacy-bert-crf.Tagger.v1",
        "tok2vec": {"@architectures": "spacy-bert-crf.Tok2VecTransformer.v1", "name": tiny_bert},
        "encoder": {"@architectures": "spacy-bert-crf.BiLSTM.v1", "width": 16},
        "decoder": {"@architectures": f"spacy-bert-crf.{decoder}.v1"},
    }
    nlp.add_pipe("ner_crf", config={"model": HMM if decoder == "HMM" else model, **settings})
    batch = [make_example(nlp, *item) for item in GOLD.items()]
    nlp.initialize(lambda: batch)
    return nlp, batch


@pytest.fixture(scope="module")
def nested_path(tiny_bert, tmp_path_factory):
    nlp, batch = initialize_pipeline(tiny_bert)
    train_on_batch(nlp, batch, 60)
    nlp.to_disk(path := tmp_path_factory.mktemp("nested"))
    return path


@given(st.sets(st.tuples(st.integers(0, 12), st.integers(1, 6), st.sampled_from("AB")), max_size=8))
def test_assignment_has_no_overlap_or_duplicate(ranges):
    entities = [Entity(start, start + length, label) for start, length, label in ranges]
    sequences = assign_sequences(entities, 8)
    assert sorted(sum(sequences, [])) == sorted(entities)
    assert all(len(split_by_depth(sequence)) <= 1 for sequence in sequences)
    assert sorted(*assign_sequences(entities, 1)) == select_outermost(entities)


@pytest.mark.parametrize("decoder", ["MEMM", "Softmax", "HMM"])
def test_other_decoders_learn_nested_entities(tiny_bert, decoder, tmp_path):
    nlp, batch = initialize_pipeline(tiny_bert, decoder)
    train_on_batch(nlp, batch, 40)
    nlp.to_disk(tmp_path)
    assert get_nested_offsets(spacy.load(tmp_path)(TEXT)) == GOLD[TEXT]


def test_ents_are_outermost_and_the_span_group_has_all(nested_path):
    nlp = spacy.load(nested_path)
    nlp.get_pipe("ner_crf").add_label("DATE")
    docs = list(nlp.pipe(["", *GOLD, " "]))
    assert [get_nested_offsets(doc) for doc in docs] == [[], *GOLD.values(), []]
    assert tiny.get_entities(docs[1]) == [("张三", "PER"), ("北京大学", "ORG")]


def test_probabilities_match_enumeration(tiny_bert):
    nlp, _ = initialize_pipeline(tiny_bert, n_best=1000, candidates=1e-6, marginals=True)
    nlp.get_pipe("ner_crf").cfg["temperature"] = 4.0
    doc = nlp("北 京")
    totals, inside, by_label = Counter(), np.zeros(3), np.zeros((3, 3))
    labels, actual_by_label = get_character_marginals(doc)
    for probability, spans in doc._.n_best:
        totals.update(dict.fromkeys(get_offsets(spans), probability))
        is_inside = np.zeros((3, 3), dtype=bool)
        for start, end, label in get_offsets(spans):
            is_inside[start:end, labels.index(label)] = True
        by_label += probability * is_inside
        inside += probability * is_inside.any(axis=1)
    assert len(doc._.n_best) == 19**2
    assert doc._.n_best[0].ents == tuple(doc.spans["sc"])
    spans = [*doc.spans["sc"], *doc.spans["candidates"]]
    assert dict(zip(get_offsets(spans), (s._.confidence for s in spans))) == pytest.approx(
        totals, abs=1e-5
    )
    nlp.get_pipe("ner_crf").settings.n_best = 30
    top_probabilities = [tagging.probability for tagging in nlp(doc.text)._.n_best]
    assert top_probabilities == pytest.approx([t.probability for t in doc._.n_best[:30]])
    np.testing.assert_allclose(actual_by_label, by_label, atol=1e-5)
    np.testing.assert_allclose(get_inside_probabilities(doc), inside, atol=1e-5)


def test_preset_entity_stays_outermost_and_can_contain_predictions(nested_path):
    nlp = spacy.load(nested_path)
    for preset, inner in [((3, 7, "SCHOOL"), [(3, 5, "LOC")]), ((3, 5, "CITY"), [])]:
        doc = nlp.make_doc(TEXT)
        doc.ents = [Span(doc, *preset)]
        spans = get_nested_offsets(nlp(doc))
        assert [span for span in spans if 3 <= span[0] < preset[1]] == [preset, *inner]
        assert preset in get_offsets(doc.ents)


def test_confidence_survives_json_and_a_second_pass(nested_path):
    nlp = spacy.load(nested_path)
    doc = nlp(TEXT)
    expected = [span._.confidence for span in doc.spans["sc"]]
    restored = Doc(nlp.vocab).from_json(doc.to_json(underscore=["confidence"]))
    assert [span._.confidence for span in restored.spans["sc"]] == expected
    for first_pass in (doc, restored):
        assert [span._.confidence for span in get_entity_spans(nlp(first_pass))] == expected


def test_calibration_scores_inner_entities(nested_path):
    nlp = spacy.load(nested_path)
    correct, flat = ([make_example(nlp, TEXT, GOLD[TEXT][:n]) for _ in range(20)] for n in (3, 2))
    temperatures = [fit_temperature(nlp, nlp.get_pipe("ner_crf"), dev) for dev in (correct, flat)]
    assert temperatures[0] <= 1 < temperatures[1]


def test_partial_labels_do_not_forbid_an_unmarked_outer_entity(nested_path):
    nlp = spacy.load(nested_path)
    partial = make_example(nlp, TEXT, [(3, 5, "LOC")], default="missing")
    partial.reference.user_data[COMPLETE_LABELS] = ("LOC",)
    complete = make_example(nlp, TEXT, [(0, 2, "PER"), (3, 5, "LOC")])
    pipe = nlp.get_pipe("ner_crf")
    losses = [pipe.get_loss([eg], pipe.model.predict([eg.x]))[0] for eg in (partial, complete)]
    assert losses[0] < 0.1 < losses[1]


def test_rare_overlaps_add_no_sequence_and_are_logged(caplog):
    nlp = spacy.blank("zh")
    pipe = nlp.add_pipe("ner_crf", config={"model": HMM})
    examples = [*tiny.make_examples(nlp, 200), make_example(nlp, TEXT, GOLD[TEXT])]
    nlp.initialize(lambda: examples)
    assert pipe.scheme.depth == 1
    assert "sc" not in nlp(TEXT).spans
    assert "1 of" in caplog.text


@pytest.mark.parametrize("in_advance", [True, False], ids=["fit_structure", "update"])
def test_flat_pipeline_continues_on_nested_data(nlp, in_advance):
    batch, expected = [make_example(nlp, *item) for item in GOLD.items()], nlp(TEXT).ents
    if in_advance:
        nlp.get_pipe("ner_crf").fit_structure(batch)
        assert get_nested_offsets(nlp(TEXT)) == get_offsets(expected)
    train_on_batch(nlp, batch, 50)
    assert get_nested_offsets(nlp(TEXT)) == GOLD[TEXT]


def test_default_config_and_its_student_learn_nested_data(toy_overrides, tmp_path):
    rows = [
        {"text": text, "ents": [Entity(*entity)._asdict() for entity in entities]}
        for text, entities in GOLD.items()
    ]
    data = tiny.write_jsonl(tmp_path / "nested.jsonl", rows * 30)
    overrides = toy_overrides | {"paths.train": str(data), "paths.dev": str(data)}
    overrides["training.max_steps"] = 80
    config = tiny.CONFIGS / "bert_bilstm_crf.cfg"
    teacher = train_pipeline(config, tmp_path / "teacher", overrides=overrides)
    distill_pipeline(teacher, tmp_path / "student", data, data, steps=30)
    for path in (teacher, tmp_path / "student"):
        assert get_nested_offsets(spacy.load(path)(TEXT)) == GOLD[TEXT]
