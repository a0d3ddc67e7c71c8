"""Unusual text, long text, unusual batches, threads and processes."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy
from hypothesis import example, given
from hypothesis import strategies as st

from spacy_bert_crf.models import tagger, transformer
from spacy_bert_crf.util.errors import UserError
from tests import tiny

TEXTS = [row["text"] for row in tiny.generate_sentences(60, 7)]
UNUSUAL_TEXTS = [
    "",
    "。   \n",
    "\u3000王伟 李娜 赵敏",
    "  张三  在北京",
    "增长7.7%的华为",
    "张三20240501入职",
    "去ラピュタ看𠮷田😀😀",
    "张\u200b三在\ue000北京",
    "[SEP]张三[MASK]",
    "a1-" * 400 + " 张三在北京",
    "張三在臺北",
]
CODES = "".join(f"{index * 7919:x}-" for index in range(100))
any_text = st.text(st.characters(codec="utf-8") | st.sampled_from(" \n\u3000\u200b张三北京。"))


@pytest.fixture(scope="module")
def high_recall_pipelines(trained_path):
    """Pipelines of both kinds of tokenizer that find an entity wherever they can."""
    pipelines = [spacy.load(trained_path, exclude=["tokenizer"]) for _ in range(2)]
    pipelines[1].tokenizer = spacy.blank("en").tokenizer
    for nlp in pipelines:
        nlp.get_pipe("ner_crf").settings.threshold = 0
        output = nlp.get_pipe("ner_crf").model.get_ref("output").shims[0].module
        output.linear.bias.data[0] -= 100
    return pipelines


@given(texts=st.lists(any_text, max_size=3))
@example(texts=UNUSUAL_TEXTS)
@example(texts=["", "", " "])
@example(texts=["x" * 3000 + "。" + "a-" * 2000])
def test_any_unicode_gives_exact_offsets(high_recall_pipelines, texts):
    for nlp in high_recall_pipelines:
        for text, doc in zip(texts, nlp.pipe(texts, batch_size=2), strict=True):
            assert doc.text == text
            assert all(token.ent_type or len(token) == 1 or token.is_space for token in doc)
            for ent in doc.ents:
                assert text[ent.start_char : ent.end_char] == ent.text == ent.text.strip() != ""
                assert 0 <= ent._.confidence <= 1


def test_improbable_entities_are_dropped_by_default(high_recall_pipelines, nlp):
    nlp.get_pipe("ner_crf").model.get_ref("output").shims[0].module.linear.bias.data[0] -= 100
    unfiltered, kept = (
        tiny.get_entities(pipeline(CODES)) for pipeline in (high_recall_pipelines[0], nlp)
    )
    confidences = [ent._.confidence for ent in high_recall_pipelines[0](CODES).ents]
    assert (
        unfiltered
        != kept
        == [ent for ent, confidence in zip(unfiltered, confidences) if confidence >= 0.01]
    )


@given(text=any_text)
def test_tokens_match_spacys_segmenter(high_recall_pipelines, text):
    stock = spacy.lang.zh.Chinese(high_recall_pipelines[0].vocab).make_doc(text)
    assert [t.text_with_ws for t in high_recall_pipelines[0].make_doc(text)] == [
        t.text_with_ws for t in stock
    ]


@pytest.mark.parametrize("before", [94, 127, 253, 446, 510])
def test_entities_across_a_window_boundary(nlp, before):
    assert ("北京大学", "ORG") in tiny.get_entities(nlp("。" * before + "北京大学" + "。" * 600))


def test_long_text_is_tagged_to_its_end_however_it_is_split(trained_path, monkeypatch):
    # The tiny model is reliable only at the positions of a single sentence.
    nlp = spacy.load(trained_path, config={"components.transformer.model.window": 1})
    text = "张三在北京。今天天气很好。" * 300
    expected = tiny.get_scored_entities(nlp(text))
    assert len(expected) == 600
    monkeypatch.setattr(tagger, "BLOCK_TOKENS", 600)
    assert tiny.get_scored_entities(nlp(text)) == expected
    monkeypatch.setattr(transformer, "MAX_EAGER_WORDPIECES", 10_000)
    assert tiny.get_scored_entities(nlp(text)) == expected


def test_whitespace_is_seen(nlp):
    confidences = [[e._.confidence for e in nlp(text).ents] for text in ("王伟 李娜", "王伟李娜")]
    assert confidences[0] != confidences[1]


def test_results_do_not_depend_on_the_batch(nlp):
    texts = TEXTS + UNUSUAL_TEXTS
    assert [*map(tiny.get_entities, nlp.pipe(texts))] == [
        tiny.get_entities(nlp(text)) for text in texts
    ]


def test_one_doc_twice_in_a_batch(nlp):
    doc = nlp.make_doc("张三在北京。")
    for result in nlp.pipe([doc, doc]):
        assert tiny.get_scored_entities(result) == tiny.get_scored_entities(nlp(doc.text))


def test_retokenizer_between_the_components(nlp):
    doc = nlp.get_pipe("transformer")(nlp.make_doc("张三在北京。"))
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[:2])
    with pytest.raises(UserError, match="before the transformer"):
        nlp.get_pipe("ner_crf")(doc)
    assert nlp(doc).ents[-1].text == "北京"


def test_threads_and_processes_give_the_serial_results(nlp):
    serial = [tiny.get_scored_entities(nlp(text)) for text in TEXTS]
    with ThreadPoolExecutor(8) as pool:
        assert [*map(tiny.get_scored_entities, pool.map(nlp, TEXTS * 3))] == serial * 3
    assert [*map(tiny.get_scored_entities, nlp.pipe(TEXTS, n_process=2, batch_size=8))] == serial


def test_memory_zone(nlp):
    sizes = []
    for text in ("张三在北京。龘", "张三在北京。靐"):
        with nlp.memory_zone():
            assert tiny.get_entities(nlp(text))[:2] == [("张三", "PER"), ("北京", "LOC")]
        sizes.append(len(nlp.vocab.strings))
    assert sizes[0] == sizes[1]


def test_tensors_can_be_kept(nlp):
    doc = pickle.loads(pickle.dumps(nlp("张三2024", disable=["doc_cleaner"])))
    assert doc._.trf_data.tensors[0].shape == (1, 6, 32)
