"""The registered model: tok2vec, encoder, linear layer and decoder, from Docs to potentials."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from spacy.tokens import Doc
from thinc.api import Model, Ragged, chain

from spacy_bert_crf.crf.potentials import Potentials
from spacy_bert_crf.models.parts import build_output
from spacy_bert_crf.models.transformer_data import DocData
from spacy_bert_crf.models.vectors import begin_vector_update, build_vector_reader, find_listener
from spacy_bert_crf.models.views import MISSING_TRANSFORMER, build_views
from spacy_bert_crf.schemes.alignment import RowAlignment
from spacy_bert_crf.schemes.scheme import Scheme
from spacy_bert_crf.tokenization.windows import split_with_overlap
from spacy_bert_crf.util.batching import split_by_budget
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.languages import UNSPACED_LANGUAGES

# In prediction the encoder reads overlapping chunks of a long Doc, `BLOCK_TOKENS` at a time.
CHUNK_TOKENS, MARGIN_TOKENS, BLOCK_TOKENS = 512, 32, 4096
# Layers whose vectors exist only for the Doc's own tokens.
_WORD_LAYERS = {"tok2vec-listener", "static_vectors"}


def build_tagger(tok2vec: Model, encoder: Model, decoder: Model) -> Model:
    """Build a model from Docs to `Potentials`.

    The attribute `identity` is the ID of the transformer that the model was trained with, and
    `reads_characters` says whether a tok2vec without a listener is given Docs by character.

    Args:
        tok2vec: Docs to an array (tokens, width) for each.
        encoder: Ragged to Ragged.
        decoder: Ragged tag scores and their scheme to potentials.
    """
    output = build_output()
    head: Model = chain(encoder, output)
    return Model(
        "tagger",
        _forward,
        init=_initialize,
        layers=[tok2vec, head, decoder],
        refs={"tok2vec": tok2vec, "encoder": encoder, "output": output, "decoder": decoder},
        attrs={"set_scheme": _set_scheme, "identity": "", "reads_characters": False},
    )


def concatenate_ragged(model: Model, arrays: list[Any]) -> Ragged:
    """Concatenate the non-empty `arrays` (tokens, width) on the device of `model`."""
    arrays = [array for array in arrays if len(array)]
    return Ragged(model.ops.xp.concatenate(arrays), model.ops.asarray1i(list(map(len, arrays))))


def _set_scheme(model: Model, scheme: Scheme) -> None:
    """Grow the layers to the tags and depth of `scheme`, keeping their weights."""
    model.attrs["scheme"] = scheme
    shims: list[Any] = [model.get_ref(name).shims[0] for name in ("output", "decoder")]
    for shim in shims:
        if shim.is_built and shim.spec["tags"] < len(scheme):
            shim.reshape(tags=len(scheme))
    output = shims[0]
    if output.is_built and output.spec.get("depth", 1) < scheme.depth:
        weights = output.module.state_dict()
        output.build({**output.spec, "depth": scheme.depth})
        output.module.load_state_dict(weights, strict=False)


def _initialize(model: Model, X: list[Doc], Y: Any = None) -> None:
    tok2vec, head, decoder = model.layers
    listener = find_listener(tok2vec)
    if listener is not None and not listener.has_dim("nO"):
        raise UserError(MISSING_TRANSFORMER)
    tok2vec.initialize(X=X)
    sample = concatenate_ragged(model, tok2vec.predict(X))
    for layer in head.layers:
        sample = layer.initialize(X=sample).predict(sample)
    decoder.initialize()
    requires_words = any(node.name in _WORD_LAYERS for node in tok2vec.walk())
    model.attrs["reads_characters"] = X[0].lang_ in UNSPACED_LANGUAGES and not requires_words
    model.attrs["identity"] = ""
    _set_scheme(model, model.attrs["scheme"])


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[Potentials, Callable]:
    scheme, xp = model.attrs["scheme"], model.ops.xp
    views = build_views(model, docs, is_train)
    alignment = RowAlignment(docs, views)
    if is_train:
        scores, backprop_scores = _begin_score_update(model, views)
    else:
        scores, backprop_scores = _predict_scores(model, views), lambda *arguments: []
    shape = (len(scores), scheme.depth, len(scheme))
    visible = slice(None) if len(alignment) == len(scores) else xp.asarray(alignment.is_visible)
    emissions = scores.reshape(shape)[visible].transpose(1, 0, 2).reshape(-1, len(scheme))
    lengths: Any = np.concatenate([alignment.lengths] * scheme.depth)
    inputs = Ragged(xp.ascontiguousarray(emissions), lengths), scheme
    potentials, backprop_decoder = model.layers[2](inputs, is_train)

    def backprop(gradient: Potentials) -> Any:
        d_emissions = backprop_decoder(gradient).dataXd.reshape(scheme.depth, -1, len(scheme))
        d_scores: Any = model.ops.alloc3f(*shape)
        d_scores[visible] = d_emissions.transpose(1, 0, 2)
        exit_targets = None
        if gradient.inside_probabilities is not None:
            outside = (1 - gradient.inside_probabilities).reshape(scheme.depth, -1).prod(axis=0)
            exit_targets = np.full(len(d_scores), np.nan, dtype=np.float32)
            exit_targets[alignment.is_visible] = 1 - outside
        return backprop_scores(d_scores.reshape(len(d_scores), -1), exit_targets)

    return replace(potentials, alignment=alignment), backprop


def _begin_score_update(model: Model, docs: list[Doc]) -> tuple[Any, Callable]:
    tok2vec, head, _ = model.layers
    arrays, backprop_tok2vec, transformer_batch = begin_vector_update(tok2vec, docs)
    scores, backprop_head = head(concatenate_ragged(model, arrays), True)
    boundaries = np.cumsum([len(doc) for doc in docs])[:-1].tolist()

    def backprop(d_scores: Any, exit_targets: np.ndarray | None) -> Any:
        if exit_targets is not None:
            for data, targets in zip(transformer_batch, np.split(exit_targets, boundaries)):
                if isinstance(data, DocData):
                    data.set_exit_targets(targets)
        d_vectors = backprop_head(Ragged(d_scores, scores.lengths)).data
        return backprop_tok2vec(model.ops.xp.split(d_vectors, boundaries))

    return scores.data, backprop


def _predict_scores(model: Model, docs: list[Doc]) -> Any:
    """Return the tag scores (tokens, depth * tags), holding one block of vectors at a time."""
    tok2vec, head, _ = model.layers
    scheme, docs = model.attrs["scheme"], [doc for doc in docs if len(doc)]
    scores = model.ops.alloc2f(sum(map(len, docs)), scheme.depth * len(scheme), zeros=False)
    if not docs:
        return scores
    read_vectors = build_vector_reader(tok2vec, docs)
    chunks = [
        (index, window)
        for index, doc in enumerate(docs)
        for window in split_with_overlap(0, len(doc), size=CHUNK_TOKENS, margin=MARGIN_TOKENS)
    ]
    row = 0
    chunk_lengths = [window.end - window.start for _, window in chunks]
    for block in split_by_budget(chunk_lengths, BLOCK_TOKENS):
        starts = {index: window.start for index, window in reversed(chunks[block])}
        ends = {index: window.end for index, window in chunks[block]}
        arrays = dict(zip(ends, read_vectors([(i, starts[i], end) for i, end in ends.items()])))
        inputs = [arrays[i][w.start - starts[i] : w.end - starts[i]] for i, w in chunks[block]]
        outputs, offset = head.predict(concatenate_ragged(model, inputs)).data, 0
        for _, window in chunks[block]:
            retained = outputs[offset:][window.kept]
            scores[row : row + len(retained)] = retained
            row, offset = row + len(retained), offset + window.end - window.start
    return scores
