"""A hidden Markov model, estimated by counting when the pipeline is initialized."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ORTH
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Model

from spacy_bert_crf.crf.potentials import Potentials
from spacy_bert_crf.models.parts import TransitionConstraints
from spacy_bert_crf.schemes.alignment import RowAlignment
from spacy_bert_crf.schemes.scheme import Scheme
from spacy_bert_crf.tokenization.characters import split_characters
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.languages import UNSPACED_LANGUAGES

# The saved attributes.
# (words,): the sorted hashes of the tokens seen in training.
_WORDS = "words"
# (depth * (words + 1), tags): for each tag sequence, a row for each word and for unseen words.
_EMISSION_COUNTS = "emitted"
# (tags + 1, tags + 1), summed over the tag sequences. The last row is the start, and the last
# column is the end.
_TRANSITION_COUNTS = "moves"


def build_hmm(smoothing: float = 0.1) -> Model:
    """Build a model from Docs to `Potentials`.

    Args:
        smoothing: Added to the count of each legal transition, and of each word under each tag.
    """
    if smoothing <= 0:
        raise UserError(f"the HMM's smoothing must be positive, got {smoothing}")
    attrs = {
        "smoothing": smoothing,
        "reads_characters": False,
        "constraints": TransitionConstraints(),
        "fit_counts": _fit_counts,
        "set_scheme": _set_scheme,
        _WORDS: np.zeros(0, np.uint64),
        _EMISSION_COUNTS: np.zeros((1, 0)),
        _TRANSITION_COUNTS: np.zeros((1, 1)),
    }
    model: Model = Model("hmm", _forward, attrs=attrs)
    model.set_ref("decoder", model)
    return model


def _set_scheme(model: Model, scheme: Scheme) -> None:
    attrs = model.attrs
    row_count, tag_count = attrs[_EMISSION_COUNTS].shape
    new_tags = [tag_count] * (len(scheme) - tag_count)
    padding = [(0, max(scheme.depth * (len(attrs[_WORDS]) + 1) - row_count, 0)), (0, len(new_tags))]
    attrs[_EMISSION_COUNTS] = np.pad(attrs[_EMISSION_COUNTS], padding)
    for axis in (0, 1):
        attrs[_TRANSITION_COUNTS] = np.insert(attrs[_TRANSITION_COUNTS], new_tags, 0, axis)
    attrs["scheme"] = scheme


def _fit_counts(model: Model, examples: Iterable[Example], build_gold_mask: Callable) -> None:
    """Count the tags that the gold determines uniquely."""
    scheme = model.attrs["scheme"]
    boundary, unknown = len(scheme), len(scheme) + 1
    separator = np.full((scheme.depth, 1), boundary)
    keys, tags = [np.zeros(0, np.uint64)], [separator]
    for example in examples:
        model.attrs["reads_characters"] = example.predicted.lang_ in UNSPACED_LANGUAGES
        doc_keys, alignment = _read_keys(model, [example.predicted])
        if len(doc_keys):
            allowed = build_gold_mask([example], alignment, scheme)
            path = np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), unknown)
            keys.append(doc_keys)
            tags += [path.reshape(scheme.depth, -1), separator]
    words, word_indices = np.unique(np.concatenate(keys), return_inverse=True)
    emission_counts = np.zeros((scheme.depth, len(words) + 1, unknown + 1))
    transition_counts = np.zeros((unknown + 1, unknown + 1))
    for counts, path in zip(emission_counts, np.hstack(tags)):
        np.add.at(counts, (word_indices, path[path != boundary]), 1)
        np.add.at(transition_counts, (path[:-1], path[1:]), 1)
    model.attrs[_WORDS] = words
    model.attrs[_EMISSION_COUNTS] = emission_counts.reshape(-1, unknown + 1)[:, :boundary]
    model.attrs[_TRANSITION_COUNTS] = transition_counts[:unknown, :unknown]


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[Potentials, Callable]:
    attrs: dict[str, Any] = model.attrs
    scheme, smoothing, words = attrs["scheme"], attrs["smoothing"], attrs[_WORDS]
    if not len(words):
        raise UserError("the HMM has no counts yet: train it, or call nlp.initialize with examples")
    legal = np.block([[scheme.can_follow, scheme.can_end[:, None]], [scheme.can_start, False]])
    counts = (attrs[_TRANSITION_COUNTS] + smoothing) * legal
    with np.errstate(divide="ignore"):
        scores = np.log(counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)

    keys, alignment = _read_keys(model, docs)
    word_indices = np.searchsorted(words, keys)
    word_indices[words[word_indices % len(words)] != keys] = len(words)
    counts = attrs[_EMISSION_COUNTS].reshape(scheme.depth, len(words) + 1, len(scheme))
    tag_counts = counts.sum(axis=1, keepdims=True)
    weights = (counts[:, word_indices] + smoothing) / (tag_counts + smoothing * (len(words) + 1))
    # The sequences share their transitions, so rescale each one's prior of opening an entity.
    priors = tag_counts + smoothing
    weights *= np.where(scheme.opens_entity, priors / priors.mean(axis=0), 1)
    potentials = Potentials(
        emissions=np.log(weights).astype(np.float32, order="C").reshape(-1, len(scheme)),
        lengths=np.tile(alignment.lengths, scheme.depth),
        start=scores[-1, :-1].copy(),
        transitions=scores[:-1, :-1].copy(),
        end=scores[:-1, -1].copy(),
        alignment=alignment,
    )
    return potentials, lambda gradient: []


def _read_keys(model: Model, docs: list[Doc]) -> tuple[NDArray[np.uint64], RowAlignment]:
    """Return the hash of each row's text (rows,), and the rows' alignment."""
    views = list(map(split_characters, docs)) if model.attrs["reads_characters"] else docs
    alignment = RowAlignment(docs, views)
    keys = np.concatenate([view.to_array(ORTH).reshape(-1) for view in views])
    return keys[alignment.is_visible].astype(np.uint64), alignment
