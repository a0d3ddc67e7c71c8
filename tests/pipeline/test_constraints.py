"""Word tokens, sentence boundaries, URLs and markup, many labels, and early-exit targets."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_bert_crf.models.transformer_data import DocData
from spacy_bert_crf.pipeline import limits
from spacy_bert_crf.schemes.extensions import get_inside_probabilities
from spacy_bert_crf.schemes.patterns import DEFAULT_RULES, find_patterns, relax_rules
from spacy_bert_crf.util.errors import UserError
from tests import tiny
from tests.pipeline.test_component import LISTENER, train_on_batch
from tests.pipeline.test_nested import HMM, get_offsets, initialize_pipeline, make_example


def make_word_doc(nlp, text):
    words = text.split("|")
    return Doc(nlp.vocab, words=words, spaces=[False] * len(words))


def test_word_tokens_give_the_same_entities_and_are_unchanged(nlp):
    nlp.get_pipe("ner_crf").settings.marginals = True
    texts = ["张三|去|北京|大学|工作|。", "李娜|在|\n|杭州市|。", "美"]
    for text, doc in zip(texts, nlp.pipe(make_word_doc(nlp, text) for text in texts)):
        expected = nlp(doc.text)
        assert [token.text for token in doc] == text.split("|")
        assert get_offsets(doc.ents) == get_offsets(expected.ents)
        inside = map(get_inside_probabilities, (doc, expected))
        np.testing.assert_allclose(*inside, atol=1e-4)


def test_word_token_does_not_force_an_implausible_entity(nlp):
    assert tiny.get_entities(nlp(make_word_doc(nlp, "张三在|北京|。"))) == [("北京", "LOC")]


@pytest.mark.parametrize("scheme", ["BIO", "BMES"])
def test_confidence_is_conditional_on_word_boundaries(build_pipeline, scheme):
    nlp = build_pipeline({"components.ner_crf.scheme": scheme})
    options = nlp.get_pipe("ner_crf").settings
    options.n_best, options.candidates = 1000, 1e-6
    totals, partition = Counter(), 0
    for probability, spans in nlp("张三在京")._.n_best:
        if not any(1 in (span.start, span.end) for span in spans):
            totals.update(dict.fromkeys(get_offsets(spans), probability))
            partition += probability
    doc = nlp(make_word_doc(nlp, "张三|在|京"))
    spans = doc.spans["candidates"]
    actual = dict(zip(get_offsets(spans), (span._.confidence * partition for span in spans)))
    assert actual == pytest.approx(totals, abs=1e-5)


def test_gold_inside_a_word_token_is_learned_from_characters(build_pipeline):
    nlp = build_pipeline()
    gold = make_example(nlp, "张三在北京。", [(0, 2, "PER"), (3, 5, "LOC")]).reference
    train_on_batch(nlp, [Example(make_word_doc(nlp, "张三在|北京。"), gold)])
    assert tiny.get_entities(nlp(gold.text)) == [("张三", "PER"), ("北京", "LOC")]


@pytest.mark.parametrize("decoder", ["CRF", "Softmax", "HMM"])
@pytest.mark.parametrize("scheme", ["BIO", "BMES"])
def test_constraints_hold_for_any_doc(tiny_bert, decoder, scheme):
    nlp, _ = initialize_pipeline(tiny_bert, decoder, scheme=scheme, threshold=0.0)
    words = ["北京", "大学", "张", " ", "\u200b", "IB", "M", "&nbsp;", "<b>", "a@b.cn", "www.a"]

    @settings(max_examples=25)
    @given(st.lists(st.tuples(st.sampled_from(words), st.booleans()), min_size=1, max_size=8))
    def check_doc(tokens):
        doc = make_word_doc(nlp, "|".join(word for word, _ in tokens))
        for token, (_, is_start) in zip(doc, tokens):
            token.is_sent_start = is_start
        for span in nlp(doc).spans["sc"]:
            assert 0 < span._.confidence <= 1
            assert not any(token.is_sent_start for token in span[1:])
            for start, end, kind in find_patterns(doc.text):
                assert not (start < span.start_char < end or start < span.end_char < end)
                assert kind == "latin_word" or not span.start_char <= start < span.end_char

    check_doc()


def test_sentence_boundary_splits_a_prediction_but_not_a_preset(nlp):
    for presets in ([], [(3, 7, "ORG")]):
        doc = nlp.make_doc("张三去北京大学工作。")
        doc[5].is_sent_start = True
        doc.ents = [Span(doc, *preset) for preset in presets]
        assert [e for e in get_offsets(nlp(doc).ents) if e[0] < 5 < e[1]] == presets


def test_preset_inside_a_url_is_kept(nlp):
    doc = nlp.make_doc("张三在www.ibm.com工作。")
    doc.ents = [doc.char_span(7, 9, "ORG")]
    assert tiny.get_entities(nlp(doc)) == [("张三", "PER"), ("ib", "ORG")]
    assert 0 < doc.ents[0]._.confidence <= 1


def test_patterns():
    text = '见https://a.cn/x?y=1，a.b@c.cn或<a href="http://x.cn">张&nbsp;<IBM 中国>iPhone15'
    assert [(text[start:end], kind) for start, end, kind in find_patterns(text)] == [
        ("https://a.cn/x?y=1", "url"),
        ("a.b@c.cn", "email"),
        ('<a href="http://x.cn">', "tag"),
        ("&nbsp;", "character_reference"),
        ("IBM", "latin_word"),
        ("iPhone", "latin_word"),
    ]


@pytest.mark.parametrize("gold", [(1, 15), (5, 10), (0, 16)])
def test_english_phrase_is_excluded_unless_gold_overlaps_one(gold):
    text = "写send me the iPod或big data，please send it by Friday"
    phrases = [text[a:b] for a, b, kind in find_patterns(text) if kind == "english_phrase"]
    assert phrases == ["send me the", "please send it by Friday"]
    rules = dict(DEFAULT_RULES)
    relax_rules(rules, "买the north face吧", [(0, 1)])
    assert rules == DEFAULT_RULES
    relax_rules(rules, "买the north face吧", [gold])
    assert DEFAULT_RULES.items() - rules.items() == {("english_phrase", "excluded")}
    assert "english_phrase" not in rules


def test_gold_relaxes_only_the_rules_that_it_violates(tmp_path):
    nlp = spacy.blank("zh")
    nlp.add_pipe("ner_crf", config={"model": HMM})
    nlp.initialize(lambda: [make_example(nlp, "写信a@b.cn吧", [(2, 8, "EMAIL")])] * 9)
    nlp.to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    assert tiny.get_entities(nlp("写信a@b.cn吧")) == [("a@b.cn", "EMAIL")]
    pipe = nlp.get_pipe("ner_crf")
    rules = dict(pipe.cfg["pattern_rules"])
    assert (rules["email"], rules["url"], rules.pop("latin_word")) == (
        "atomic",
        "excluded",
        "atomic",
    )
    pipe.update([make_example(nlp, "买applewatch", [(1, 6, "BRAND")])])
    assert pipe.cfg["pattern_rules"] == rules


def test_update_relaxes_the_rules_after_initialization_on_a_sample():
    nlp = spacy.blank("zh")
    pipe = nlp.add_pipe("ner_crf", config={"model": HMM})
    nlp.initialize(lambda: tiny.make_examples(nlp))
    assert pipe.cfg["pattern_rules"] == DEFAULT_RULES
    pipe.update([make_example(nlp, "写信a@b.cn吧", [(2, 8, "EMAIL")])])
    assert pipe.cfg["pattern_rules"] == DEFAULT_RULES | {"email": "atomic"}


def test_500_labels_train_and_tag(tiny_bert):
    nlp = spacy.blank("zh")
    pipe = nlp.add_pipe("ner_crf", config={"model": {"tok2vec": {"name": tiny_bert}}, "n_best": 2})
    batch = [make_example(nlp, "张三在京", [(0, 2, "L499"), (3, 4, "L7")])]
    pipe.initialize(lambda: batch, labels=[f"L{index}" for index in range(500)])
    train_on_batch(nlp, batch, 15)
    doc = nlp("张三在京")
    assert tiny.get_entities(doc) == [("张三", "L499"), ("京", "L7")]
    assert doc._.n_best[0].ents == doc.ents
    with pytest.raises(UserError, match="up to 134,150 characters"):
        nlp("张" * 134_151)
    with pytest.raises(UserError, match="up to 1000 labels"):
        pipe.initialize(lambda: batch, labels=list(map(str, range(limits.MAX_LABELS))))


def test_exit_targets_are_set_only_for_a_single_listener(build_pipeline, monkeypatch):
    nlp, calls = build_pipeline({"training.dropout": 0}), []
    monkeypatch.setattr(DocData, "set_exit_targets", lambda _, targets: calls.append(targets))
    gold = make_example(nlp, "张三\n在京", [(0, 2, "PER")]).reference
    batch = [Example(make_word_doc(nlp, "张三|\n|在京"), gold)]
    nlp.get_pipe("ner_crf").settings.marginals = True
    expected = get_inside_probabilities(nlp(gold.text))[3:]
    nlp.update(batch, sgd=False)
    np.testing.assert_allclose(calls.pop(), [1, 1, np.nan, *expected], atol=1e-3)

    model = {"@architectures": "spacy.Tagger.v2", "tok2vec": LISTENER}
    nlp.add_pipe("tagger", config={"model": model}, after="ner_crf")
    nlp.update(batch, sgd=False, exclude=["tagger"])
    assert calls == []


def test_blank_pipeline_does_not_import_numba():
    code = "import spacy, sys; spacy.blank('zh'); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_sourcing_into_a_pipeline_with_words_and_sentences(nlp, tmp_path):
    target = spacy.blank("zh")
    target.add_pipe("sentencizer")
    for name in ("transformer", "ner_crf"):
        target.add_pipe(name, source=nlp)
    target.to_disk(tmp_path)
    target = spacy.load(tmp_path)
    doc = target(make_word_doc(target, "张三|在|北京|。|李娜|去|IBM|工作|。"))
    assert [ent.text for ent in doc.ents] == ["张三", "北京", "李娜", "IBM"]
