"""Splitting, downloading from a loopback server, and doing nothing twice."""

import hashlib
import json
import os
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import DocBin
from spacy.vocab import Vocab
from typer.testing import CliRunner

from spacy_bert_crf.cli import app
from spacy_bert_crf.corpus.datasets import DATASETS, Dataset
from spacy_bert_crf.corpus.fetch import fetch_corpus
from spacy_bert_crf.corpus.language import detect_language
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.splits import SPLITS, complete_splits
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError


def make_rows(count, words="张三来了"):
    return [{"text": f"{words} {i}", "ents": [[0, 2, "PER"]]} for i in range(count)]


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


TRAIN, TEST = json.dumps(make_rows(20)).encode(), json.dumps(make_rows(5, "李四走了")).encode()


@pytest.fixture
def server_files(monkeypatch):
    """The files that a loopback server gives for the dataset `local`."""
    files = {"/train": TRAIN, "/test": TEST}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path not in files:
                return self.send_error(404)
            data = files[self.path]
            self.send_response(200)
            self.send_header("Content-Length", str(files.get("length", len(data))))
            self.end_headers()
            self.wfile.write(data)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        dataset = Dataset(
            base_url=f"http://127.0.0.1:{server.server_port}",
            credit="A Lab",
            license="CC0",
            splits={"train": "train", "test": "test"},
            checksums={"test": hashlib.sha256(TEST).hexdigest()},
            sentence_counts={"train": 20},
        )
        monkeypatch.setitem(DATASETS, "local", dataset)
        yield files
        server.shutdown()


def test_missing_files_are_downloaded_once_with_credit(server_files, tmp_path, caplog):
    caplog.set_level("INFO")
    summary = fetch_corpus(tmp_path / "out", dataset="local", data_dir=tmp_path / "data")
    assert summary["sentences"] == {"train": 18, "dev": 2, "test": 5}
    assert read_directory(tmp_path / "data/local") == {"train": TRAIN, "test": TEST}
    assert "A Lab" in caplog.text and "CC0" in caplog.text
    server_files.clear()
    assert fetch_corpus(tmp_path / "again", dataset="local", data_dir=tmp_path / "data") == summary
    assert read_directory(tmp_path / "again") == read_directory(tmp_path / "out")


@pytest.mark.parametrize(
    ("corrupt", "kept", "message"),
    [
        (lambda files: files.update({"/test": TEST + b" "}), ["train"], "checksum"),
        (lambda files: files.update({"/train": TEST}), [], "5 sentences, not 20"),
        (lambda files: files.update(length=10_000), [], "connection closed"),
        (lambda files: files.pop("/train"), [], "404"),
    ],
)
def test_invalid_download_is_deleted(server_files, tmp_path, corrupt, kept, message):
    corrupt(server_files)
    with pytest.raises(UserError, match=message):
        fetch_corpus(tmp_path / "out", dataset="local", data_dir=tmp_path / "data")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == kept


def test_a_download_has_a_size_limit(server_files, tmp_path, monkeypatch):
    monkeypatch.setattr("spacy_bert_crf.corpus.download.MAX_DOWNLOAD_SIZE", 100)
    with pytest.raises(UserError, match="over the limit"):
        fetch_corpus(tmp_path / "out", dataset="local", data_dir=tmp_path / "data")


def test_modified_file_is_refused_and_preserved(server_files, write_file, tmp_path):
    path = write_file(b"mine", "data/local/test")
    with pytest.raises(UserError, match="not the published file"):
        fetch_corpus(tmp_path / "out", dataset="local", data_dir=tmp_path / "data")
    assert path.read_bytes() == b"mine"


def test_every_public_file_is_pinned_and_verified():
    for dataset in DATASETS.values():
        assert any(len(part) == 40 for part in dataset.base_url.split("/"))
        files = {file.split("/")[0] for file in dataset.splits.values()}
        assert files == {*dataset.checksums, *dataset.sentence_counts}


def test_the_workflows_command_takes_empty_options(write_file, tmp_path, monkeypatch):
    for split, count in zip(SPLITS, (4, 3, 2)):
        write_file(make_rows(count, split), f"assets/sample/{split}.jsonl")
    monkeypatch.chdir(tmp_path)
    empty = [part for name in (*SPLITS, "lang", "data-dir") for part in (f"--{name}", "")]
    assert CliRunner().invoke(app, ["fetch", "out", "--dataset", "sample", *empty]).exit_code == 0
    assert json.loads(Path("out/corpus.json").read_bytes()) == {
        "lang": "zh",
        "transformer": "google-bert/bert-base-chinese",
        "sentences": {"train": 4, "dev": 3, "test": 2},
    }
    with pytest.raises(UserError, match="unknown dataset 'msar'"):
        fetch_corpus(Path("out"), dataset="msar")


