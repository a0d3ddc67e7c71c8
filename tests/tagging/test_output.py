import datetime
import decimal
import io
import json
import os
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spacy
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_bert_crf.cli import app
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.io.rows import Result, Row
from spacy_bert_crf.io.writers import parquet
from spacy_bert_crf.io.writers.view import write_view
from spacy_bert_crf.tagging.job import tag_file
from spacy_bert_crf.util.errors import UserError

TEXTS = ["张三张三在北京市", "# 😀 张三  in New York, 2024", "没有"]


@pytest.fixture
def input_path(write_file):
    return write_file("in.jsonl", "".join(json.dumps({"id": 7, "text": t}) + "\n" for t in TEXTS))


@pytest.mark.parametrize("model", ["ruler_path", "english_ruler_path"])
@pytest.mark.parametrize(
    ("name", "format"),
    [("o.jsonl", None), ("o.bio", None), ("o.spacy", None), ("o.jsonl", "doccano")],
)
def test_output_reads_back_as_training_data(request, input_path, tmp_path, model, name, format):
    model = request.getfixturevalue(model)
    tag_file(model, input_path, tmp_path / name, format=format)
    expected = [
        (doc.text, [(e.start_char, e.end_char, e.label_) for e in doc.ents])
        for doc in spacy.load(model).pipe(TEXTS)
    ]
    assert [(r.text, list(r.entities)) for r in read_records(tmp_path / name)] == expected


def test_bio_keeps_an_invalid_record_as_a_comment(ruler_path, write_file, tmp_path):
    tag_file(ruler_path, write_file("in.txt", "炸\n张三\n"), tmp_path / "o.bio")
    comment, sentence, _ = (tmp_path / "o.bio").read_text("utf-8").split("\n\n")
    assert comment.startswith("# record = ") and "boom" in comment
    assert sentence == "张\tB-PER\n三\tI-PER"
    assert [record.text for record in read_records(tmp_path / "o.bio")] == ["张三"]


def test_docbin_keeps_confidence_and_fields(ruler_path, write_file, tmp_path):
    lines = [{"text": "张三", "id": 2**70, "meta": {"a": 1}}, {"text": ""}, {"id": 3}]
    tag_file(
        ruler_path, write_file("in.jsonl", "\n".join(map(json.dumps, lines))), tmp_path / "o.spacy"
    )
    valid, blank, invalid = (
        DocBin().from_disk(tmp_path / "o.spacy").get_docs(spacy.blank("zh").vocab)
    )
    assert valid.ents[0]._.confidence == 0.5
    assert valid.user_data["fields"] == {"id": str(2**70), "meta": {"a": 1}}
    assert blank.text == "" and "is missing" in invalid.user_data["fields"]["error"]


def test_doccano_gets_utf16_offsets_and_the_same_keys_in_every_row(
    ruler_path, write_file, tmp_path
):
    fields = {"data": "custom", "filename": None, "entities": [[0, 1, "OLD"]]}
    path = write_file("in.jsonl", json.dumps({"text": "😀😀张三在这里", **fields}) + "\n{broken")
    tag_file(ruler_path, path, tmp_path / "o.jsonl", format="doccano")
    valid, invalid = map(json.loads, (tmp_path / "o.jsonl").read_bytes().splitlines())
    assert valid == {"text": "😀😀张三在这里", "label": [[4, 6, "PER"]], "meta": fields}
    assert invalid.keys() == valid.keys() and "invalid JSON" in invalid["meta"]["error"]
    assert read_records(tmp_path / "o.jsonl")[0].entities == ((2, 4, "PER"),)


@pytest.mark.parametrize("format", ["jsonl", "doccano"])
def test_an_invalid_record_is_not_read_back_as_having_no_entities(
    ruler_path, write_file, tmp_path, format
):
    tag_file(ruler_path, write_file("in.txt", "炸\n没有\n"), tmp_path / "o.jsonl", format=format)
    assert [record.text for record in read_records(tmp_path / "o.jsonl")] == ["没有"]


def test_label_studio_tasks(ruler_path, input_path, tmp_path):
    tag_file(ruler_path, input_path, tmp_path / "o.json", format="label-studio")
    tasks = json.loads((tmp_path / "o.json").read_bytes())
    assert [task["data"] for task in tasks] == [{"text": text, "id": 7} for text in TEXTS]
    assert tasks[0]["predictions"][0]["result"][2] == {
        **{"id": "e2", "from_name": "label", "to_name": "text", "type": "labels", "score": 0.25},
        "value": {"start": 5, "end": 8, "text": "北京市", "labels": ["LOC"]},
    }


