"""Every config trains, saves, loads and predicts."""

from collections import Counter
from itertools import product
from math import prod

import numpy as np
import pytest
import spacy
from spacy.cli.train import train as spacy_train
from spacy.training import Example

from spacy_bert_crf.corpus.convert import convert_file
from spacy_bert_crf.training.train import train_pipeline
from tests import tiny

SYSTEMS = sorted({path.stem for path in tiny.CONFIGS.glob("*.cfg")} - {"continue"})
TEXT, EXPECTED = "张三在上海。", [("张三", "PER"), ("上海", "LOC")]


def get_path_overrides(toy_overrides):
    return {key: toy_overrides[key] for key in ("paths.train", "paths.dev")}


@pytest.mark.parametrize("system", SYSTEMS)
def test_system(system, toy_overrides, tmp_path):
    overrides = toy_overrides | {"training.max_steps": 70, "training.eval_frequency": 70}
    if system == "hmm":
        overrides = get_path_overrides(toy_overrides)
    else:
        # Clean text alone takes fewer steps to learn.
        overrides["training.batcher.augmentation"] = 0
    nlp = spacy.load(train_pipeline(tiny.CONFIGS / f"{system}.cfg", tmp_path, overrides=overrides))
    assert nlp.meta["performance"]["ents_f"] > 0.9
    docs = list(nlp.pipe([TEXT, "", " "]))
    assert [*map(tiny.get_entities, docs)] == [EXPECTED, [], []]
    assert all(0.3 < ent._.confidence <= 1 for ent in docs[0].ents)


def test_plain_spacy_train(toy_overrides, tmp_path):
    overrides = toy_overrides | {"training.max_steps": 60, "training.eval_frequency": 60}
    spacy_train(tiny.CONFIGS / "bert_bilstm_crf.cfg", tmp_path, overrides=overrides)
    assert tiny.get_entities(spacy.load(tmp_path / "model-best")(TEXT)) == EXPECTED


@pytest.mark.parametrize("declared", [["DATE"], []])
def test_continues_with_a_new_label_and_keeps_the_old(trained_path, tmp_path, declared):
    rows = [
        {
            "text": row["text"],
            "ents": [{"start": start, "end": start + 5, "label": "DATE"}] * (start >= 0),
        }
        for row in tiny.generate_sentences(100, 3)
        for start in [row["text"].find("2024")]
    ]
    data = tmp_path / "new.spacy"
    convert_file(tiny.write_jsonl(tmp_path / "new.jsonl", rows), data, only_labels=declared)
    overrides = {"paths.train": str(data), "paths.dev": str(data), "paths.model": str(trained_path)}
    overrides |= {"training.max_steps": 60, "training.optimizer.head_rate": 0.005}
    overrides["training.optimizer.output_rate"] = 0.005
    overrides["components.ner_crf.marked_share"] = 0.9
    nlp = spacy.load(train_pipeline(tiny.CONFIGS / "continue.cfg", tmp_path, overrides=overrides))
    assert nlp.get_pipe("ner_crf").settings.marked_share == 0.9
    doc = nlp("张三和李四于2024年到上海。")
    assert [ent.label_ for ent in doc.ents] == ["PER", "PER", "DATE", "LOC"]
    assert nlp.meta["performance"]["ents_p"] > 0.9


def test_continuing_keeps_other_components(nlp, toy_overrides, tmp_path):
    ruler = nlp.add_pipe("entity_ruler", after="ner_crf")
    ruler.add_patterns([{"label": "SKY", "pattern": "天气"}])
    nlp.add_pipe("sentencizer", first=True)
    nlp.disable_pipe("sentencizer")
    nlp.to_disk(tmp_path / "source")
    overrides = get_path_overrides(toy_overrides) | {
        "paths.model": str(tmp_path / "source"),
        "training.max_steps": 3,
    }
    tuned = spacy.load(train_pipeline(tiny.CONFIGS / "continue.cfg", tmp_path, overrides=overrides))
    assert (tuned.component_names, tuned.disabled) == (nlp.component_names, ["sentencizer"])
    assert tiny.get_entities(tuned("今天天气很好。")) == [("天气", "SKY")]


def test_continuing_keeps_another_listeners_results(nlp, toy_overrides, tmp_path):
    listener = nlp.config["components"]["ner_crf"]["model"]["tok2vec"]
    model = {"@architectures": "spacy.Tagger.v2", "tok2vec": listener}
    tagger = nlp.add_pipe("tagger", config={"model": model}, before="ner_crf")
    example = Example.from_dict(nlp.make_doc("张三在"), {"tags": list("ABC")})
    tagger.model.get_ref("tok2vec").layers[0].set_dim("nO", 32)
    tagger.initialize(lambda: [example], nlp=nlp)
    softmax = tagger.model.get_ref("softmax")
    softmax.set_param("W", np.random.default_rng(0).normal(size=(3, 32)).astype("f"))
    nlp.to_disk(tmp_path / "source")
    overrides = get_path_overrides(toy_overrides) | {
        "paths.model": str(tmp_path / "source"),
        "training.max_steps": 10,
    }
    overrides["training.optimizer.transformer_rate"] = 0.02
    tuned = spacy.load(train_pipeline(tiny.CONFIGS / "continue.cfg", tmp_path, overrides=overrides))
    text = "".join(row["text"] for row in tiny.generate_sentences(5, 9))
    assert [token.tag_ for token in tuned(text)] == [token.tag_ for token in nlp(text)]


def test_hmm_probabilities_match_counts_and_enumeration():
    nlp, text, smoothing = spacy.blank("zh"), "张三龘", 0.5
    model = {"@architectures": "spacy-bert-crf.HMM.v1", "smoothing": smoothing}
    pipe = nlp.add_pipe("ner_crf", config={"model": model, "scheme": "BIO", "n_best": 1000})
    batch = tiny.make_examples(nlp, 30)
    nlp.initialize(lambda: batch)

    transitions, emission_counts = Counter(), Counter()
    for example in batch:
        tags = [f"{t.ent_iob_}-{t.ent_type_}".rstrip("-") for t in example.y]
        transitions.update(zip(["boundary", *tags], [*tags, "boundary"]))
        emission_counts.update(zip(tags, example.text))
    names, words = pipe.scheme.names, {word for _, word in emission_counts} | {"龘"}

    def get_transition_probability(a, b):
        legal = [
            t
            for t in [*names, "boundary"]
            if (t[0] != "I" or t[2:] == a[2:]) and {a, t} != {"boundary"}
        ]
        return (
            (b in legal)
            * (transitions[a, b] + smoothing)
            / sum(transitions[a, t] + smoothing for t in legal)
        )

    def get_emission_probability(tag, word):
        return (emission_counts[tag, word] + smoothing) / sum(
            emission_counts[tag, w] + smoothing for w in words
        )

    joint = [
        prod(map(get_transition_probability, ["boundary", *path], [*path, "boundary"]))
        * prod(map(get_emission_probability, path, text))
        for path in product(names, repeat=len(text))
    ]
    expected = sorted((p / sum(joint) for p in joint if p), reverse=True)
    assert [t.probability for t in nlp(text)._.n_best] == pytest.approx(expected, abs=1e-6)
