"""The `import` command, its refusals, and the commands that take its output."""

import shutil

import pytest
import spacy
import torch
from typer.testing import CliRunner

from spacy_bert_crf.cli import app
from spacy_bert_crf.distillation.distill import distill_pipeline
from spacy_bert_crf.importing.checkpoint import import_checkpoint
from spacy_bert_crf.training.train import train_pipeline
from tests import tiny
from tests.checkpoints.editing import replace_with_pickle, update_json

TEXT = "Alan Turing lives in Paris."
ENTITIES = [("Alan Turing", "PER"), ("Paris", "LOC")]


def invoke_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def assert_refused(checkpoint, output, message, *options):
    result = invoke_command("import", checkpoint, output, *options)
    assert result.exit_code == 1
    assert message in result.stderr


def test_output_needs_no_checkpoint_and_replaces_an_earlier_import(directory, tmp_path):
    for lang in ("de", "en"):
        result = invoke_command("import", directory, tmp_path / "out", "--lang", lang)
        assert f"labels LOC, PER; scheme BIO; lang {lang}" in result.stdout
    shutil.rmtree(directory)
    assert tiny.get_entities(spacy.load(tmp_path / "out")(TEXT)) == ENTITIES


@pytest.mark.parametrize(
    ("filename", "settings", "message"),
    [
        ("config.json", {"id2label": {i: f"LABEL_{i}" for i in range(5)}}, "not entity tags"),
        ("config.json", {"id2label": {0: "O", 1: "B-PER"}}, "classifier.bias has shape"),
        ("config.json", {"auto_map": {"AutoModel": "a.B"}}, "remote code"),
        ("config.json", {"architectures": ["BertForSequenceClassification"]}, "Sequence"),
        ("tokenizer_config.json", {"tokenizer_class": "RoFormerTokenizer"}, "--characters"),
    ],
)
def test_unsuitable_checkpoint_is_refused(directory, tmp_path, filename, settings, message):
    update_json(directory / filename, **settings)
    assert_refused(directory, tmp_path / "out", message)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint"]


@pytest.mark.parametrize(
    ("extra", "message"),
    [({"crf.transitions": torch.ones(5, 5)}, "crf.transitions"), ({"a": range(3)}, "pickle")],
)
def test_unknown_content_of_the_weights_is_refused(directory, tmp_path, extra, message):
    replace_with_pickle(directory, lambda weights: weights | extra)
    assert_refused(directory, tmp_path / "out", message)


def test_encoder_without_a_head_is_refused(tiny_bert, tmp_path):
    assert_refused(tiny_bert, tmp_path / "out", "no token-classification head")


def test_iob1_option_overrides_detection(directory, tmp_path):
    assert "scheme IOB1" in invoke_command("import", directory, tmp_path / "out", "--iob1").stdout
    assert tiny.get_entities(spacy.load(tmp_path / "out")(TEXT)) == ENTITIES


def test_unknown_language_is_refused(directory, tmp_path):
    assert_refused(directory, tmp_path / "out", "lang 'klingon'", "--lang", "klingon")


def test_output_never_replaces_other_files(directory, tmp_path):
    assert_refused(directory, directory / "out", "overlaps")
    spacy.blank("en").to_disk(tmp_path / "other")
    assert_refused(directory, tmp_path / "other", "not part of an imported pipeline")
    assert spacy.load(tmp_path / "other").pipe_names == []


def test_further_training_adds_a_label_and_keeps_the_tokenizer(directory, tmp_path):
    import_checkpoint(directory, tmp_path / "out", lang="en")
    spans = [(0, 3, "PER"), (13, 18, "LOC"), (19, 24, "DATE")]
    ents = [dict(zip(("start", "end", "label"), span)) for span in spans]
    rows = [{"text": "Ada lives in Paris today.", "ents": ents}] * 8
    data = str(tiny.write_jsonl(tmp_path / "data.jsonl", rows))
    overrides = {"paths.train": data, "paths.dev": data, "paths.model": str(tmp_path / "out")}
    overrides |= {"training.max_steps": 40, "training.optimizer.output_rate": 0.02}
    model = train_pipeline(tiny.CONFIGS / "continue.cfg", tmp_path / "run", overrides=overrides)
    nlp = spacy.load(model)
    assert [token.text for token in nlp.make_doc("don't")] == ["don", "'", "t"]
    assert nlp.config["training"]["batcher"]["augmentation"] == 0
    assert ("today", "DATE") in tiny.get_entities(nlp(rows[0]["text"]))


def test_student_keeps_the_tokenizer_and_pooling_and_is_not_replaced(directory, tmp_path):
    import_checkpoint(directory, tmp_path / "out", lang="en")
    ents = [{"start": 0, "end": 11, "label": "PER"}, {"start": 21, "end": 26, "label": "LOC"}]
    data = tiny.write_jsonl(tmp_path / "data.jsonl", [{"text": TEXT, "ents": ents}] * 8)
    distill_pipeline(tmp_path / "out", tmp_path / "small", data, data, steps=20)
    nlp = spacy.load(tmp_path / "small")
    assert [token.text for token in nlp.make_doc("don't")] == ["don", "'", "t"]
    assert "reduce_first" in {node.name for node in nlp.get_pipe("ner_crf").model.walk()}
    assert tiny.get_entities(nlp(TEXT)) == ENTITIES
    assert_refused(directory, tmp_path / "small", "not part of an imported pipeline")


def test_optimized_copy_finds_the_same_entities(directory, tmp_path):
    import_checkpoint(directory, tmp_path / "out")
    (tmp_path / "raw.txt").write_text(f"{TEXT}\nOslo, said Ada\nit rains.\n" * 20)
    result = invoke_command(
        "optimize", tmp_path / "out", tmp_path / "fast", "--raw", tmp_path / "raw.txt"
    )
    assert result.exit_code == 0, result.output
    assert tiny.get_entities(spacy.load(tmp_path / "fast")(TEXT)) == ENTITIES
