"""The block of a quantized BERT, fused in Numba wherever int8 products are native."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from spacy_bert_crf.layers.bert import Bert
from spacy_bert_crf.layers.block import Block
from spacy_bert_crf.layers.dense import Dense
from spacy_bert_crf.layers.fused.block import add_and_normalize, attend_and_quantize
from spacy_bert_crf.layers.fused.products import apply_mlp
from spacy_bert_crf.layers.int8 import Int8Dense, Int8Embedding
from spacy_bert_crf.layers.kernels import apply_linear
from spacy_bert_crf.layers.packing import Groups, expand_groups

MAX_OUTLIER_CHANNELS = 32


def count_outlier_channels(intermediate_width: int) -> int:
    """Return how many of a block's feed-forward neurons stay in float32."""
    return min(MAX_OUTLIER_CHANNELS, intermediate_width // 4)


class OutlierChannels(nn.Module):
    """The feed-forward neurons with the largest outputs, kept in float32.

    A few reach five times the range of the rest, and would coarsen the rounding of all.
    """

    def __init__(self, *, width: int, intermediate_width: int) -> None:
        super().__init__()
        count = count_outlier_channels(intermediate_width)
        self.up = nn.Parameter(torch.empty(count, width))
        self.bias = nn.Parameter(torch.empty(count))
        self.down = nn.Parameter(torch.empty(count, width))


class Int8Block(Block):
    """Takes over the layers of `block`, any of which may be int8, and adds outlier channels."""

    def __init__(self, block: Block) -> None:
        nn.Module.__init__(self)
        self.num_heads = block.num_heads
        for name, layer in block.named_children():
            self.add_module(name, layer)
        intermediate_width, width = block.up.weight.shape
        self.outliers = OutlierChannels(width=width, intermediate_width=intermediate_width)
        if isinstance(self.up, Int8Dense) and isinstance(self.down, Int8Dense):
            self.up.consumers = [self.down]
        self._forward: Callable[[Tensor, Groups], Tensor] | None = None

    def train(self, mode: bool = True) -> Self:
        self._forward = None
        return super().train(mode)

    def forward(self, hidden_states: Tensor, groups: Groups) -> Tensor:
        if self._forward is None:
            self._forward = self._create_fused_forward() or super().forward
        return self._forward(hidden_states, groups)

    def feed_forward(self, hidden_states: Tensor) -> Tensor:
        activations = apply_linear(hidden_states, self.outliers.up, self.outliers.bias, gelu=True)
        return super().feed_forward(hidden_states).addmm_(activations, self.outliers.down)

    def _create_fused_forward(self) -> Callable[[Tensor, Groups], Tensor] | None:
        """Return the fused forward pass, or None unless `out`, which follows attention, is int8."""
        if not (isinstance(self.out, Int8Dense) and self.out.is_native):
            return None
        layers = (self.qkv, self.out, self.up, self.down)
        qkv, out, up, down = (layer.create_kernel() for layer in layers)
        context_quantizer = self.out.get_quantizer()
        is_up_int8 = isinstance(self.up, Int8Dense)
        up_quantizer = (
            self.up.get_quantizer() if isinstance(self.up, Int8Dense) else context_quantizer
        )
        attention_norm, output_norm = (
            (torch.stack([norm.weight, norm.bias]).detach().numpy(), norm.eps)
            for norm in (self.attention_norm, self.output_norm)
        )
        parameters = (self.outliers.up.T, self.outliers.bias, self.outliers.down)
        outliers = [parameter.detach().contiguous().numpy() for parameter in parameters]
        num_heads, no_output = self.num_heads, np.empty((0, 0), np.uint8)

        def forward(hidden_states: Tensor, groups: Groups) -> Tensor:
            quantized = torch.empty(hidden_states.shape, dtype=torch.uint8)
            buffer, lengths = quantized.numpy(), expand_groups(groups)
            attend_and_quantize(
                qkv(hidden_states).float().numpy(), lengths, num_heads, context_quantizer, buffer
            )
            attended = out(quantized).numpy()
            add_and_normalize(
                attended, hidden_states.numpy(), *attention_norm, up_quantizer, buffer
            )
            output = down(up(quantized if is_up_int8 else torch.from_numpy(attended))).float()
            apply_mlp(attended, *outliers, output.numpy())
            add_and_normalize(output.numpy(), attended, *output_norm, up_quantizer, no_output)
            return output

        return forward


def allocate_int8_layers(bert: Bert, names: Iterable[str]) -> None:
    """Replace the layers of `bert` in `names`, and all its blocks, by uninitialized int8 ones."""
    for name in names:
        layer: Any = bert.get_submodule(name)
        replacement = (
            Int8Dense(layer) if isinstance(layer, Dense) else Int8Embedding(*layer.weight.shape)
        )
        bert.set_submodule(name, replacement)
    blocks: Any = bert.blocks
    bert.blocks = nn.ModuleList(map(Int8Block, blocks))
