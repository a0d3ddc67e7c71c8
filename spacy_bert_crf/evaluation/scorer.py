"""The registered scorer of `ner_crf`."""

from collections.abc import Callable
from typing import Any

from spacy_bert_crf.evaluation.entities import score_examples


def build_scorer() -> Callable[..., dict[str, Any]]:
    """Return a scorer of character offsets that counts nested entities too."""
    return score_examples
