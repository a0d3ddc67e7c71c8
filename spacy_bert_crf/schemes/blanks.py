"""Whitespace and invisible tokens. They take no tag, so no entity starts or ends on one."""

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import IS_SPACE, ORTH
from spacy.strings import hash_string  # type: ignore[attr-defined]
from spacy.tokens import Doc

# Zero-width spaces and joiners, direction marks, the soft hyphen and the byte-order mark.
_INVISIBLE = frozenset("\u200b\u200c\u200d\u200e\u200f\u2060\u00ad\ufeff")
_INVISIBLE_KEYS = np.array([hash_string(mark) for mark in _INVISIBLE], dtype=np.uint64)


def is_blank(word: str) -> bool:
    """Return whether `word` is whitespace or one invisible character."""
    return not word.strip() or word in _INVISIBLE


def get_visible_mask(*docs: Doc) -> NDArray[np.bool_]:
    """Return `not is_blank` for the concatenated tokens of `docs`: (tokens,)."""
    columns = np.concatenate([doc.to_array([ORTH, IS_SPACE]).reshape(-1, 2) for doc in docs])
    return (columns[:, 1] == 0) & (columns[:, :1] != _INVISIBLE_KEYS).all(axis=1)
