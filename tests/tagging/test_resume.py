import random
import shutil

import pytest
from spacy.tokens import DocBin

from spacy_bert_crf.tagging import engine
from spacy_bert_crf.tagging.job import tag_file
from spacy_bert_crf.tagging.journal import get_job_directory
from spacy_bert_crf.util.errors import UserError

KILL_COUNT = 2
EARLIER_OUTPUT = '{"text": "earlier", "ents": []}\n'


@pytest.fixture
def corpus(write_file):
    lines = [f"{i}张三在北京市" if i % 13 else "炸" for i in range(200)]
    for i in random.Random(0).sample(range(20, 200), KILL_COUNT):
        lines[i] = f"{i}亡张三"
    return write_file("in.txt", "\n".join(lines))


def read_output(path):
    if path.is_dir():
        return [part.read_bytes() for part in sorted(path.iterdir())]
    return path.read_bytes()


@pytest.mark.parametrize("name", ["o.jsonl", "o.parquet", "o.bio", "o.spacy", "parts"])
def test_killed_and_resumed_equals_uninterrupted(
    ruler_path, corpus, run_until_killed, tmp_path, name
):
    options = {"shard_size": 30} if name == "parts" else {}
    uninterrupted, resumed = tmp_path / "uninterrupted" / name, tmp_path / "resumed" / name
    expected = tag_file(ruler_path, corpus, uninterrupted, **options)
    for kill_index in range(KILL_COUNT):
        run_until_killed(ruler_path, corpus, resumed, resume=kill_index > 0, **options)
        assert not resumed.exists()
        # As if the kill had come in the middle of a write.
        with (get_job_directory(resumed) / "results.jsonl").open("a") as journal:
            journal.write("[[[[0,2,")
    summary = tag_file(ruler_path, corpus, resumed, resume=True, **options)
    assert read_output(resumed) == read_output(uninterrupted)
    assert summary.resumed > 50 and (summary.records, summary.bad) == (200, expected.bad)
    assert list(resumed.parent.iterdir()) == [resumed]


def test_resume_refuses_changed_inputs(ruler_path, corpus, run_until_killed, write_file, tmp_path):
    output = write_file("o.jsonl", EARLIER_OUTPUT)
    run_until_killed(ruler_path, corpus, output)
    other = shutil.copytree(ruler_path, tmp_path / "other")
    write_file("other/entity_ruler/patterns.jsonl", '{"label": "X", "pattern": "在"}')
    edited = write_file("edited.txt", corpus.read_bytes().replace(b"199", b"991"))
    for model, source, options, message in [
        (ruler_path, corpus, {}, "add --resume"),
        (other, corpus, {"resume": True}, "the model changed"),
        (ruler_path, edited, {"resume": True}, "the input changed"),
        (ruler_path, corpus, {"resume": True, "format": "bio"}, "the options changed"),
        (ruler_path, corpus, {"resume": True, "threshold": 0.5}, "the options changed"),
    ]:
        with pytest.raises(UserError, match=message):
            tag_file(model, source, output, **options)
    assert output.read_text() == EARLIER_OUTPUT
    assert tag_file(ruler_path, corpus, output, resume=True).resumed > 0


def test_a_failing_run_keeps_the_earlier_output(ruler_path, corpus, write_file, monkeypatch):
    def raise_disk_full(self):
        raise OSError("no space left")

    output = write_file("o.spacy", EARLIER_OUTPUT)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(DocBin, "to_bytes", raise_disk_full)
        tag_file(ruler_path, corpus, output)
    assert output.read_text() == EARLIER_OUTPUT
    monkeypatch.setattr(engine, "tag_batch", None)
    assert tag_file(ruler_path, corpus, output, resume=True).resumed == 200


def test_code_is_imported_and_belongs_to_the_job(
    ruler_path, corpus, run_until_killed, write_file, tmp_path
):
    code, output = (
        write_file("custom.py", f"open({str(tmp_path / 'ran')!r}, 'w').close()"),
        tmp_path / "o",
    )
    run_until_killed(ruler_path, corpus, output, code=code)
    assert (tmp_path / "ran").exists()
    code.write_text("")
    with pytest.raises(UserError, match="the code changed"):
        tag_file(ruler_path, corpus, output, code=code, resume=True)
