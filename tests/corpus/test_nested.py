"""Nested entities in records, reference Docs and `.spacy` files."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from spacy.tokens import DocBin, Span
from spacy.vocab import Vocab

from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.reader import to_examples
from spacy_bert_crf.corpus.write import create_blank_pipeline, write_records
from spacy_bert_crf.schemes.entity import Entity, select_outermost, sort_entities
from spacy_bert_crf.schemes.record import Record


@pytest.fixture(scope="module")
def nlp():
    return create_blank_pipeline("zh")


@st.composite
def generate_record(draw):
    text = "中" + draw(st.text("ab中。 😀", max_size=12))
    offsets = st.sampled_from([i for i, character in enumerate(text) if character != " "])
    spans = draw(st.lists(st.tuples(offsets, offsets, st.sampled_from("XYZ")), max_size=5))
    entities = (Entity(min(a, b), max(a, b) + 1, label) for a, b, label in spans)
    return Record(text, tuple(sort_entities(entities)))


def to_entities(spans, offset=0):
    return [Entity(s.start_char + offset, s.end_char + offset, s.label_) for s in spans]


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.lists(generate_record(), min_size=1, max_size=3))
def test_spacy_file_round_trips_nested_entities(nlp, tmp_path, repairs, records):
    path = tmp_path / "a.spacy"
    write_records(records, path, nlp, repairs)
    assert [(r.text, r.entities) for r in read_records(path)] == [
        (r.text, r.entities) for r in records
    ]
    is_nested = any(select_outermost(r.entities) != list(r.entities) for r in records)
    for doc, record in zip(DocBin().from_disk(path).get_docs(Vocab()), records, strict=True):
        assert to_entities(doc.ents) == select_outermost(record.entities)
        assert ("sc" in doc.spans) == is_nested
        assert not is_nested or to_entities(doc.spans["sc"]) == list(record.entities)


@settings(derandomize=True, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck))
@given(generate_record(), st.integers(0, 4))
def test_splitting_keeps_every_nested_entity(nlp, record, max_length):
    text, entities = "", []
    for example in to_examples(nlp, [record], max_length=max_length):
        reference = example.reference
        entities += to_entities(reference.spans.get("sc", reference.ents), len(text))
        text += example.text
    assert (text, tuple(entities)) == (record.text, record.entities)


def test_spancat_corpus_is_fully_labeled(nlp, write_file):
    doc = nlp("北京大学好")
    doc.spans["sc"] = [Span(doc, 0, 2, "LOC"), Span(doc, 0, 4, "ORG")]
    [record] = read_records(write_file(DocBin(docs=[doc]).to_bytes()))
    assert (record.entities, record.unknown) == (((0, 4, "ORG"), (0, 2, "LOC")), ())


def test_unrelated_span_group_is_not_read(nlp, read_entities):
    doc = nlp("北京大学好")
    doc.ents = [Span(doc, 0, 4, "ORG")]
    doc.spans["sc"] = [Span(doc, 4, 5, "OPINION")]
    assert read_entities(DocBin(docs=[doc]).to_bytes()) == [("北京大学好", ["北京大学/ORG"])]


def test_second_tag_column_gives_nested_entities(read_entities):
    rows = "#\tsource\t[2009]\n1\tFC\tB-ORG\tO\n2\tKiel\tI-ORG\tB-LOC\n3\tsiegt\tO\tO\n"
    assert read_entities(rows, lang="de") == [("FC Kiel siegt", ["FC Kiel/ORG", "Kiel/LOC"])]
