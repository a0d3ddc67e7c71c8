"""The work between a block's matrix products, each step in one pass."""

import numpy as np
from numpy.typing import NDArray

from spacy_bert_crf.layers.fused.products import accumulate_product
from spacy_bert_crf.layers.fused.scalars import (
    LOG2_E,
    Bytes,
    Floats,
    compile_kernel,
    compute_exp2,
    f32,
    quantize_value,
)


@compile_kernel
def quantize_rows(inputs: Floats, quantizer: Floats, output: Bytes) -> None:
    """Quantize `inputs` (rows, width) into `output`.

    `quantizer` is (2, width): each column's inverse scale and zero point.
    """
    inverse_scale, zero_point = quantizer[0], quantizer[1]
    for i in range(len(inputs)):
        row, quantized = inputs[i], output[i]
        for j in range(len(row)):
            quantized[j] = quantize_value(row[j], inverse_scale[j], zero_point[j])


@compile_kernel
def add_and_normalize(
    update: Floats, residual: Floats, norm: Floats, eps: float, quantizer: Floats, output: Bytes
) -> None:
    """Replace `update` (rows, width) by the layer norm of `update + residual`.

    Args:
        update, residual: (rows, width).
        norm: (2, width), the weight and the bias.
        eps: The layer norm's epsilon.
        quantizer: See `quantize_rows`.
        output: (rows, width) for the quantized result, or empty.
    """
    width, weight, bias = update.shape[1], norm[0], norm[1]
    for i in range(len(update)):
        row, skipped, total, squares = update[i], residual[i], f32(0), f32(0)
        for j in range(width):
            row[j] += skipped[j]
            total += row[j]
        mean = total / f32(width)
        for j in range(width):
            squares += (row[j] - mean) * (row[j] - mean)
        inverse_std = f32(1) / np.sqrt(squares / f32(width) + f32(eps))
        for j in range(width):
            row[j] = (row[j] - mean) * inverse_std * weight[j] + bias[j]
        if len(output):
            quantize_rows(update[i : i + 1], quantizer, output[i : i + 1])


@compile_kernel
def attend_and_quantize(
    qkv: Floats, lengths: NDArray[np.intp], num_heads: int, quantizer: Floats, output: Bytes
) -> None:
    """Write the quantized context vectors of each window into `output` (rows, width).

    Args:
        qkv: (rows, 3 * width).
        lengths: (windows,).
        num_heads: The number of heads.
        quantizer: See `quantize_rows`.
        output: (rows, width).
    """
    width, max_length = output.shape[1], lengths.max()
    head_width = width // num_heads
    scale, start = LOG2_E / f32(np.sqrt(head_width)), 0
    queries = np.empty((head_width, max_length), f32)
    for length in lengths:
        rows = qkv[start : start + length]
        # A row for each key and a column for each head and query, so that the softmax runs
        # along whole rows however short the window is.
        scores = np.zeros((length, num_heads * length), f32)
        context = np.zeros((length, width), f32)
        for head in range(num_heads):
            first, last = head * head_width, (head + 1) * head_width
            for i in range(length):
                query = rows[i, first:last]
                for j in range(head_width):
                    queries[j, i] = query[j] * scale
            head_scores = scores[:, head * length : (head + 1) * length]
            accumulate_product(
                rows[:, width + first : width + last], queries[:, :length], head_scores
            )
        _normalize_columns(scores)
        for head in range(num_heads):
            first, last = head * head_width, (head + 1) * head_width
            weights = scores[:, head * length : (head + 1) * length].T
            values = rows[:, 2 * width + first : 2 * width + last]
            accumulate_product(weights, values, context[:, first:last])
        quantize_rows(context, quantizer, output[start : start + length])
        start += length


@compile_kernel
def _normalize_columns(scores: Floats) -> None:
    """Replace each column of `scores` by its softmax in base 2."""
    row_count, column_count = scores.shape
    maxima, totals = scores[0].copy(), np.zeros(column_count, f32)
    for i in range(row_count):
        for j in range(column_count):
            maxima[j] = max(maxima[j], scores[i, j])
    for i in range(row_count):
        for j in range(column_count):
            scores[i, j] = compute_exp2(scores[i, j] - maxima[j])
            totals[j] += scores[i, j]
    for i in range(row_count):
        for j in range(column_count):
            scores[i, j] /= totals[j]
