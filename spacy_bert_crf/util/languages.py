"""Properties of languages and scripts."""

import re

# Languages written without spaces between words.
UNSPACED_LANGUAGES = frozenset({"zh", "ja", "th"})
SENTENCE_TERMINATORS = frozenset("。！？!?")
HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")
# Han, kana, Thai and their punctuation.
UNSPACED_SCRIPT = re.compile(f"{HAN.pattern}|[\u0e00-\u0e7f\u3001-\u30ff！-／：-＠［-｀｛-ﾟ]")

_ENCODERS = {"zh": "google-bert/bert-base-chinese", "en": "google-bert/bert-base-cased"}


def get_default_encoder(lang: str) -> str:
    """Return the Hugging Face name of the default BERT for the language code `lang`."""
    return _ENCODERS.get(lang, "google-bert/bert-base-multilingual-cased")
