"""Small float32 matrix products, in which a row's result never depends on the other rows.

BLAS would block by the number of rows, and costs more per call than one attention head needs.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from spacy_bert_crf.layers.fused.scalars import Floats, compile_kernel, compute_gelu, f32

# The part of the output that stays in vector registers.
TILE_ROWS, TILE_COLUMNS = 4, 32

_VECTOR, _INT32 = ir.VectorType(ir.FloatType(), TILE_COLUMNS), ir.IntType(32)


def _generate_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Emit explicit vector code: Numba's loops would load and store the sums at every step."""
    left, right, output = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:3], arguments)
    )
    row, column = arguments[3:]
    row_count, column_count = cgutils.unpack_tuple(builder, output.shape)

    def call_llvm(name: str, result_type: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result_type, [value.type for value in values])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    def get_pointer(array: Any, *indices: Any) -> Any:
        shape, strides = (cgutils.unpack_tuple(builder, x) for x in (array.shape, array.strides))
        return cgutils.get_item_pointer2(context, builder, array.data, shape, strides, "A", indices)

    def broadcast(value: Any) -> Any:
        vector = ir.VectorType(value.type, TILE_COLUMNS)(None)
        first = builder.insert_element(vector, value, _INT32(0))
        return builder.shuffle_vector(first, vector, ir.VectorType(_INT32, TILE_COLUMNS)(None))

    def load_vector(pointer: Any) -> Any:
        name = f"llvm.masked.load.v{TILE_COLUMNS}f32.p0"
        return call_llvm(name, _VECTOR, pointer, _INT32(4), mask, _VECTOR(None))

    lanes = ir.VectorType(row.type, TILE_COLUMNS)(list(range(TILE_COLUMNS)))
    mask = builder.icmp_signed("<", lanes, broadcast(builder.sub(column_count, column)))
    # Past the last row, the tile computes that row again.
    last_row = builder.sub(row_count, row.type(1))
    rows = [builder.add(row, row.type(offset)) for offset in range(TILE_ROWS)]
    rows = [builder.select(builder.icmp_signed("<", r, last_row), r, last_row) for r in rows]
    targets = [get_pointer(output, index, column) for index in rows]
    sums = [cgutils.alloca_once_value(builder, load_vector(target)) for target in targets]
    with cgutils.for_range(builder, builder.extract_value(right.shape, 0)) as loop:
        factors = load_vector(get_pointer(right, loop.index, column))
        for index, total in zip(rows, sums):
            scale = broadcast(builder.load(get_pointer(left, index, loop.index)))
            name = f"llvm.fmuladd.v{TILE_COLUMNS}f32"
            builder.store(call_llvm(name, _VECTOR, scale, factors, builder.load(total)), total)
    for target, total in zip(targets, sums):
        name = f"llvm.masked.store.v{TILE_COLUMNS}f32.p0"
        call_llvm(name, ir.VoidType(), builder.load(total), target, _INT32(4), mask)


@intrinsic
def _accumulate_tile(
    typing_context: Any, left: Any, right: Any, output: Any, row: Any, column: Any
) -> Any:
    return numba.void(left, right, output, numba.intp, numba.intp), _generate_tile


accumulate_tile: Any = _accumulate_tile


@compile_kernel
def accumulate_product(left: Floats, right: Floats, output: Floats) -> None:
    """Add `left @ right` to `output`. The rows of `right` and `output` must be contiguous."""
    for row in range(0, len(output), TILE_ROWS):
        for column in range(0, output.shape[1], TILE_COLUMNS):
            accumulate_tile(left, right, output, row, column)


@compile_kernel
def apply_mlp(inputs: Floats, up: Floats, bias: Floats, down: Floats, output: Floats) -> None:
    """Add `gelu(inputs @ up + bias) @ down` to `output`.

    Args:
        inputs: (rows, width).
        up: (width, neurons).
        bias: (neurons,).
        down: (neurons, output width).
        output: (rows, output width).
    """
    activations = np.zeros((len(inputs), len(bias)), f32)
    accumulate_product(inputs, up, activations)
    for i in range(len(inputs)):
        row = activations[i]
        for j in range(len(bias)):
            row[j] = compute_gelu(row[j] + bias[j])
    accumulate_product(activations, down, output)
