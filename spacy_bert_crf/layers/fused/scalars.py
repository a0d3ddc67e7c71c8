"""Scalar functions that LLVM can vectorize, unlike calls into the C math library."""

from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from spacy_bert_crf.util import jit

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]
f32 = np.float32
compile_kernel = partial(jit.compile_kernel, finite=True)

LOG2_E = f32(1.4426950408889634)


@intrinsic
def _reinterpret_as_float(typing_context: Any, bits: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.FloatType())

    return numba.float32(numba.int32), generate_code


reinterpret_as_float: Any = _reinterpret_as_float


@compile_kernel
def compute_exp2(x: f32) -> f32:
    """Return 2 ** x, with a relative error under 3e-6, for x clamped to [-60, 60]."""
    x = min(max(x, f32(-60)), f32(60))
    exponent = np.floor(x)
    t = x - exponent
    mantissa = f32(1) + t * (
        f32(0.69304484) + t * (f32(0.24128021) + t * (f32(0.05224247) + t * f32(0.01342668)))
    )
    return mantissa * reinterpret_as_float(np.int32((np.int32(exponent) + 127) << 23))


@compile_kernel
def compute_sigmoid(x: f32) -> f32:
    """Return the logistic function of `x`."""
    return f32(1) / (f32(1) + compute_exp2(-LOG2_E * x))


@compile_kernel
def compute_gelu(x: f32) -> f32:
    """Return GELU of `x`, with erf by Abramowitz and Stegun's formula 7.1.26."""
    t = f32(1) / (f32(1) + f32(0.23164189) * abs(x))
    series = f32(1.421413741) + t * (f32(-1.453152027) + t * f32(1.061405429))
    series = t * (f32(0.254829592) + t * (f32(-0.284496736) + t * series))
    return max(x, f32(0)) - f32(0.5) * abs(x) * series * compute_exp2(f32(-0.5) * LOG2_E * x * x)


@compile_kernel
def quantize_value(x: f32, inverse_scale: f32, zero_point: f32) -> np.uint8:
    """Return `x * inverse_scale + zero_point`, rounded and clamped to a byte."""
    return np.uint8(np.int32(min(max(x * inverse_scale + zero_point + f32(0.5), f32(0)), f32(255))))
