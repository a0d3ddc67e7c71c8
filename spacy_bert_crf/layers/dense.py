"""A linear layer that keeps float32 weights and multiplies in the fastest native dtype."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from spacy_bert_crf.layers import kernels


class Projection(nn.Module):
    """A linear layer with a prediction kernel that is created on first use.

    `train` and `eval` discard the kernel, so call one of them after changing the weights.
    """

    weight: Tensor
    bias: Tensor

    def __init__(self, *, gelu: bool, precision: str) -> None:
        super().__init__()
        self.gelu, self.precision = gelu, precision
        self._kernel: kernels.Kernel | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        """Return (rows, output width) for `inputs` (rows, input width), of any float dtype."""
        if self._kernel is None:
            self._kernel = self.create_kernel()
        return self._kernel(inputs)

    def train(self, mode: bool = True) -> Self:
        self._kernel = None
        return super().train(mode)

    @property
    def dtype(self) -> torch.dtype:
        return kernels.select_dtype(self.precision, self.weight.device, training=self.training)

    def create_kernel(self) -> kernels.Kernel:
        """Return the function that `forward` calls in prediction."""
        return self.create_float_kernel(self.weight.detach(), self.bias.detach())

    def create_float_kernel(self, weight: Tensor, bias: Tensor) -> kernels.Kernel:
        dtype = self.dtype
        kernel = kernels.create_float_kernel(weight.to(dtype), bias.to(dtype), gelu=self.gelu)
        return lambda inputs: kernel(inputs.to(dtype))


class Dense(Projection):
    """Trainable. The weights start uninitialized."""

    def __init__(
        self, input_width: int, output_width: int, *, gelu: bool = False, precision: str
    ) -> None:
        super().__init__(gelu=gelu, precision=precision)
        self.weight = nn.Parameter(torch.empty(output_width, input_width))
        self.bias = nn.Parameter(torch.empty(output_width))

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training:
            return super().forward(inputs)
        dtype = self.dtype
        self.weight.grad_dtype = None
        weight = _Downcast.apply(self.weight, dtype)
        return kernels.apply_linear(inputs.to(dtype), weight, self.bias.to(dtype), self.gelu)


class _Downcast(torch.autograd.Function):
    """A cast whose gradient stays in half precision until the optimizer reads it."""

    @staticmethod
    def forward(context: Any, weight: Tensor, dtype: torch.dtype) -> Tensor:
        return weight.to(dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None
