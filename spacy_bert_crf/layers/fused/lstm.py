"""The recurrence of a bidirectional LSTM."""

import numpy as np
from numpy.typing import NDArray

from spacy_bert_crf.layers.fused.scalars import Floats, compile_kernel, compute_sigmoid, f32


@compile_kernel
def _compute_tanh(x: f32) -> f32:
    return f32(2) * compute_sigmoid(f32(2) * x) - f32(1)


@compile_kernel
def run_bilstm(gates: Floats, recurrent: Floats, lengths: NDArray[np.intp], output: Floats) -> None:
    """Run both directions over each sequence. `gates` is overwritten.

    Args:
        gates: (rows, 2, 4 * width), the projected inputs, ordered as in `BiLSTM`.
        recurrent: (2, width, 4 * width), where `width` is a multiple of 4.
        lengths: (sequences,).
        output: (rows, 2, width).
    """
    width = recurrent.shape[1]
    zeros, cell = np.zeros(width, f32), np.empty(width, f32)
    for direction in range(2):
        weights, start = recurrent[direction], 0
        for length in lengths:
            hidden = zeros
            cell[:] = 0
            for step in range(length):
                row = start + (length - 1 - step if direction else step)
                gate = gates[row, direction]
                for k in range(0, width, 4):
                    h0, h1, h2, h3 = hidden[k], hidden[k + 1], hidden[k + 2], hidden[k + 3]
                    w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
                    for j in range(4 * width):
                        gate[j] += h0 * w0[j] + h1 * w1[j] + h2 * w2[j] + h3 * w3[j]
                for j in range(3 * width):
                    gate[j] = compute_sigmoid(gate[j])
                forget_gate, output_gate, candidate = (
                    gate[width:],
                    gate[2 * width :],
                    gate[3 * width :],
                )
                hidden = output[row, direction]
                for j in range(width):
                    cell[j] = forget_gate[j] * cell[j] + gate[j] * _compute_tanh(candidate[j])
                for j in range(width):
                    hidden[j] = output_gate[j] * _compute_tanh(cell[j])
            start += length
