"""Convolutions over sequences in the packed layout."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from spacy_bert_crf.layers.dropout import Dropout


class Convolutions(nn.Module):
    """Each layer joins the outputs of its kernel widths. Later layers are residual."""

    def __init__(self, *, input_width: int, width: int, kernels: Sequence[int], depth: int) -> None:
        super().__init__()
        self.padding = max(kernels) // 2
        self.dropout = Dropout()
        input_widths = [input_width, *[width * len(kernels)] * (depth - 1)]
        self.layers = nn.ModuleList(
            nn.ModuleList(nn.Conv1d(size, width, k, padding=k // 2) for k in kernels)
            for size in input_widths
        )

    def forward(self, inputs: Tensor, lengths: Sequence[int]) -> Tensor:
        """Return (rows, width * kernels) for `inputs` (rows, input_width)."""
        # Zero rows between the sequences keep the kernels from crossing them.
        sequence = torch.repeat_interleave(torch.tensor(lengths, device=inputs.device))
        rows = torch.arange(len(inputs), device=inputs.device) + self.padding * sequence
        row_count = len(inputs) + self.padding * len(lengths)
        for depth, layer in enumerate(self.layers):
            padded = (
                inputs.new_zeros(row_count, inputs.shape[1])
                .index_copy(0, rows, self.dropout(inputs))
                .T
            )
            outputs = [convolution(padded)[:, :row_count] for convolution in layer.children()]
            activations = nn.functional.gelu(torch.cat(outputs).T[rows])
            inputs = inputs + activations if depth else activations
        return inputs
