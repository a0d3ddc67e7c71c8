import pytest
from hypothesis import given
from hypothesis import strategies as st
from spacy.vocab import Vocab
from tokenizers import normalizers, pre_tokenizers

from spacy_bert_crf.importing.tokenizer import PretrainedTokenizer

VOCAB = Vocab()


def split_words(text, segmentation):
    return [t.text for t in PretrainedTokenizer(VOCAB, segmentation)(text) if t.text.strip()]


@pytest.mark.parametrize("segmentation", ["bert", "byte_level", "sentencepiece", "characters"])
@given(text=st.text())
def test_text_is_unchanged(segmentation, text):
    assert PretrainedTokenizer(VOCAB, segmentation)(text).text == text


@given(st.text("aZé9 \n\u3000\u00a0.,$'_-—“，。北京𠮷〇あ한😀€"))
def test_bert_words_match_the_tokenizers_library(text):
    normalized = normalizers.BertNormalizer(lowercase=False).normalize_str(text)
    expected = [word for word, _ in pre_tokenizers.BertPreTokenizer().pre_tokenize_str(normalized)]
    assert split_words(text, "bert") == expected


@given(st.text("aslZé9 \n.,$'-😀"))
def test_byte_level_words_match_the_tokenizers_library(text):
    spans = pre_tokenizers.ByteLevel(add_prefix_space=False).pre_tokenize_str(text)
    expected = [word for _, (start, end) in spans if (word := text[start:end].strip())]
    assert split_words(text, "byte_level") == expected


def test_sentencepiece_words_exclude_outer_punctuation_and_han():
    actual = split_words("(Jean-Luc's) U.S., 北京a，b", "sentencepiece")
    assert " ".join(actual) == "( Jean-Luc's ) U.S . , 北 京 a ， b"
