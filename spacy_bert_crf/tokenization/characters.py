"""The character-level view of a Doc that has word tokens."""

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import IS_SPACE, LENGTH
from spacy.tokens import Doc


def count_characters(doc: Doc) -> NDArray[np.intp]:
    """Return (tokens,): how many tokens each token of `doc` becomes in `split_characters`."""
    lengths, is_space = doc.to_array([LENGTH, IS_SPACE]).reshape(-1, 2).T
    return np.where(is_space, 1, lengths).astype(np.intp)


def split_characters(doc: Doc) -> Doc:
    """Return an unannotated Doc of the same text, with each non-whitespace token split up.

    If no token has several characters, return `doc` itself.
    """
    counts = count_characters(doc)
    if (total := int(counts.sum())) == len(doc):
        return doc
    words = [word for token in doc for word in ([token.text] if token.is_space else token.text)]
    spaces = np.zeros(total, dtype=bool)
    spaces[counts.cumsum() - 1] = [bool(token.whitespace_) for token in doc]
    return Doc(doc.vocab, words=words, spaces=spaces.tolist())
