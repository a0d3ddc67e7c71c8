import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spacy_bert_crf.io.rows import MAX_BATCH_CHARACTERS, Row, batch_rows
from spacy_bert_crf.io.source import open_source
from spacy_bert_crf.tagging import tagger
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.loading import load_pipeline

LINES = ["张三今天在北京市参加会议。", "", "这是一个没有名字的句子，但是也要保留。", "他住在北京市"]
PROPERTY_SETTINGS = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def read_rows(path, encoding=None):
    return list(open_source(path, format=None, column="text", encoding=encoding).read_rows())


def test_each_line_gives_one_record(tag_to_records, write_file):
    records = tag_to_records(write_file("in.txt", "\n".join(LINES)))
    assert [record["text"] for record in records] == LINES
    assert records[0]["ents"] == [
        {"start": 0, "end": 2, "label": "PER", "text": "张三", "confidence": 0.25},
        {"start": 5, "end": 8, "label": "LOC", "text": "北京市", "confidence": 0.25},
    ]
    assert records[1] == {"text": "", "ents": []}


def test_encoding_can_be_named(write_file):
    assert read_rows(write_file("in.txt", "東京です".encode("sjis")), "sjis")[0].text == "東京です"
    with pytest.raises(UserError, match="unknown encoding"):
        read_rows(write_file("in.txt", "x"), "hex")


def test_a_corrupt_line_invalidates_only_its_record(tag_to_records, write_file):
    records = tag_to_records(
        write_file("in.txt", "张三\n".encode() + b"a\xffb\n" + "北京市\n".encode())
    )
    assert [record["text"] for record in records] == ["张三", "a\ufffdb", "北京市"]
    assert ["error" in record for record in records] == [False, True, False]


INVALID_LINES = {
    "{broken": "invalid JSON",
    "[1]": "not a JSON object",
    '{"id": 1}': "is missing",
    '{"text": 7}': "not a string",
    '{"text": null}': "not a string",
    '{"text": "a\\ud800"}': "lone surrogate",
    '{"text": "a", "note": "\\uDC00"}': "lone surrogate",
    '{"text": "炸"}': "RuntimeError: boom",
    '{"a":' * 50 + "1" + "}" * 50: "nested",
    "[" * 100_000: "nested",
    json.dumps({"text": "a" * 1_000_001}): "over the limit",
}


def test_invalid_records_are_kept_and_reported(tag_to_records, write_file, caplog):
    valid = '{"id": "x", "text": "张三\\ud83d\\ude00"}\n'
    records = tag_to_records(
        write_file("in.jsonl", "".join(f"{valid}{invalid}\n" for invalid in INVALID_LINES))
    )
    assert [(r["id"], len(r["ents"]), "error" in r) for r in records[::2]] == [("x", 1, False)] * 11
    for i, (record, reason) in enumerate(
        zip(records[1::2], INVALID_LINES.values(), strict=True), 1
    ):
        assert f"in.jsonl:{2 * i}: " in record["error"] and reason in record["error"]
        assert record["error"] in caplog.text
    assert (records[1]["raw"], records[5]["id"], records[7]["input_text"]) == ("{broken", 1, 7)


def test_fields_with_reserved_names_are_kept(tag_to_records, write_file):
    line = json.dumps({"body": "无", "text": "t", "ents": 1, "input_ents": 2, "error": "e"})
    assert tag_to_records(write_file("in.jsonl", line), text_column="body") == [
        {"text": "无", "ents": [], "body": "无", "input_text": "t"}
        | {"input_input_ents": 1, "input_ents": 2, "input_error": "e"}
    ]


def test_output_is_strict_json(tag_to_records, write_file):
    path = write_file("in.jsonl", '{"text": "a\\u2028\\u009b", "n": NaN}')
    assert tag_to_records(path) == [{"text": "a\u2028\x9b", "ents": [], "n": None}]


def test_directory_is_read_in_order_with_locations(tag_to_records, write_file, caplog):
    write_file("in/b/c.jsonl", '{"text": "2", "line": "custom"}')
    write_file("in/.hidden.txt", "no")
    write_file("in/photo.png", b"\x89PNG")
    records = tag_to_records(write_file("in/a.txt", "1").parent)
    assert [(r["text"], r["file"], r["line"]) for r in records] == [
        ("1", "a.txt", 1),
        ("2", "b/c.jsonl", 1),
    ]
    assert records[1]["input_line"] == "custom" and "photo.png" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", "id,body\n1,x\n", "--text-column"),
        ("in.jsonl", '{"body": "x"}\n', "--text-column"),
        ("in.json", '[\n {\n  "text": "x"\n }\n]\n', "one object on each line"),
        ("in.parquet", "not parquet", "unreadable Parquet"),
        ("in.docx", b"PK\x03\x04\x14\0\0\0" + bytes(range(255)), "not text"),
        ("in.xlsx", "not a workbook", "cannot read the workbook"),
        ("in.txt", "x" * 70_000, "characters or more"),
    ],
)
def test_unusable_input_stops_the_job(
    tag_to_records, write_file, monkeypatch, name, content, message
):
    monkeypatch.setattr("spacy_bert_crf.io.text.MAX_LINE_LENGTH", 66_000)
    with pytest.raises(UserError, match=message):
        tag_to_records(write_file(name, content))


@PROPERTY_SETTINGS
@given(st.lists(st.integers(0, 2 * MAX_BATCH_CHARACTERS), max_size=20), st.integers(1, 6))
def test_batches_keep_order_and_bounds(lengths, size):
    rows = [Row("", i, "x" * length) for i, length in enumerate(lengths)]
    batches = list(batch_rows(rows, size))
    assert [row for batch in batches for row in batch] == rows
    for batch in batches:
        assert (
            len(batch) <= size and sum(len(row.text) for row in batch[:-1]) < MAX_BATCH_CHARACTERS
        )


def test_vocabulary_stops_growing(english_ruler_path, monkeypatch):
    monkeypatch.setattr(tagger, "_MAX_VOCAB_SIZE", 0)
    nlp = load_pipeline(english_ruler_path)
    before = len(nlp.vocab.strings)
    for i in range(20):
        results = tagger.tag_batch(nlp, [f"word{i} in New York", "炸"])
        assert results[0].ents[0][2] == "LOC" and results[1].error
    assert len(nlp.vocab.strings) == before
