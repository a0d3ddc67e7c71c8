import pickle
from zipfile import ZipFile

import pytest

from spacy_bert_crf.io.listing import list_input_files
from spacy_bert_crf.io.unlabeled import read_texts
from spacy_bert_crf.util.errors import UserError

FILES = {"b/c.jsonl": '{"text": "乙"}', "a.txt": "甲\n\n", ".d.txt": "x", "__MACOSX/a.txt": "x"}


@pytest.fixture
def archive_path(tmp_path):
    with ZipFile(tmp_path / "in.zip", "w") as archive:
        for name, content in FILES.items():
            archive.writestr(name, content)
        archive.extractall(tmp_path / "in")
    return tmp_path / "in.zip"


def test_an_archive_reads_like_its_directory(archive_path):
    assert read_texts(archive_path) == read_texts(archive_path.with_suffix("")) == ["甲", "乙"]
    assert read_texts(archive_path / "b") == read_texts(archive_path / "b/c.jsonl") == ["乙"]
    with pytest.raises(UserError, match="no such file"):
        list_input_files(archive_path / "missing.txt")


def test_a_member_can_be_sent_to_another_process(archive_path):
    [file] = pickle.loads(pickle.dumps(list_input_files(archive_path / "a.txt")))
    assert file.read_bytes() == FILES["a.txt"].encode()


def test_a_corrupt_member_is_named(archive_path):
    archive_path.write_bytes(archive_path.read_bytes().replace("甲".encode(), b"xxx"))
    with pytest.raises(UserError, match="cannot unpack a.txt"):
        read_texts(archive_path)


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
def test_errors_use_the_option_names_of_the_caller(tmp_path, name):
    (tmp_path / name).write_text('{"body": "x"}\n')
    with pytest.raises(UserError, match="--raw-column$"):
        read_texts(tmp_path / name, option_names={"--text-column": "--raw-column"})