def test_corpus_is_rebuilt_only_when_its_fingerprint_changes(write_file, tmp_path):
    output, files = tmp_path / "out", {"train": write_file(make_rows(30, "Al is at the door"))}

    def is_rewritten(**options):
        before = (output / "dev.spacy").stat().st_ino
        fetch_corpus(output, files=files, **options)
        return (output / "dev.spacy").stat().st_ino != before

    assert fetch_corpus(output, files=files)["transformer"] == "google-bert/bert-base-cased"
    assert [len(read_records(output / f"{split}.spacy")) for split in SPLITS] == [24, 3, 3]
    assert not is_rewritten()
    write_file(make_rows(31))
    assert is_rewritten()
    (output / "test.spacy").unlink()
    assert is_rewritten()
    assert is_rewritten(lang="xx")
    before = read_directory(output)
    write_file("张 B-PER\n三\n来 O\n")
    with pytest.raises(UserError):
        is_rewritten()
    assert read_directory(output) == before


@pytest.mark.parametrize("name", ["out/train.spacy", "out/notes.txt"])
def test_a_directory_with_other_files_is_not_replaced(write_file, tmp_path, name):
    user_file = write_file(make_rows(9), name)
    for train in (user_file, write_file(make_rows(9))):
        with pytest.raises(UserError, match="overlaps|would be deleted"):
            fetch_corpus(tmp_path / "out", files={"train": train})
    assert list(read_directory(tmp_path / "out")) == [user_file.name]


@settings(derandomize=True)
@given(st.lists(st.text("aAａb ", min_size=1, max_size=5)), st.booleans())
def test_splits_are_complete_disjoint_and_order_independent(texts, has_test):
    train = [Record(text, ()) for text in [*texts, "一", "二", "三"]]
    others = {"test": [Record("a", ())]} if has_test else {}
    splits = complete_splits({"train": train, **others})
    created = [split for split in SPLITS if split not in others]
    assert sorted(r.text for s in created for r in splits[s]) == sorted(r.text for r in train)
    normalized = {
        split: {r.text.lower().replace("ａ", "a").replace(" ", "") for r in records}
        for split, records in splits.items()
    }
    assert all(normalized.values())
    assert not normalized["dev"] & (normalized["train"] | normalized["test"])
    assert has_test or not normalized["train"] & normalized["test"]
    backwards = complete_splits({"train": train[::-1], **others})
    assert backwards["dev"] == splits["dev"][::-1]


def test_fully_labeled_texts_are_sampled_first():
    full = [Record(f"全{i}", ()) for i in range(4)]
    partial = [replace(Record(f"半{i}", ()), unknown=((0, 1),)) for i in range(16)]
    assert complete_splits({"train": partial + full})["train"] == partial
    with pytest.raises(UserError, match="too few"):
        complete_splits({"train": full[:2] * 9})


@pytest.mark.parametrize(
    ("text", "lang"),
    [
        ("我用 iPhone 15 Pro Max 拍照", "zh"),
        ("2024 😀", "zh"),
        ("She flew to Beijing (北京) with the team and met José at the gate", "en"),
        ("Sigrid kjørte til Tromsø i går", "xx"),
    ],
)
def test_the_language_is_chinese_unless_it_clearly_is_not(text, lang):
    assert detect_language([Record(text, ())]) == lang


@pytest.fixture
def user_files(tmp_path):
    (path := tmp_path / "user.jsonl").write_text("\n".join(map(json.dumps, make_rows(40))))
    return {"train": path}


def test_user_data_does_not_replace_the_sample(user_files, tmp_path):
    with pytest.raises(UserError, match="--vars.dataset mine"):
        fetch_corpus(tmp_path / "sample", files=user_files)


def test_user_corpus_is_reused_by_name(user_files, tmp_path):
    created = fetch_corpus(tmp_path / "mine", dataset="mine", files=user_files)
    assert fetch_corpus(tmp_path / "mine", dataset="mine") == created
    with pytest.raises(UserError, match="unknown dataset"):
        fetch_corpus(tmp_path / "mien", dataset="mien")


def test_test_records_point_to_the_users_file(user_files, tmp_path):
    fetch_corpus(tmp_path / "mine", files=user_files)
    locations = {(r.file, r.line, r.text) for r in read_records(tmp_path / "mine/test.spacy")}
    assert locations < {("user.jsonl", r.line, r.text) for r in read_records(user_files["train"])}


def test_convert_detects_the_language(tmp_path):
    (path := tmp_path / "en.txt").write_text("Ann B-PER\nis O\nat O\nhome O\n\nA O\nB O\n")
    assert not CliRunner().invoke(app, ["convert", str(path), str(tmp_path / "a.spacy")]).exit_code
    docs = DocBin().from_disk(tmp_path / "a.spacy").get_docs(Vocab())
    assert [[token.text for token in doc] for doc in docs] == [
        ["Ann", "is", "at", "home"],
        ["A", "B"],
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8(user_files, tmp_path):
    path = user_files["train"].rename(tmp_path / os.fsdecode("数据.jsonl".encode("gbk")))
    assert fetch_corpus(tmp_path / "mine", files={"train": path})["sentences"]["test"]
