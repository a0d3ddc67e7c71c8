"""`tag` replaces only its own earlier output, and only with a complete one."""

import json
import stat

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spacy
from spacy.tokens import DocBin

from spacy_bert_crf.io.writers.formats import FORMATS
from spacy_bert_crf.tagging import engine
from spacy_bert_crf.tagging.job import tag_file
from spacy_bert_crf.tagging.journal import get_job_directory
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.outputs import lock_output


@pytest.fixture
def input_path(write_file):
    return write_file("in.txt", "\n张三在北京市\n炸\n张三")


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("shard_size", [None, 1])
def test_an_earlier_output_is_replaced_and_stays_private(
    ruler_path, input_path, tmp_path, format, shard_size
):
    output = tmp_path / "out"
    tag_file(ruler_path, input_path, output, format=format, shard_size=shard_size)
    for path in filter(type(output).is_file, [output, *output.glob("*")]):
        path.chmod(0o600)
    input_path.write_text("张三\n" * 6, "utf-8")
    assert (
        tag_file(ruler_path, input_path, output, format=format, shard_size=shard_size).records == 6
    )
    assert {get_mode(path) for path in list(output.glob("*")) or [output]} == {0o600}
    assert sorted(tmp_path.iterdir()) == [input_path, output]


def serialize_parquet(table):
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer)
    return buffer.getvalue().to_pybytes()


GOLD_ENTITY = {"start": 0, "end": 2, "label": "PER"}
FOREIGN_FILES = [
    ("jsonl", json.dumps({"text": "张三"})),
    ("jsonl", json.dumps({"text": "张三", "ents": [GOLD_ENTITY]})),
    ("jsonl", '{"text": "a", "ents": []}\n{"text": "b", "note": 1}'),
    ("doccano", json.dumps({"id": 1, "text": "张三", "label": [[0, 2, "PER"]]})),
    ("label-studio", '[\n{"data": {"text": "a"}, "predictions": [], "annotations": []}\n]'),
    ("bio", "张 B-PER\n三 I-PER\n"),
    ("view", "notes\n[see RFC] 1\nmore notes\n"),
    ("parquet", serialize_parquet(pa.table({"text": ["张三"]}))),
    ("spacy", DocBin(docs=[spacy.blank("zh")("张三")], store_user_data=True).to_bytes()),
    ("spacy", DocBin(docs=[spacy.blank("zh")("张三")]).to_bytes()),
    ("spacy", b"x\x9c\xff\x00"),
]


@pytest.mark.parametrize(("format", "content"), FOREIGN_FILES, ids=[f for f, _ in FOREIGN_FILES])
def test_a_foreign_file_is_kept(ruler_path, input_path, write_file, tmp_path, format, content):
    path = write_file(f"out/part-00000{FORMATS[format].suffixes[0]}", content)
    expected = read_tree(tmp_path)
    for output in (path, path.parent):
        with pytest.raises(UserError, match="an earlier output of `tag`"):
            tag_file(ruler_path, input_path, output, format=format)
    assert read_tree(tmp_path) == expected


def test_bio_without_a_comment_is_replaced_only_as_a_shard(ruler_path, input_path, write_file):
    path = write_file("out/part-00000.bio", "张\tB-PER\n三\tI-PER\n\n")
    with pytest.raises(UserError, match="an earlier output"):
        tag_file(ruler_path, input_path, path)
    assert tag_file(ruler_path, input_path, path.parent, format="bio").records == 4


@pytest.mark.parametrize("content", ["", "\ufeff", "\n \n", "炸\n\n炸"])
@pytest.mark.parametrize("shard_size", [None, 2])
def test_an_input_without_text_keeps_the_earlier_output(
    ruler_path, input_path, write_file, tmp_path, content, shard_size
):
    empty_path = write_file("empty.txt", content)
    tag_file(ruler_path, empty_path, tmp_path / "out", shard_size=shard_size)
    tag_file(ruler_path, input_path, tmp_path / "out", shard_size=shard_size)
    expected = read_tree(tmp_path)
    with pytest.raises(UserError, match="no text that could be tagged"):
        tag_file(ruler_path, empty_path, tmp_path / "out", shard_size=shard_size)
    assert read_tree(tmp_path) == expected


def test_a_second_writer_is_refused(ruler_path, input_path, tmp_path):
    with lock_output(tmp_path / "out"), pytest.raises(UserError, match="another process"):
        tag_file(ruler_path, input_path, tmp_path / "out")


def test_a_file_added_during_the_job_is_kept(
    ruler_path, input_path, write_file, tmp_path, monkeypatch
):
    def load_and_add_file(name, gpu_id):
        write_file("out/notes.txt", "notes")
        return spacy.load(name)

    monkeypatch.setattr(engine, "load_pipeline", load_and_add_file)
    with pytest.raises(UserError, match="notes.txt"):
        tag_file(ruler_path, input_path, tmp_path / "out", shard_size=2)
    assert (tmp_path / "out/notes.txt").read_text() == "notes"
    job_directory = get_job_directory(tmp_path / "out")
    assert get_mode(job_directory) == 0o700
    assert [get_mode(path) for path in job_directory.iterdir()] == [0o600, 0o600]
