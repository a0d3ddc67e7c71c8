"""The loss on full and partial gold labels."""

import numpy as np
import pytest
from spacy.training import Example

from spacy_bert_crf.corpus.convert import convert_file
from spacy_bert_crf.corpus.reader import build_reader
from spacy_bert_crf.pipeline.targets import build_gold_mask
from spacy_bert_crf.schemes.alignment import RowAlignment
from tests import tiny

TEXT = "张三在京"


def compute_loss_and_taggings(nlp, example):
    pipe = nlp.get_pipe("ner_crf")
    pipe.settings.n_best = 1000
    potentials = pipe.model.predict([nlp.get_pipe("transformer")(example.x)])
    return len(example) * pipe.get_loss([example], potentials)[0], nlp(example.text)._.n_best


@pytest.mark.parametrize(
    ("options", "weight"),
    [
        ({}, lambda others: not others),
        ({"only_labels": ["PER"]}, lambda others: all(e.label_ != "PER" for e in others)),
        ({"partial": True}, lambda others: 0.5 ** len(others)),
    ],
    ids=["full", "some labels", "some entities"],
)
def test_loss_sums_over_the_taggings_that_a_file_allows(build_pipeline, tmp_path, options, weight):
    row = {"text": TEXT, "ents": [{"start": 0, "end": 2, "label": "PER"}]}
    convert_file(tiny.write_jsonl(tmp_path / "a.jsonl", [row]), tmp_path / "a.spacy", **options)
    nlp = build_pipeline()
    (example,) = build_reader(str(tmp_path / "a.spacy"))(nlp)
    loss, taggings = compute_loss_and_taggings(nlp, example)
    marked = [t for t in taggings if t.ents and tiny.get_entities(t)[0] == ("张三", "PER")]
    expected = sum(t.probability * weight(t.ents[1:]) for t in marked)
    assert loss == pytest.approx(-np.log(expected), abs=1e-5)


def test_missing_tokens_are_summed_over(build_pipeline):
    nlp = build_pipeline()
    example = Example.from_dict(nlp.make_doc(TEXT), {"entities": ["-", "-", "O", "-"]})
    loss, taggings = compute_loss_and_taggings(nlp, example)
    expected = sum(t.probability for t in taggings if all("在" not in e.text for e in t.ents))
    assert loss == pytest.approx(-np.log(expected), abs=1e-5)


def test_gold_words_align_to_characters_and_misaligned_gold_is_unconstrained(build_pipeline):
    nlp = build_pipeline()
    scheme = nlp.get_pipe("ner_crf").scheme
    words = {"words": ["张三", "在"], "spaces": [False, False], "entities": ["U-PER", "O"]}

    def build_mask(doc):
        return build_gold_mask([Example.from_dict(doc, words)], RowAlignment([doc], [doc]), scheme)

    mask = build_mask(nlp.make_doc("张三在"))
    assert [scheme.names[tag] for tag in mask.nonzero()[1]] == ["B-PER", "E-PER", "O"]

    merged = nlp.make_doc("张三在")
    with merged.retokenize() as retokenizer:
        retokenizer.merge(merged[:])
    assert build_mask(merged).all()
