"""`continue.cfg` on a pipeline that version 0.3.1 saved."""

from pathlib import Path

import spacy

from spacy_bert_crf.training.train import train_pipeline
from tests import tiny

FIXTURES = Path(__file__).parents[1] / "released/format_1"


def test_format_1_pipeline_continues_with_its_own_preprocessing(tmp_path):
    overrides = {
        "paths.train": str(FIXTURES / "inputs/train.jsonl"),
        "paths.dev": str(FIXTURES / "inputs/dev.jsonl"),
        "paths.model": str(FIXTURES / "pipelines/float"),
        "training.max_steps": 3,
    }
    nlp = spacy.load(train_pipeline(tiny.CONFIGS / "continue.cfg", tmp_path, overrides=overrides))
    assert nlp.config["training"]["batcher"]["augmentation"] == 0
    assert nlp.get_pipe("ner_crf").cfg["pattern_rules"] == {}
    assert tiny.get_entities(nlp("张三在北京。")) == [("张三", "PER"), ("北京", "LOC")]
