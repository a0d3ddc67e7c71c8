"""A student of the tiny pipeline, from the command to `spacy.load`."""

from pathlib import Path

import pytest
import spacy
import torch

from spacy_bert_crf.distillation.distill import distill_pipeline
from spacy_bert_crf.distillation.student import find_components
from spacy_bert_crf.quantization.optimize import optimize_pipeline
from spacy_bert_crf.training import checkpoint
from spacy_bert_crf.util.errors import UserError
from tests import tiny

TEXT, EXPECTED = "张三在上海。", [("张三", "PER"), ("上海", "LOC")]


@pytest.fixture
def data(toy_overrides):
    return [Path(toy_overrides[f"paths.{split}"]) for split in ("train", "dev")]


def load_weights(path):
    return find_components(spacy.load(path), path).bert.state_dict()


def test_student_learns_loads_and_is_optimized(nlp, data, tmp_path, caplog):
    caplog.set_level("INFO", "spacy_bert_crf")
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "X", "pattern": "甲"}])
    nlp.to_disk(tmp_path / "teacher")
    (raw := tmp_path / "raw.txt").write_text("李四去IBM工作。\n\n" + "王伟在北京。" * 100, "utf-8")
    before, after = distill_pipeline(
        tmp_path / "teacher", tmp_path / "small", *data, raw=raw, steps=60
    )
    assert after.f1 > before.f1 - 5 > 85
    assert {path.name for path in tmp_path.iterdir()} == {"teacher", "raw.txt", "small"}
    repeated = distill_pipeline(tmp_path / "teacher", tmp_path / "small", *data, raw=raw, steps=60)
    assert [metrics.f1 for metrics in repeated] == pytest.approx([before.f1, after.f1])
    assert "up to date" in caplog.text
    optimize_pipeline(tmp_path / "small", tmp_path / "fast", data[1])
    for name in ("small", "fast"):
        small = spacy.load(tmp_path / name)
        assert small.get_pipe("transformer").model.get_dim("nO") == 16
        assert small.config["training"]["optimizer"] == nlp.config["training"]["optimizer"]
        assert tiny.get_entities(small(TEXT)) == EXPECTED
        assert ("甲", "X") in tiny.get_entities(small("甲"))
    with pytest.raises(UserError, match="is int8"):
        distill_pipeline(tmp_path / "fast", tmp_path / "smaller", *data)
    (tmp_path / "fast/notes.md").write_text("notes")
    with pytest.raises(UserError, match="contains 'notes.md'"):
        optimize_pipeline(tmp_path / "small", tmp_path / "fast", data[1])


def test_another_listener_is_refused_even_when_disabled(nlp):
    listener = nlp.get_pipe_config("ner_crf")["model"]["tok2vec"]
    nlp.add_pipe(
        "tagger", config={"model": {"@architectures": "spacy.Tagger.v2", "tok2vec": listener}}
    )
    nlp.disable_pipe("tagger")
    with pytest.raises(UserError, match="tagger reads the transformer too"):
        find_components(nlp, "teacher")


def test_an_interrupted_run_ends_the_same(nlp, data, tmp_path, monkeypatch):
    nlp.replace_listeners("transformer", "ner_crf", ["model.tok2vec"])
    nlp.remove_pipe("transformer")
    nlp.to_disk(teacher := tmp_path / "teacher")
    distill_pipeline(teacher, tmp_path / "uninterrupted", *data, steps=9)
    save = checkpoint.save_checkpoint

    def save_and_stop(*args):
        save(*args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "save_checkpoint", save_and_stop)
        distill_pipeline(teacher, tmp_path / "interrupted", *data, steps=9)
    assert not (tmp_path / "interrupted").exists()
    distill_pipeline(teacher, tmp_path / "interrupted", *data, steps=9)
    torch.testing.assert_close(
        load_weights(tmp_path / "interrupted"), load_weights(tmp_path / "uninterrupted")
    )


@pytest.mark.parametrize(
    "options, message",
    [
        ({"layers": 3}, "from 1 to 2"),
        ({"width": 20}, "a multiple of 16, up to 32"),
        ({"steps": 0}, "1 or more"),
        ({"raw": Path("missing.txt")}, "no such file"),
    ],
)
def test_bad_options(options, message, trained_path, data, tmp_path):
    with pytest.raises(UserError, match=message):
        distill_pipeline(trained_path, tmp_path / "small", *data, **options)
    assert not any(tmp_path.iterdir())


def test_bad_data_and_teachers(trained_path, data, tmp_path):
    row = {"text": "今天", "ents": [{"start": 0, "end": 2, "label": "DATE"}]}
    dates = tiny.write_jsonl(tmp_path / "dates.jsonl", [row])
    with pytest.raises(UserError, match="dates.jsonl:1: .* does not know the label 'DATE'"):
        distill_pipeline(trained_path, tmp_path / "small", dates, data[1])
    raw = tiny.write_jsonl(tmp_path / "raw.jsonl", [{"body": "今天"}])
    with pytest.raises(UserError, match="raw.jsonl:1: .*--raw-column"):
        distill_pipeline(trained_path, tmp_path / "small", *data, raw=raw)
    with pytest.raises(UserError, match="overlaps"):
        distill_pipeline(trained_path, trained_path, *data)
    spacy.blank("zh").to_disk(tmp_path / "blank")
    with pytest.raises(UserError, match="needs one enabled ner_crf on one BERT"):
        distill_pipeline(tmp_path / "blank", tmp_path / "small", *data)
