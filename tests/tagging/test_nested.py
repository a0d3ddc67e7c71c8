import io
import json

import pyarrow.parquet as pq
import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import DocBin

from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.io.rows import Result, Row
from spacy_bert_crf.io.writers.formats import FORMATS
from spacy_bert_crf.schemes.documents import get_entity_spans, set_nested_spans
from spacy_bert_crf.schemes.entity import Entity, sort_entities
from spacy_bert_crf.schemes.extensions import get_confidence, set_confidence
from spacy_bert_crf.tagging.tagger import EntityExtractor


@st.composite
def tagged_rows(draw):
    """Entities may nest, cross, or share a range."""
    text = draw(st.text("北京大学😀", min_size=1, max_size=7))
    ranges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    spans = draw(st.lists(st.tuples(ranges, st.sampled_from(["LOC", "ORG"])), max_size=5))
    entities = sort_entities(Entity(*offsets, label) for offsets, label in spans)
    ents = [(*entity, 1 / (index + 2)) for index, entity in enumerate(entities)]
    return Row("in", 1, text), Result(ents, [(index, index + 1) for index in range(len(text))])


def read_scored_entities(path, format):
    if format == "spacy":
        docs = DocBin(store_user_data=True).from_disk(path).get_docs(spacy.vocab.Vocab())
        return [
            [(s.start_char, s.end_char, s.label_, get_confidence(s)) for s in get_entity_spans(doc)]
            for doc in docs
        ]
    if format == "label-studio":
        tasks = json.loads(path.read_bytes())
        regions = [[(r["value"], r["score"]) for r in t["predictions"][0]["result"]] for t in tasks]
        return [[(v["start"], v["end"], *v["labels"], p) for v, p in task] for task in regions]
    keys = ("start", "end", "label", "confidence")
    records = pq.read_table(path)["ents"].to_pylist()
    return [[tuple(ent[key] for key in keys) for ent in ents] for ents in records]


@pytest.mark.parametrize("format", ["jsonl", "doccano", "bio", "spacy", "label-studio", "parquet"])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(rows=st.lists(tagged_rows(), min_size=1, max_size=3))
def test_nested_entities_round_trip(tmp_path_factory, format, rows):
    # `read_records` takes trailing records without entities as unfinished annotation.
    rows = [*rows, (Row("in", 1, "张三"), Result([(0, 2, "PER", 0.5)], [(0, 1), (1, 2)]))]
    path = tmp_path_factory.getbasetemp() / f"nested{FORMATS[format].suffixes[0]}"
    with path.open("wb") as file:
        FORMATS[format].write(rows, file)
    if format in ("spacy", "label-studio", "parquet"):
        assert read_scored_entities(path, format) == [result.ents for _, result in rows]
    if format != "label-studio":
        expected = [(row.text, [ent[:3] for ent in result.ents]) for row, result in rows]
        assert [(record.text, list(record.entities)) for record in read_records(path)] == expected


def test_results_list_outer_entities_first_and_apply_the_threshold():
    doc = spacy.blank("zh")("北京大学的张三")
    inner, outer = doc.char_span(0, 2, "LOC"), doc.char_span(0, 4, "ORG")
    doc.set_ents([outer, doc.char_span(5, 7, "PER")])
    set_nested_spans(doc, [inner, outer])
    set_confidence(outer, 0.5)
    set_confidence(inner, 0.75)
    expected = [(0, 4, "ORG", 0.5), (0, 2, "LOC", 0.75), (5, 7, "PER", None)]
    assert EntityExtractor().extract_result(doc).ents == expected
    assert EntityExtractor(threshold=0.75).extract_result(doc).ents == expected[1:]


def test_view_nests_brackets():
    ents = [(0, 4, "ORG", 0.5), (0, 2, "LOC", None), (4, 6, "PER", None)]
    FORMATS["view"].write(
        [(Row("in", 1, "北京大学张三。"), Result(ents, []))], file := io.BytesIO()
    )
    assert file.getvalue().decode() == "[[北京 LOC]大学 ORG 0.50][张三 PER]。\n"
