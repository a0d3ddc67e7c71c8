"""What spaCy users expect of a trainable pipe."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import distribution
from types import ModuleType

import pytest
import spacy
from spacy.training import Example

from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.loading import load_pipeline
from tests import tiny

TEXT = "张三在北京。李娜去IBM工作。"
EXPECTED = [("张三", "PER"), ("北京", "LOC"), ("李娜", "PER"), ("IBM", "ORG")]
LISTENER = {
    "@architectures": "spacy-transformers.TransformerListener.v1",
    "pooling": {"@layers": "reduce_mean.v1"},
}


def train_on_batch(nlp, batch, steps=40, **options):
    config = {"@optimizers": "spacy-bert-crf.AdamW.v1", "steps": steps, "head_rate": 0.02}
    optimizer = spacy.registry.resolve({"o": config})["o"]
    for _ in range(steps):
        nlp.update(batch, sgd=optimizer, **options)
        optimizer.step_schedules()


def test_finds_entities_and_drops_the_tensors(nlp):
    doc = nlp(TEXT)
    assert tiny.get_entities(doc) == EXPECTED
    assert doc._.trf_data is None
    assert doc.ents[1].as_doc().text == "北京"
    assert nlp.get_pipe("ner_crf").labels == ("LOC", "ORG", "PER")


@pytest.mark.parametrize("entry", distribution("spacy-bert-crf").entry_points, ids=lambda e: e.name)
def test_entry_points_resolve(entry):
    assert isinstance(entry.load(), Callable if entry.attr else ModuleType)


def test_loads_in_new_process_without_import_or_checkpoint(nlp, trained_path, tmp_path):
    shutil.copytree(trained_path, tmp_path / "model")
    config = spacy.util.load_config(tmp_path / "model/config.cfg")
    config["vars"]["transformer"] = "nowhere/nothing"
    config.to_disk(tmp_path / "model/config.cfg")
    code = (
        "import json, spacy, sys; doc = spacy.load('model')(json.loads(sys.argv[1]));"
        "print(json.dumps([(e.text, e.label_) for e in doc.ents]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, json.dumps(TEXT)],
        cwd=tmp_path,
        env={**os.environ, "HF_HUB_OFFLINE": "1"},
    )
    assert list(map(tuple, json.loads(output))) == EXPECTED


def test_bytes_and_pickle_round_trips(nlp):
    expected = tiny.get_scored_entities(nlp(TEXT))
    rebuilt = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    assert tiny.get_scored_entities(rebuilt(TEXT)) == expected
    assert tiny.get_scored_entities(pickle.loads(pickle.dumps(nlp))(TEXT)) == expected


def test_newer_format_is_refused(nlp, tmp_path):
    nlp.get_pipe("ner_crf").cfg["format"] += 1
    nlp.to_disk(tmp_path)
    with pytest.raises(UserError, match="upgrade"):
        spacy.load(tmp_path)


def test_sourcing(nlp):
    target = spacy.blank("zh", vocab=nlp.vocab)
    target.add_pipe("ner_crf", source=nlp)
    with pytest.raises(UserError, match="source its transformer"):
        target(TEXT)
    target.add_pipe("transformer", source=nlp, first=True)
    assert tiny.get_entities(target(TEXT)) == EXPECTED


def test_replace_listeners(nlp, tmp_path):
    nlp.replace_listeners("transformer", "ner_crf", ["model.tok2vec"])
    nlp.remove_pipe("transformer")
    nlp.remove_pipe("doc_cleaner")
    nlp.to_disk(tmp_path)
    assert tiny.get_entities(nlp(TEXT)) == tiny.get_entities(spacy.load(tmp_path)(TEXT)) == EXPECTED


def test_different_transformer_is_an_error(nlp, build_pipeline):
    nlp.add_pipe("transformer", "second", source=build_pipeline(), before="ner_crf")
    with pytest.raises(UserError, match="not trained with"):
        nlp(TEXT)


@pytest.mark.parametrize("scheme", ["BIO", "BILUO"])
def test_add_pipe_has_a_working_default(tiny_bert, scheme, tmp_path):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("zh")
    nlp.add_pipe("ner_crf", config={"model": {"tok2vec": {"name": tiny_bert}}, "scheme": scheme})
    batch = tiny.make_examples(nlp)
    nlp.initialize(lambda: batch)
    train_on_batch(nlp, batch + [Example.from_dict(nlp.make_doc(text), {}) for text in ("", " ")])
    nlp.to_disk(tmp_path)
    assert spacy.load(tmp_path).evaluate(batch)["ents_f"] == 1


def test_labels_from_config_or_an_error(build_pipeline):
    nlp = build_pipeline(
        edit=lambda c: c.update(initialize={"components": {"ner_crf": {"labels": ["X"]}}})
    )
    assert nlp.get_pipe("ner_crf").labels == ("X",)
    with pytest.raises(UserError, match="has no labels"):
        spacy.blank("zh").add_pipe("ner_crf").initialize(
            lambda: [Example.from_dict(nlp.make_doc("好"), {})]
        )


def test_add_label_keeps_trained_weights(nlp):
    pipe = nlp.get_pipe("ner_crf")
    assert (pipe.add_label("DATE"), pipe.add_label("DATE")) == (1, 0)
    assert tiny.get_entities(nlp(TEXT)) == EXPECTED


def test_runs_on_the_stock_transformer(build_pipeline, tiny_bert, tmp_path):
    def edit_config(config):
        config["components"]["transformer"]["model"] = {
            "@architectures": "spacy-transformers.TransformerModel.v3",
            "name": tiny_bert,
            "get_spans": {"@span_getters": "spacy-transformers.doc_spans.v1"},
        }

    nlp = build_pipeline(edit=edit_config)
    batch = tiny.make_examples(nlp)
    train_on_batch(nlp, batch)
    nlp.to_disk(tmp_path)
    assert spacy.load(tmp_path).evaluate(batch)["ents_f"] == 1


def test_shares_its_transformer_even_with_a_frozen_last_listener(build_pipeline):
    nlp = build_pipeline()
    model = {"@architectures": "spacy.Tagger.v2", "tok2vec": LISTENER}
    tagger = nlp.add_pipe("tagger", config={"model": model}, after="ner_crf")
    batch = tiny.make_examples(nlp)
    for token in (token for example in batch for token in example.y):
        token.tag_ = "NAME" if token.ent_type else "OTHER"
    nlp.initialize(lambda: batch)
    train_on_batch(nlp, batch, 60)
    assert nlp.evaluate(batch)["tag_acc"] > 0.9

    before = [pipe.model.to_bytes() for pipe in (nlp.get_pipe("transformer"), tagger)]
    callback = spacy.registry.callbacks.get("spacy-bert-crf.FrozenListenersFirst.v1")
    callback(["tagger"])(nlp, {})
    train_on_batch(nlp, batch, 1, exclude=["tagger"])
    assert nlp.get_pipe("transformer").model.to_bytes() != before[0]
    assert tagger.model.to_bytes() == before[1]


def test_frozen_transformer(build_pipeline):
    nlp = build_pipeline()
    batch, before = tiny.make_examples(nlp), nlp.get_pipe("transformer").to_bytes()
    with pytest.raises(UserError, match="annotating_components"):
        train_on_batch(nlp, batch, exclude=["transformer"])
    train_on_batch(nlp, batch, exclude=["transformer"], annotates=["transformer"])
    assert nlp.get_pipe("transformer").to_bytes() == before
    assert nlp.evaluate(batch)["ents_f"] == 1


def test_english_uses_words(build_pipeline):
    nlp = build_pipeline({"nlp.lang": "en"})
    text = "Anna's in New York, not paris."
    spans = [(0, 4, "PER"), (10, 18, "LOC"), (24, 29, "LOC")]
    train_on_batch(nlp, [Example.from_dict(nlp.make_doc(text), {"entities": spans})])
    assert tiny.get_entities(nlp(text)) == [("Anna", "PER"), ("New York", "LOC"), ("paris", "LOC")]


@pytest.mark.parametrize("name", ["transformer/model", "ner_crf/model"])
@pytest.mark.parametrize("fraction", [0, 0.5])
def test_truncated_pipeline_is_an_error(trained_path, tmp_path, name, fraction):
    file = shutil.copytree(trained_path, tmp_path / "model") / name
    file.write_bytes(file.read_bytes()[: int(fraction * file.stat().st_size)])
    with pytest.raises(UserError, match="cannot load this pipeline"):
        load_pipeline(tmp_path / "model")
