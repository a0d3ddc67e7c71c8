"""Reading token vectors from any tok2vec."""

from collections.abc import Callable, Sequence
from inspect import getclosurevars, isfunction
from typing import Any

from spacy.tokens import Doc
from spacy_transformers import Transformer
from spacy_transformers.layers import TransformerListener
from thinc.api import Model

from spacy_bert_crf.models.transformer_data import DocData, pool_vectors

# Maps (Doc index, start token, end token) ranges to an array (tokens, width) for each.
VectorReader = Callable[[Sequence[tuple[int, int, int]]], list[Any]]


def find_listener(tok2vec: Model) -> TransformerListener | None:
    """Return the first transformer listener in `tok2vec`, or None."""
    return next((node for node in tok2vec.walk() if isinstance(node, TransformerListener)), None)


def build_vector_reader(tok2vec: Model, docs: list[Doc]) -> VectorReader:
    """Return a reader for prediction. Our transformer encodes a long Doc range by range."""
    if not _pools_transformer(tok2vec):
        return _build_slicer(tok2vec.predict(docs))
    source, pooling = tok2vec.layers
    batch = source.predict(docs)
    if not all(isinstance(data, DocData) for data in batch):
        return _build_slicer(pooling.predict(batch))
    return lambda ranges: pool_vectors(
        pooling.layers[0], [(batch[index], start, end) for index, start, end in ranges]
    )


def begin_vector_update(tok2vec: Model, docs: list[Doc]) -> tuple[list[Any], Callable, list[Any]]:
    """Run `tok2vec` for training.

    Returns:
        An array (tokens, width) for each Doc, and the backward callback. Then each Doc's
        transformer output, or an empty list unless `tok2vec` alone trains that transformer.
    """
    if not _pools_transformer(tok2vec):
        arrays, backprop = tok2vec(docs, True)
        return arrays, backprop, []
    source, pooling = tok2vec.layers
    batch, backprop_source = source(docs, True)
    arrays, backprop_pooling = pooling(batch, True)
    if isinstance(source, TransformerListener) and _count_listeners(source) != 1:
        batch = []
    return arrays, lambda d_arrays: backprop_source(backprop_pooling(d_arrays)), batch


def _count_listeners(listener: TransformerListener) -> int:
    """Return the listener count of the upstream component, or 0 if it is frozen."""
    if not isfunction(listener._backprop):
        return 0
    # The callback's closure is a listener's only reference to its component. Without that
    # reference the exit heads get no targets, and `optimize` fits them instead.
    variables = getclosurevars(listener._backprop).nonlocals.values()
    return sum(len(value.listeners) for value in variables if isinstance(value, Transformer))


def _pools_transformer(tok2vec: Model) -> bool:
    return len(tok2vec.layers) == 2 and tok2vec.layers[1].name == "trfs2arrays"


def _build_slicer(arrays: list[Any]) -> VectorReader:
    return lambda ranges: [arrays[index][start:end] for index, start, end in ranges]
