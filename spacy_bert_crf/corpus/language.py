"""Detecting the language of a corpus."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.repairs import Repairs
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.languages import HAN

_STOP_WORDS = {"the", "and", "of", "to", "that", "with", "for", "was", "is", "at", "you", "it"}
_SAMPLE_SIZE = 2000


def detect_language(records: Sequence[Any]) -> str:
    """Return "zh" unless the text is clearly not Chinese, and then "en" or spaCy's "xx".

    Args:
        records: Objects that have a `text` attribute.
    """
    text = " ".join(r.text for r in records[:: len(records) // _SAMPLE_SIZE + 1]).lower()
    words = re.findall(r"[^\W\d_]+", HAN.sub(" ", text))
    if len(HAN.findall(text)) * 4 >= len(words):
        return "zh"
    stop_word_count = sum(word in _STOP_WORDS for word in words)
    return "en" if stop_word_count >= 0.06 * len(words) or "".join(words).isascii() else "xx"


def read_with_language(
    path: Path, lang: str | None, **options: Any
) -> tuple[list[Record], str, Repairs]:
    """Return the result of `read_records`, the language (detected if None) and the repairs."""
    records = read_records(path, lang=lang or "zh", repairs=(repairs := Repairs()), **options)
    if lang is None and (lang := detect_language(records)) != "zh":
        # The language decides how tokens are joined.
        return read_with_language(path, lang, **options)
    return records, lang or "zh", repairs
