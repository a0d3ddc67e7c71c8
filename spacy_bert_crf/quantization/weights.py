"""Quantizing the weights of a float BERT, with input ranges calibrated on sample text."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from spacy_bert_crf.layers.activations import capture_activations
from spacy_bert_crf.layers.bert import Bert
from spacy_bert_crf.layers.dense import Dense
from spacy_bert_crf.layers.int8_block import count_outlier_channels
from spacy_bert_crf.models.shim import TorchShim

# The margin above the ranges seen in calibration.
HEADROOM = 1.1
# The fraction of the inputs' differences in range that moves into the weights.
SMOOTHING = 0.75
# One input row in so many is kept, to measure each layer's error.
_SAMPLE_STRIDE = 41


@dataclass(frozen=True)
class QuantizedLayer:
    """The tensors of an `Int8Dense`, and its squared error relative to the output's variance."""

    name: str
    tensors: dict[str, Tensor]
    error: float


class Quantizer:
    """Rebuilds the BERT of `shim` in int8. `run_forward` feeds it typical text, once.

    Attributes:
        layers: The int8 version of each projection, the largest error first.
    """

    @torch.no_grad()
    def __init__(self, shim: TorchShim, run_forward: Callable[[], object]) -> None:
        self._shim, self._spec = shim, shim.spec
        bert: Bert = shim.module.network
        samples = _sample_inputs(bert, run_forward)
        self._state = state = {name: tensor.cpu() for name, tensor in bert.state_dict().items()}
        for index in range(len(bert.blocks)):
            _split_outliers(state, f"blocks.{index}", samples[f"blocks.{index}.down"])
        table = quantize_matrix(state["word_embeddings.weight"])
        state["word_embeddings.weight"], state["word_embeddings.scale"] = table
        self.layers = []
        for name, inputs in samples.items():
            weight, bias = state[f"{name}.weight"], state[f"{name}.bias"]
            tensors = quantize_dense(weight, bias, inputs, per_tensor=name.endswith("down"))
            self.layers.append(
                QuantizedLayer(name, tensors, _measure_error(weight, bias, tensors, inputs))
            )
            state[f"{name}.weight"] = weight.half()
        self.layers.sort(key=lambda layer: -layer.error)

    def rebuild_module(self, float_count: int = 0) -> None:
        """Rebuild the shim's module, with the first `float_count` of `layers` in floats."""
        state, layers = dict(self._state), self.layers[float_count:]
        for layer in layers:
            state |= {f"{layer.name}.{key}": tensor for key, tensor in layer.tensors.items()}
        spec = self._spec | {"int8": ["words", *(layer.name for layer in layers)]}
        self._shim.build(spec, {f"network.{name}": tensor for name, tensor in state.items()})


def quantize_dense(
    weight: Tensor, bias: Tensor, inputs: Tensor, *, per_tensor: bool
) -> dict[str, Tensor]:
    """Return the state of an `Int8Dense` that approximates a linear layer.

    Args:
        weight: (out, in).
        bias: (out,).
        inputs: (rows, in), which cover the range of each input.
        per_tensor: Use one scale for all inputs. Otherwise each input is centered and shares its
            range with its weights (Xiao et al., SmoothQuant): a few are far larger than the rest.
    """
    low, high = inputs.aminmax(dim=0)
    if per_tensor:
        minimum, maximum = low.min().clamp(max=0), high.max().clamp(min=1e-3) * HEADROOM
        inverse_scale = (254 / (maximum - minimum)).expand_as(low).clone()
        center, zero_point = torch.zeros_like(low), (-minimum * inverse_scale).ceil()
    else:
        center, radius = (high + low) / 2, ((high - low) / 2).clamp(min=1e-3)
        factor = weight.abs().amax(dim=0).clamp(min=1e-5) ** (1 - SMOOTHING) / radius**SMOOTHING
        inverse_scale = factor * 127 / ((factor * radius).max() * HEADROOM)
        zero_point = 128 - center * inverse_scale
    quantized, scale = quantize_matrix(weight / inverse_scale)
    # The rounded weights then apply only to an input's distance from its center.
    origin = center * inverse_scale + zero_point
    return {
        "weight": quantized,
        "scale": scale,
        "bias": bias + weight @ center - (quantized * scale[:, None]) @ origin,
        "inverse_scale": inverse_scale,
        "zero_point": zero_point,
    }


def quantize_matrix(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return `matrix` (rows, columns) in int8, and the scale (rows,) of each row.

    CPUs without VNNI add each pair of adjacent products in 16 bits. No pair here sums to over
    128, so that 255 times the sum fits, and one set of weights is exact on every CPU.
    """
    pairs = nn.functional.pad(matrix, (0, matrix.shape[1] % 2)).unflatten(1, (-1, 2)).sum(dim=2)
    scale = matrix.abs().amax(dim=1).maximum(pairs.abs().amax(dim=1)).clamp(min=1e-12) / 127
    return (matrix / scale[:, None]).round().to(torch.int8), scale


def _sample_inputs(bert: Bert, run_forward: Callable[[], object]) -> dict[str, Tensor]:
    """Return rows of each projection's input, with the minimum and maximum of every batch."""
    rows: dict[str, list[Tensor]] = defaultdict(list)

    def record_inputs(name: str, inputs: Tensor, output: Tensor) -> None:
        bounds = torch.stack([inputs.amin(dim=0), inputs.amax(dim=0)])
        rows[name].append(torch.cat([bounds, inputs[::_SAMPLE_STRIDE]]).float().cpu())

    names: Iterable[Any] = [
        name for name, layer in bert.named_modules() if isinstance(layer, Dense)
    ]
    capture_activations(bert, names, record_inputs, run_forward)
    return {name: torch.cat(parts) for name, parts in rows.items()}


def _split_outliers(state: dict[str, Tensor], block: str, activations: Tensor) -> None:
    """Move the neurons with the largest `activations` (rows, neurons) to `OutlierChannels`."""
    indices = activations.amax(dim=0).topk(count_outlier_channels(activations.shape[1])).indices
    activations[:, indices] = 0
    for source, target, axis in (
        ("up.weight", "up", 0),
        ("up.bias", "bias", 0),
        ("down.weight", "down", 1),
    ):
        tensor = state[f"{block}.{source}"]
        state[f"{block}.outliers.{target}"] = tensor.movedim(axis, 0)[indices].contiguous()
        state[f"{block}.{source}"] = tensor.index_fill(axis, indices, 0)


def _measure_error(
    weight: Tensor, bias: Tensor, tensors: dict[str, Tensor], inputs: Tensor
) -> float:
    """Computed in floats, so that it is the same on a CPU without int8 products."""
    expected = nn.functional.linear(inputs, weight, bias)
    levels = (
        torch.addcmul(tensors["zero_point"], inputs, tensors["inverse_scale"]).round().clamp(0, 255)
    )
    actual = nn.functional.linear(
        levels, tensors["weight"] * tensors["scale"][:, None], tensors["bias"]
    )
    return float((expected - actual).square().mean() / expected.var(dim=0, correction=0).mean())
