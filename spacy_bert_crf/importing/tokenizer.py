"""A spaCy tokenizer whose tokens are the words that a Hugging Face checkpoint labels."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import regex
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import DummyTokenizer
from spacy.vocab import Vocab

from spacy_bert_crf.util.errors import UserError

Segmentation = Literal["bert", "byte_level", "sentencepiece", "characters"]

# The code points that BERT's normalizer separates. Every segmentation does so: otherwise a whole
# Chinese clause would be one word, with one label.
_HAN = (
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002b81f"
    "\U0002b920-\U0002ceaf\U0002f800-\U0002fa1f"
)
_PUNCTUATION = r"\p{P}!-/:-@\[-`{-~"
# A format character, such as a zero-width joiner, is part of a word only between its characters.
_WORD_CHARACTER = rf"[^\s\p{{Cf}}{_HAN}{_PUNCTUATION}]"
# What each segmentation keeps together. Every other character is a token of its own.
_WORD_PATTERNS = {
    "bert": rf"{_WORD_CHARACTER}+(?:\p{{Cf}}+{_WORD_CHARACTER}+)*",
    "byte_level": (
        rf"(?<! )'(?:[stmd]|re|ve|ll)|[^\P{{L}}{_HAN}]+|\p{{N}}+|[^\s\p{{L}}\p{{N}}\p{{Cf}}]+"
    ),
    # SentencePiece splits only at whitespace, but corpora label "Paris," as two words.
    "sentencepiece": rf"{_WORD_CHARACTER}+(?:[\p{{Cf}}!-/:-@\[-`{{-~’]+{_WORD_CHARACTER}+)*",
    "characters": r"\S",
}


class PretrainedTokenizer(DummyTokenizer):
    """Splits text without changing it. It has no state, so the config describes it fully."""

    def __init__(self, vocab: Vocab, segmentation: Segmentation) -> None:
        if segmentation not in _WORD_PATTERNS:
            raise UserError(f"segmentation must be in {list(_WORD_PATTERNS)}, got {segmentation!r}")
        self.vocab = vocab
        self._pattern = regex.compile(rf"({_WORD_PATTERNS[segmentation]}|\S)( ?)|(\s+)")

    def __call__(self, text: str) -> Doc:
        matches = self._pattern.findall(text)
        words = [word or whitespace for word, _, whitespace in matches]
        return Doc(self.vocab, words=words, spaces=[space == " " for _, space, _ in matches])


def build_tokenizer(segmentation: Segmentation = "bert") -> Callable[[Language], Callable]:
    """Return the factory of a `PretrainedTokenizer`.

    Args:
        segmentation: The checkpoint's pre-tokenizer, or "characters" for one token per character.
    """
    return partial(_create_tokenizer, segmentation)


def _create_tokenizer(segmentation: Segmentation, nlp: Language) -> PretrainedTokenizer:
    return PretrainedTokenizer(nlp.vocab, segmentation)
