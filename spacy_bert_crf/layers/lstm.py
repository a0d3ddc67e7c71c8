"""A bidirectional LSTM over packed sequences."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from spacy_bert_crf.layers.dense import Dense
from spacy_bert_crf.layers.dropout import Dropout
from spacy_bert_crf.layers.fused.lstm import run_bilstm
from spacy_bert_crf.layers.packing import compute_positions, count_padding_rows


class BiLSTM(nn.Module):
    """Equivalent to `torch.nn.LSTM`, whose CPU path for ragged batches is several times slower.

    The inputs of all steps go through one half-precision product. The state is float32.

    Args:
        input_width: The width of the input.
        width: The width of each direction.
        precision: See `kernels.select_dtype`.
    """

    def __init__(self, *, input_width: int, width: int, precision: str) -> None:
        super().__init__()
        self.width = width
        self.dropout = Dropout()
        # For each direction, the gates in the order input, forget, output, candidate.
        self.gates = Dense(input_width, 8 * width, precision=precision)
        self.recurrent = nn.Parameter(torch.empty(2, width, 4 * width))
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(width**-0.5), width**-0.5)

    def forward(self, inputs: Tensor, lengths: Sequence[int]) -> Tensor:
        """Return (rows, 2 * width) for `inputs` (rows, input_width), sequences of `lengths`."""
        row_count = len(inputs)
        padded = nn.functional.pad(self.dropout(inputs), (0, 0, 0, count_padding_rows(row_count)))
        gates = self.gates(padded)[:row_count].float().view(row_count, 2, -1)
        if self.training or not inputs.is_cpu or self.width % 4:
            return self._run_steps(gates, np.asarray(lengths))
        output = gates.new_empty(row_count, 2, self.width)
        run_bilstm(
            gates.numpy(),
            self.recurrent.detach().numpy(),
            np.asarray(lengths, np.intp),
            output.numpy(),
        )
        return output.flatten(1)

    def _run_steps(self, gates: Tensor, lengths: NDArray[np.intp]) -> Tensor:
        """Run the recurrence in torch: each step takes both directions of all sequences."""
        positions, row_lengths = compute_positions(lengths), lengths.repeat(lengths)
        # By step, then longest sequence first, so that each step continues a prefix of the last.
        forward_rows = np.lexsort((-row_lengths, positions))
        backward_rows = forward_rows + (row_lengths - 1 - 2 * positions)[forward_rows]
        order = torch.from_numpy(np.concatenate([2 * forward_rows, 2 * backward_rows + 1]))
        order, batch_sizes = order.to(gates.device), np.bincount(positions).tolist()
        steps = gates.flatten(0, 1).index_select(0, order).view(2, len(gates), -1)
        hidden = cell = gates.new_zeros(2, batch_sizes[0], self.width)
        outputs = []
        for step, batch_size in zip(steps.split(batch_sizes, dim=1), batch_sizes):
            if batch_size < hidden.shape[1]:
                hidden, cell = hidden[:, :batch_size], cell[:, :batch_size]
            gate_logits, candidate = torch.baddbmm(step, hidden, self.recurrent).split_with_sizes(
                [3 * self.width, self.width], dim=2
            )
            input_gate, forget_gate, output_gate = gate_logits.sigmoid().chunk(3, dim=2)
            cell = torch.addcmul(forget_gate * cell, input_gate, candidate.tanh())
            hidden = output_gate * cell.tanh()
            outputs.append(hidden)
        stacked = torch.cat(outputs, dim=1).flatten(0, 1)
        return stacked.index_select(0, order.argsort()).view(len(gates), -1)
