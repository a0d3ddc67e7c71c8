"""Files saved by version 0.3.1 open with the results that it gave."""

import json
import shutil
from pathlib import Path

import pytest
import spacy

from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.training.train import train_pipeline
from tests import tiny

FIXTURES = Path(__file__).parent / "format_1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_bytes())


def assert_same_entities(nlp, expected, tolerance):
    for text, entities in zip(EXPECTED["texts"], expected, strict=True):
        actual = nlp(text).ents
        assert [[e.start_char, e.end_char, e.label_] for e in actual] == [e[:3] for e in entities]
        confidences = [entity._.confidence for entity in actual]
        assert confidences == pytest.approx([e[3] for e in entities], abs=tolerance)


@pytest.mark.parametrize("name", EXPECTED["pipelines"])
def test_pipeline_gives_same_entities_before_and_after_saving(name, tmp_path):
    # int8 rounding differs between CPUs.
    tolerance = 0.02 if name == "int8" else 1e-3
    nlp = spacy.load(FIXTURES / "pipelines" / name)
    assert_same_entities(nlp, EXPECTED["pipelines"][name], tolerance)
    nlp.to_disk(tmp_path)
    assert_same_entities(spacy.load(tmp_path), EXPECTED["pipelines"][name], tolerance)


def test_initial_pipeline_loads():
    nlp = spacy.load(FIXTURES / "pipelines/initial")
    assert tiny.get_entities(nlp("张三在北京。")) == [("张三", "PER"), ("北京", "LOC")]


@pytest.mark.parametrize("split", EXPECTED["corpus"])
def test_corpus_gives_same_records(split, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    records = read_records(f"corpus/{split}.spacy")
    actual = [[r.text, list(map(list, r.entities)), r.file, r.line] for r in records]
    assert actual == EXPECTED["corpus"][split]


def test_interrupted_run_resumes_to_same_model(tmp_path, monkeypatch):
    for name in ("inputs", "interrupted_run"):
        shutil.copytree(FIXTURES / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    model = train_pipeline(
        Path("inputs/config.cfg"),
        Path("interrupted_run"),
        overrides=EXPECTED["resume_overrides"],
        resume=True,
    )
    assert_same_entities(spacy.load(model), EXPECTED["resumed"], tolerance=0.01)
