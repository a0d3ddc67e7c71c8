"""`convert` and `fetch` never destroy a file, and a failed download names its remedies."""

import os
import shutil
import threading
import urllib.error
import zipfile
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_bert_crf.corpus.convert import convert_file
from spacy_bert_crf.corpus.fetch import fetch_corpus
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.outputs import lock_output

RELEASED_CORPUS = Path(__file__).parents[1] / "released/format_1/corpus"
ROWS = [{"text": f"张三{index}", "ents": [[0, 2, "PER"]]} for index in range(10)]


def run_command(command, path, output):
    if command == "convert":
        return convert_file(path, output)
    return fetch_corpus(output, files={"train": path})


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", ["convert", "fetch"])
def test_output_inside_input_is_refused(command, write_file, tmp_path):
    directory = write_file(ROWS, "data/a.jsonl").parent
    with pytest.raises(UserError, match="overlaps"):
        run_command(command, directory, directory / "out.spacy")
    assert [path.name for path in directory.iterdir()] == ["a.jsonl"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and symbolic links")
@pytest.mark.parametrize("command", ["convert", "fetch"])
def test_earlier_output_survives_errors_and_keeps_its_mode(command, write_file, tmp_path):
    output, path = tmp_path / "out.spacy", write_file(ROWS)
    run_command(command, path, output)
    private_path = output if command == "convert" else output / "train.spacy"
    private_path.chmod(0o600)
    empty_path, longer_path = write_file("", "empty"), write_file(ROWS * 2, "longer")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/a.spacy").symlink_to(private_path)
    before = read_files(tmp_path)
    with pytest.raises(UserError, match="no labelled text"):
        run_command(command, empty_path, output)
    with pytest.raises(UserError, match="overlaps"):
        run_command(command, tmp_path / "links", output)
    with lock_output(output), pytest.raises(UserError, match="another process"):
        run_command(command, longer_path, output)
    assert read_files(tmp_path) == before
    run_command(command, longer_path, output)
    assert len(read_records(output)) == 20
    assert private_path.stat().st_mode & 0o777 == 0o600


def test_foreign_files_are_not_replaced(write_file, tmp_path):
    docbin = DocBin(docs=[spacy.blank("xx")("mine")]).to_bytes()
    for content in (b"notes", docbin):
        with pytest.raises(UserError, match="exists and is not"):
            convert_file(write_file(ROWS), output := write_file(content, "out.spacy"))
        assert output.read_bytes() == content
    shutil.copytree(RELEASED_CORPUS, tmp_path / "corpus")
    edited_path = write_file(docbin, "corpus/train.spacy")
    with pytest.raises(UserError, match="'train.spacy'.*would be deleted"):
        run_command("fetch", write_file(ROWS), tmp_path / "corpus")
    assert edited_path.read_bytes() == docbin


def test_outputs_of_the_released_version_are_replaced(write_file, tmp_path):
    shutil.copytree(RELEASED_CORPUS, tmp_path / "corpus")
    shutil.copy(RELEASED_CORPUS / "dev.spacy", tmp_path)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(write_file(ROWS), "train")
    for command, name in [("fetch", "corpus"), ("convert", "dev.spacy")]:
        run_command(command, tmp_path / "a.zip/train", tmp_path / name)
        assert {record.text for record in read_records(tmp_path / name)} == {
            row["text"] for row in ROWS
        }


@pytest.mark.parametrize("cause", ["no response within", "Name or service not known"])
def test_unreachable_host_fails_once_and_lists_the_files(cause, tmp_path, monkeypatch):
    urls, is_finished = [], threading.Event()

    def open_url(url, timeout):
        urls.append(url)
        if cause == "no response within":
            is_finished.wait()
        raise urllib.error.URLError("Name or service not known")

    monkeypatch.setattr("urllib.request.urlopen", open_url)
    if cause == "no response within":
        monkeypatch.setattr("spacy_bert_crf.corpus.download.CONNECT_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(UserError, match=cause) as error:
        fetch_corpus(tmp_path / "out", dataset="resume", data_dir=tmp_path / "data")
    is_finished.set()
    assert len(urls) == 1 and "--vars.data_dir" in str(error.value)
    for split in ("train", "dev", "test"):
        assert f"{tmp_path / 'data/resume' / split}.char.bmes  from  https://" in str(error.value)
    assert not read_files(tmp_path)
