"""Layers with 8-bit weights. Input ranges are fixed, so a row's result ignores its batch."""

import torch
from torch import Tensor, nn

from spacy_bert_crf.layers import kernels
from spacy_bert_crf.layers.dense import Projection
from spacy_bert_crf.layers.fused.block import quantize_rows
from spacy_bert_crf.layers.fused.scalars import Floats


class Int8Dense(Projection):
    """Computes `(round(inputs * inverse_scale + zero_point) @ weight.T) * scale + bias`.

    Without exact int8 products, as on Arm CPUs and on GPUs, it computes the same in floats, with
    no rounding. The input is float, or uint8 if it is already quantized.

    Args:
        template: The layer whose shape and activation this one takes.
    """

    scale: Tensor
    inverse_scale: Tensor
    zero_point: Tensor

    def __init__(self, template: Projection) -> None:
        super().__init__(gelu=template.gelu, precision=template.precision)
        output_width, input_width = template.weight.shape
        self.register_buffer("weight", torch.empty(output_width, input_width, dtype=torch.int8))
        for name in ("scale", "bias"):
            self.register_buffer(name, torch.empty(output_width))
        for name in ("inverse_scale", "zero_point"):
            self.register_buffer(name, torch.empty(input_width))
        # The next layer, if its scale is per tensor and this layer quantizes its output for it.
        # A list keeps torch from registering it as a submodule.
        self.consumers: list[Int8Dense] = []

    @property
    def is_native(self) -> bool:
        """Whether the products run in int8."""
        return self.weight.is_cpu and kernels.has_int8()

    def get_quantizer(self) -> Floats:
        """Return (2, input width): the inverse scale and the zero point of each input."""
        return torch.stack([self.inverse_scale, self.zero_point]).numpy()

    def create_kernel(self) -> kernels.Kernel:
        if not self.is_native:
            weight = self.weight * self.scale[:, None]
            bias = self.bias + weight @ self.zero_point
            return self.create_float_kernel(weight * self.inverse_scale, bias)
        output: torch.dtype | tuple[float, int] = torch.float32
        for consumer in self.consumers:
            output = (1 / float(consumer.inverse_scale[0]), int(consumer.zero_point[0]))
        multiply = kernels.create_int8_kernel(
            self.weight, self.scale, self.bias, gelu=self.gelu, output=output
        )
        quantizer = self.get_quantizer()

        def quantize_and_multiply(inputs: Tensor) -> Tensor:
            if inputs.dtype == torch.uint8:
                return multiply(inputs)
            quantized = torch.empty(inputs.shape, dtype=torch.uint8)
            quantize_rows(inputs.float().contiguous().numpy(), quantizer, quantized.numpy())
            return multiply(quantized)

        return quantize_and_multiply


class Int8Embedding(nn.Module):
    """An embedding table with one scale for each row."""

    weight: Tensor
    scale: Tensor

    def __init__(self, vocab_size: int, width: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.empty(vocab_size, width, dtype=torch.int8))
        self.register_buffer("scale", torch.empty(vocab_size))

    def forward(self, ids: Tensor) -> Tensor:
        """Return (rows, width) for `ids` (rows,)."""
        return self.weight.index_select(0, ids) * self.scale.index_select(0, ids)[:, None]
