"""Characters for Chinese, and the language's own tokenizer for every other."""

import re
from collections.abc import Callable

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import DummyTokenizer, registry
from spacy.vocab import Vocab

# A character and the one space that may trail it, or a run of whitespace.
_TOKEN = re.compile(r"(\S)( ?)|(\s+)")


class CharacterTokenizer(DummyTokenizer):
    """Returns the tokens of spaCy's Chinese `char` segmenter, in linear time."""

    def __init__(self, vocab: Vocab) -> None:
        self.vocab = vocab

    def __call__(self, text: str) -> Doc:
        matches = _TOKEN.findall(text)
        words = [character or whitespace for character, _, whitespace in matches]
        return Doc(self.vocab, words=words, spaces=[space == " " for _, space, _ in matches])


def build_tokenizer() -> Callable[[Language], Callable[[str], Doc]]:
    return make_tokenizer


def make_tokenizer(nlp: Language) -> Callable[[str], Doc]:
    if nlp.lang == "zh":
        return CharacterTokenizer(nlp.vocab)
    default = registry.resolve({"tokenizer": nlp.default_config["nlp"]["tokenizer"]})
    return default["tokenizer"](nlp)
