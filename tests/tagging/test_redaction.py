import json
import re

import numpy as np
import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from spacy_bert_crf.schemes.documents import set_nested_spans
from spacy_bert_crf.schemes.extensions import get_inside_probabilities, set_character_marginals
from spacy_bert_crf.tagging.job import tag_file
from spacy_bert_crf.tagging.journal import get_job_directory
from spacy_bert_crf.tagging.masks import MaskExtractor
from spacy_bert_crf.util.errors import UserError

TEXTS = ["张三在北京。", "孙七于2024年到南京大学。", "今天天气很好。", "王五 和 Tom 去苏州"]
VOCAB = spacy.vocab.Vocab()


def create_doc(probabilities, entities):
    doc = Doc(VOCAB, words=["字"] * len(probabilities), spaces=[False] * len(probabilities))
    set_nested_spans(doc, [Span(doc, *entity) for entity in entities])
    inside = np.array(probabilities, dtype=np.float32)
    set_character_marginals(doc, ("LOC", "PER"), np.outer(inside, [0.25, 0.75]), inside)
    return doc


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([0, 0.125, 0.25, 1]), min_size=8, max_size=8),
    st.lists(st.tuples(st.integers(0, 5), st.integers(1, 3), st.sampled_from(["LOC", "PER"]))),
)
def test_masks_cover_exactly_the_entities_and_probable_characters(probabilities, spans):
    entities = [(start, start + length, label) for start, length, label in spans]
    masks = MaskExtractor(0.25).extract_result(create_doc(probabilities, entities)).ents
    expected = {index for index, probability in enumerate(probabilities) if probability >= 0.25}
    expected |= {index for start, end, _ in entities for index in range(start, end)}
    assert [index for start, end, *_ in masks for index in range(start, end)] == sorted(expected)


def test_probable_characters_extend_an_entity_but_do_not_join_two():
    doc = create_doc([0.5] * 7, [(1, 2, "PER"), (3, 4, "PER"), (4, 6, "LOC")])
    masks = [mask[:3] for mask in MaskExtractor().extract_result(doc).ents]
    assert masks == [(0, 3, "PER"), (3, 4, "PER"), (4, 6, "LOC"), (6, 7, "PER")]


@pytest.mark.parametrize("threshold", [0, 0.001, 0.5])
def test_a_trained_pipeline_masks_by_probability(trained_path, write_file, tmp_path, threshold):
    input_path, output = write_file("in.txt", "\n".join(TEXTS)), tmp_path / "out.jsonl"
    tag_file(trained_path, input_path, output, format="redacted", threshold=threshold)
    nlp = spacy.load(trained_path, config={"components.ner_crf.marginals": True})
    for doc, line in zip(nlp.pipe(TEXTS), output.read_bytes().splitlines(), strict=True):
        is_visible = get_inside_probabilities(doc) < threshold
        for span in doc.ents:
            is_visible[span.start_char : span.end_char] = False
        record = json.loads(line)
        expected = "".join(np.array(list(doc.text))[is_visible])
        assert re.sub(r"\[[A-Z]+\]", "", record["text"]) == expected
        assert all(
            record["text"][e["start"] : e["end"]] == f"[{e['label']}]" for e in record["ents"]
        )


def test_no_field_or_log_repeats_the_text(tag_to_records, write_file, caplog):
    safe_fields = {"id": "a-17", "count": 3, "day": "2024-01-02", "is_read": True}
    unsafe_fields = {
        **{"text": "张三的信", "tokens": ["张", "三"], "meta": {"name": "张三"}, "张三": 1},
        **{"city": "new_york", "word": "York", "url": "x.com/New-York", "quoted": "%E5%BC%A0"},
    }
    records = [
        {"body": "张三在New York", **safe_fields, **unsafe_fields},
        {"id": 2, "body": "张三炸", "name": "Smith"},
        {"id": 3, "body": ["张三"]},
    ]
    path = write_file("in.jsonl", "\n".join([*map(json.dumps, records), '{"body": "张三']))
    valid, *invalid = tag_to_records(path, format="redacted", text_column="body")
    assert [ent["text"] for ent in valid.pop("ents")] == ["[PER]", "[LOC]"]
    assert valid == {"text": "[PER]在[LOC]", **safe_fields}
    errors = "".join(record.pop("error") for record in invalid)
    assert invalid == [{"text": "", "ents": [], **fields} for fields in ({"id": 2}, {"id": 3}, {})]
    assert "RuntimeError" in errors and not re.search("张|boom", errors + caplog.text)
    assert "dropped 10 field values" in caplog.text


def test_a_missing_header_is_not_quoted(tag_to_records, write_file):
    with pytest.raises(UserError, match="the first row is not shown"):
        tag_to_records(write_file("in.csv", "1,张三\n"), format="redacted")


def test_a_resumed_job_has_no_text_in_its_journal(
    ruler_path, write_file, run_until_killed, tmp_path
):
    input_path, output = (
        write_file("in.txt", "张三在此\n炸\n" * 8 + "张三亡"),
        tmp_path / "out.jsonl",
    )
    run_until_killed(ruler_path, input_path, output, format="redacted")
    journal = (get_job_directory(output) / "results.jsonl").read_text("ascii")
    assert "PER" in journal and not re.search(r"\\u|boom", journal)
    assert tag_file(ruler_path, input_path, output, format="redacted", resume=True).resumed == 16
    texts = [json.loads(line)["text"] for line in output.read_bytes().splitlines()]
    assert texts == ["[PER]在此", ""] * 8 + ["[PER]亡"]