def test_parquet_keeps_column_types(ruler_path, tag_to_records, tmp_path):
    columns = {"id": pa.array([1, None], pa.int16()), "blob": [b"\xff", b""]}
    columns |= {"day": [datetime.date(2024, 1, 2)] * 2, "price": [decimal.Decimal("1.50")] * 2}
    table = pa.table({"text": ["张三", None], **columns})
    pq.write_table(table, tmp_path / "in.parquet")
    assert tag_file(ruler_path, tmp_path / "in.parquet", tmp_path / "o.parquet").bad == 1
    written = pq.read_table(tmp_path / "o.parquet")
    assert written.select(list(columns)) == table.select(list(columns))
    first = tag_to_records(tmp_path / "in.parquet")[0]
    assert written["ents"][0].as_py() == first["ents"]
    assert (first["day"], first["price"], first["blob"]) == ("2024-01-02", "1.50", "/w==")


@pytest.mark.parametrize("group_size", [1, 2])
def test_parquet_takes_fields_that_vary(ruler_path, write_file, tmp_path, monkeypatch, group_size):
    monkeypatch.setattr(parquet, "_MAX_GROUP_ROWS", group_size)
    first = {"text": "a", "mixed": 1, "n": 1, "big": 2**60 + 1, "empty": {}, "flag": True}
    second = {"text": "b", "mixed": "x", "n": 0.5, "big": 0.5, "late": [1], "flag": 2.5}
    path = write_file("in.jsonl", f"{json.dumps(first)}\n{json.dumps(second)}")
    tag_file(ruler_path, path, tmp_path / "o.parquet")
    columns = pq.read_table(tmp_path / "o.parquet").to_pydict()
    assert columns["mixed"] == ["1", '"x"'] and columns["big"] == [str(2**60 + 1), "0.5"]
    assert columns["n"] == [1, 0.5] and columns["late"] == [None, [1]]
    assert columns["empty"] == ["{}", None] and columns["flag"] == ["true", "2.5"]


def test_view_colors_entities_and_escapes_control_characters(monkeypatch):
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    monkeypatch.delenv("NO_COLOR", raising=False)
    terminal = Terminal()
    write_view([(Row("", 1, "张\a\x1b[2J\x9b\u202e"), Result([(0, 2, "PER", 0.5)], []))], terminal)
    _, entity, rest = terminal.getvalue().decode().split("\x1b")
    assert entity.endswith("[张\\x07 PER 0.50]") and rest == "[0m\\x1b[2J\\x9b\\u202e\n"


def test_shards_replace_an_earlier_set(ruler_path, input_path, tmp_path):
    for size, count in [(1, 3), (2, 2)]:
        tag_file(ruler_path, input_path, tmp_path / "parts", shard_size=size)
        parts = sorted((tmp_path / "parts").iterdir())
        lines = b"".join(part.read_bytes() for part in parts).splitlines()
        assert len(parts) == count and [json.loads(line)["text"] for line in lines] == TEXTS


def test_the_input_is_never_overwritten(ruler_path, input_path, write_file, tmp_path):
    (tmp_path / "soft.jsonl").symlink_to(input_path)
    os.link(input_path, tmp_path / "hard.jsonl")
    part = write_file("parts/part-00000.jsonl", input_path.read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.jsonl")}
    for source, output in [
        *((input_path, tmp_path / name) for name in ("in.jsonl", "soft.jsonl", "hard.jsonl", ".")),
        *((part, part.parent), (part.parent, part.parent), (tmp_path, tmp_path / "new.jsonl")),
    ]:
        with pytest.raises(UserError, match="overlaps"):
            tag_file(ruler_path, source, output)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.jsonl")} == before


def test_standard_input_to_standard_output(
    ruler_path, input_path, tag_to_records, monkeypatch, capfd
):
    with input_path.open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        tag_file(ruler_path, "-")
    assert list(map(json.loads, capfd.readouterr().out.splitlines())) == tag_to_records(input_path)


def test_exit_status_reports_invalid_records(ruler_path, write_file):
    for text, status in [("张三", 0), ("张三\n炸", 3)]:
        result = CliRunner().invoke(app, ["tag", str(ruler_path), str(write_file("in.txt", text))])
        assert result.exit_code == status and len(result.stdout.splitlines()) == len(text.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "xml"}, "unknown output format"),
        ({"format": "parquet"}, "pass --output"),
        ({"output": "o.xlsx"}, "cannot infer the format"),
        ({"resume": True}, "need --output"),
        ({"workers": 2}, "need --ray"),
        ({"shard_size": 0}, "1 or more"),
        ({"threshold": 1.5}, "got 1.5"),
        ({"threshold": float("nan")}, "got nan"),
    ],
)
def test_invalid_options_are_refused(ruler_path, input_path, options, message):
    with pytest.raises(UserError, match=message):
        tag_file(ruler_path, input_path, **options)
