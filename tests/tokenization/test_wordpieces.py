"""Folding, whitespace, characters and windows."""

import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_bert_crf.models.pretrained import read_checkpoint
from spacy_bert_crf.tokenization.characters import split_characters
from spacy_bert_crf.tokenization.folding import replace_radicals
from spacy_bert_crf.tokenization.tokenizer import CharacterTokenizer
from spacy_bert_crf.tokenization.windows import split_by_sentence
from spacy_bert_crf.tokenization.wordpieces import WordpieceEncoder

VOCAB = spacy.blank("zh").vocab


@pytest.fixture(scope="module")
def encode(tiny_bert):
    spec, _ = read_checkpoint(tiny_bert, None)

    def encode(words, preprocessing="layout", lang="zh"):
        whitespace_id = spec["bert"]["pieces"] if preprocessing == "layout" else None
        encoder = WordpieceEncoder(spec["tokenizer"], spec["unknown"], preprocessing, whitespace_id)
        doc = CharacterTokenizer(VOCAB)(words) if isinstance(words, str) else Doc(VOCAB, words)
        spaces = np.array([bool(token.whitespace_) for token in doc])
        ids = encoder([token.text for token in doc], spaces, lang).ids
        return " ".join(map(encoder.get_string, ids.tolist()))

    return encode


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("2024", "2 0 2 4"),
        ("IＢｍ", "i b m"),
        ("“张—", '" 张 -'),
        (["[SEP]"], "[ s ##e ##p ]"),
        ("张\u200b三", "张 三"),
        ("𠮷😀❤\ufe0f", "[UNK] ~ ~"),
        ("在\ue000北", "在 北"),
        ("-" * 40 + "0" * 8, "- - - - - - 0 0 0 0 0 0 0 0"),
        ("北京⼤学", "北 京 大 学"),
        ("张三\u3000李四", "张 三 [SPACE] 李 四"),
        ("张三 \r\n李四", "张 三 [LINE_BREAK] 李 四"),
        ("ab cd", "a b [LATIN_SPACE] c d"),
        ("张三， 李四", "张 三 ， 李 四"),
        ("于 2024 年", "于 2 0 2 4 年"),
        ("张 三 去 I B M 。", "张 三 去 i b m 。"),
        ("张三 在 北京 大学 工作 。", "张 三 在 北 京 大 学 工 作 。"),
        ("华 为  北 京", "华 为 [SPACE] 北 京"),
        ("张\n三\n在\n北\n京", "张 三 在 北 京"),
        ("今天天气很好，王伟在北\n京。", "今 天 天 气 很 好 ， 王 伟 在 北 京 。"),
        ("王伟在北\n京。", "王 伟 在 北 [LINE_BREAK] 京 。"),
        ("北京大学北京大学北京大学\n华为", "北 京 大 学 " * 3 + "[LINE_BREAK] 华 为"),
        ("美 华为 北京", "美 [SPACE] 华 为 [SPACE] 北 京"),
    ],
)
def test_layout_wordpieces(encode, words, expected):
    assert encode(words) == expected


def test_format_1_reads_whitespace_as_punctuation(encode):
    assert encode("张\u3000李 a b", "punctuation") == "张 ， 李 ， a · b"


def test_verbatim_does_not_fold(encode):
    assert encode(["paris", "\n", "Paris", "2024"], "verbatim", "en") == "paris [UNK] 2024"


def test_radicals_become_ideographs():
    assert replace_radicals("⻘⻓⻔⻩⻄⻢⼤a") == "青长门黄西马大a"


@given(st.lists(st.text("张三a \n", min_size=1, max_size=3), max_size=5), st.booleans())
def test_split_characters_keeps_text(words, has_spaces):
    doc = Doc(VOCAB, words=words, spaces=[has_spaces] * len(words))
    characters = split_characters(doc)
    assert characters.text == doc.text
    assert all(len(token) == 1 or token.is_space for token in characters)


@given(st.integers(1, 900), st.sets(st.integers(1, 900)))
def test_windows_keep_each_wordpiece_once(length, ends):
    sentence_ends = sorted(end for end in ends if end <= length)
    windows = list(split_by_sentence(length, sentence_ends, target=20, size=64))
    assert [i for w in windows for i in range(w.keep_start, w.keep_end)] == list(range(length))
    assert all(w.start <= w.keep_start and w.keep_end <= w.end <= w.start + 64 for w in windows)
