"""The registered encoders and decoders."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from thinc.api import Model, Ragged, noop, to_numpy
from torch import nn

from spacy_bert_crf.crf.potentials import Potentials
from spacy_bert_crf.layers.cnn import Convolutions
from spacy_bert_crf.layers.decoders import CRFDecoder, MEMMDecoder, SoftmaxDecoder, TagScores
from spacy_bert_crf.layers.lstm import BiLSTM
from spacy_bert_crf.models.shim import TorchShim
from spacy_bert_crf.schemes.scheme import Scheme


@dataclass(frozen=True)
class TransitionConstraints:
    """Where a decoder forbids illegal transitions. It comes from the config and is not saved."""

    in_loss: bool = True
    in_decoding: bool = True


def build_bilstm(width: int = 128, precision: str = "auto") -> Model:
    """Build a BiLSTM encoder with `width` units in each direction."""
    return _build_ragged_layer("bilstm", partial(BiLSTM, precision=precision), width=width)


def build_cnn(width: int = 256, kernels: list[int] | None = None, depth: int = 2) -> Model:
    """Build `depth` convolutional layers, each with `width` outputs for every kernel width."""
    return _build_ragged_layer(
        "cnn", Convolutions, width=width, kernels=kernels or [3], depth=depth
    )


def build_no_encoder() -> Model:
    """Build an encoder that returns its input."""
    return noop()


def build_output() -> Model:
    """Build the linear layer, from (tokens, width) to (tokens, depth * tags)."""
    return _build_ragged_layer("output", TagScores, tags=1)


def build_crf() -> Model:
    """Build a linear-chain CRF decoder."""
    return _build_decoder("crf", CRFDecoder, TransitionConstraints())


def build_memm() -> Model:
    """Build a maximum-entropy Markov model decoder."""
    return _build_decoder("memm", MEMMDecoder, TransitionConstraints())


def build_softmax(constrained: bool = False) -> Model:
    """Build a softmax decoder. If `constrained`, it decodes the best legal path."""
    return _build_decoder(
        "softmax", SoftmaxDecoder, TransitionConstraints(in_loss=False, in_decoding=constrained)
    )


def _build_ragged_layer(name: str, factory: Callable[..., nn.Module], **spec: Any) -> Model:
    """Build a layer from Ragged to Ragged, whose input width comes from the data."""
    return Model(
        name,
        _forward_ragged,
        init=partial(_initialize_ragged, spec),
        shims=[TorchShim(factory, "head")],
        attrs={"dropout_rate": 0.0},
    )


def _initialize_ragged(spec: dict[str, Any], model: Any, X: Ragged, Y: Any = None) -> None:
    model.shims[0].build({**spec, "inputs": X.data.shape[1]})


def _forward_ragged(model: Any, X: Ragged, is_train: bool) -> tuple[Ragged, Callable]:
    dropout = model.attrs["dropout_rate"] if is_train else None
    (Y,), backprop = model.shims[0].run(X.data, X.lengths.tolist(), dropout=dropout)
    return Ragged(Y, X.lengths), lambda dY: Ragged(backprop(dY.data), X.lengths)


def _build_decoder(
    name: str, factory: Callable[..., nn.Module], constraints: TransitionConstraints
) -> Model:
    """Build a layer from tag scores and their scheme to potentials."""
    return Model(
        name,
        _forward_decoder,
        init=_initialize_decoder,
        shims=[TorchShim(factory, "crf")],
        attrs={"constraints": constraints},
    )


def _initialize_decoder(model: Any, X: Any = None, Y: Any = None) -> None:
    model.shims[0].build({"tags": 1})


def _forward_decoder(
    model: Any, inputs: tuple[Ragged, Scheme], is_train: bool
) -> tuple[Potentials, Callable]:
    scores, scheme = inputs
    lengths = to_numpy(scores.lengths).astype(np.intp, copy=False)
    module = model.shims[0].module
    if not is_train and type(module) is CRFDecoder:
        # This decoder computes nothing, so skip the shim's conversions.
        parameters = (module.start_transitions, module.transitions, module.end_transitions)
        arrays = (parameter.numpy(force=True).copy() for parameter in parameters)
        return Potentials(to_numpy(scores.dataXd), lengths, *arrays), lambda gradient: []
    outputs, backprop = model.shims[0].run(
        scores.dataXd, lengths, scheme, dropout=0.0 if is_train else None
    )
    emissions, *transitions = map(to_numpy, outputs)

    def backprop_potentials(gradient: Potentials) -> Ragged:
        d_scores = backprop(gradient.emissions, gradient.start, gradient.transitions, gradient.end)
        return Ragged(d_scores, scores.lengths)

    # Copies, since the optimizer updates the parameters in place.
    potentials = Potentials(emissions, lengths, *(array.copy() for array in transitions))
    return potentials, backprop_potentials
