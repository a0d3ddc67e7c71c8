"""Matrix products on prepacked weights. The only module that calls torch's private operators.

Each is checked once on a small product. If it is missing or wrong, public operators replace it.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn import functional

from spacy_bert_crf.util.errors import UserError

Kernel = Callable[[Tensor], Tensor]
Precision = Literal["auto", "float32"]
# With AVX2 alone, prepacked float weights are faster only below this many rows.
MAX_PACKED_ROWS = 192


def select_dtype(precision: str, device: torch.device, *, training: bool) -> torch.dtype:
    """Return the dtype of matrix products: float32, or for "auto" half precision if native."""
    if precision not in get_args(Precision):
        raise UserError(f'precision must be "auto" or "float32", got {precision!r}')
    if precision == "float32":
        return torch.float32
    if device.type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return torch.bfloat16
        # float16 gradients underflow without loss scaling.
        return torch.float32 if training else torch.float16
    return torch.bfloat16 if device.type == "cpu" and has_bf16() else torch.float32


def apply_linear(x: Tensor, weight: Tensor, bias: Tensor, gelu: bool) -> Tensor:
    """Return `x @ weight.T + bias`, through GELU if `gelu`, by public operators."""
    y = functional.linear(x, weight, bias)
    return functional.gelu(y) if gelu else y


def create_float_kernel(weight: Tensor, bias: Tensor, *, gelu: bool) -> Kernel:
    """Return `apply_linear` with `weight` (out, in) and `bias` (out,), in the input's dtype."""
    unpacked = partial(apply_linear, weight=weight, bias=bias, gelu=gelu)
    if not (weight.is_cpu and has_packed_float(weight.dtype)):
        return unpacked
    if _has_cpu_feature("avx512_f"):
        return _create_packed_kernel(weight, bias, gelu)
    packed = cache(partial(_create_packed_kernel, weight, bias, gelu))
    return lambda x: packed()(x) if len(x) < MAX_PACKED_ROWS else unpacked(x)


def create_int8_kernel(
    weight: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    gelu: bool,
    output: torch.dtype | tuple[float, int],
) -> Kernel:
    """Return a function that multiplies uint8 rows by int8 `weight`. It needs `has_int8`.

    Args:
        weight: (out, in).
        scale: (out,), applied to the product.
        bias: (out,), added after `scale`.
        gelu: Whether GELU follows.
        output: A float dtype, or the scale and zero point of a uint8 result.
    """
    packed = torch.ops.onednn.qlinear_prepack(weight, None)
    zeros = torch.zeros(len(weight), dtype=torch.long)
    result = (*output, None) if isinstance(output, tuple) else (1.0, 0, output)
    activation: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
    product = torch.ops.onednn.qlinear_pointwise.default
    return lambda x: product(x, 1.0, 0, packed, scale, zeros, bias, *result, *activation)


def _create_packed_kernel(weight: Tensor, bias: Tensor, gelu: bool) -> Kernel:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
    activation: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
    product = torch.ops.mkldnn._linear_pointwise.default
    return lambda x: product(x, packed, bias, *activation)


@cache
def has_bf16() -> bool:
    """Return whether this CPU multiplies bfloat16 natively."""
    # The operator respects ONEDNN_MAX_CPU_ISA, but also reports slow emulation.
    return _has_cpu_feature("avx512_bf16", "amx_bf16") and _passes_check(
        lambda: torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


@cache
def has_packed_float(dtype: torch.dtype) -> bool:
    """Return whether products on prepacked weights of `dtype` work."""
    ones = torch.ones(64, 64, dtype=dtype)
    return _has_cpu_feature("avx2") and _passes_check(
        lambda: _create_packed_kernel(ones, ones[0], True)(ones).eq(65).all()
    )


@cache
def has_int8() -> bool:
    """Return whether int8 products are exact with the largest pairs of weights that are stored."""
    weight = torch.tensor([1, 127, 127, 1, 127, 1, 1, 127], dtype=torch.int8).repeat(64, 8)
    ones, x = torch.ones(64), torch.full((64, 64), 255, dtype=torch.uint8)
    exact = 32 * 128 * 255 + 1

    def matches_expected(
        expected: float, output: torch.dtype | tuple[float, int], gelu: bool
    ) -> bool:
        kernel = partial(create_int8_kernel, weight, ones, ones, gelu=gelu, output=output)
        return _passes_check(lambda: (y := kernel()(x)).eq(y.new_tensor(expected)).all())

    return (
        _has_cpu_feature("avx2")
        and matches_expected(exact, torch.float32, gelu=False)
        and matches_expected(103, (exact / 100, 3), gelu=True)
    )


def _has_cpu_feature(*features: str) -> bool:
    return any(map(torch.cpu.get_capabilities().get, features))


def _passes_check(check: Callable[[], object]) -> bool:
    try:
        return bool(check())
    except AttributeError, RuntimeError:
        return False
