"""Token-level early exit: rows that are far from any likely entity skip the deeper blocks."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from spacy_bert_crf.layers.fused.products import apply_mlp
from spacy_bert_crf.layers.packing import Groups, count_padding_rows, group_lengths
from spacy_bert_crf.util.jit import compile_kernel

HEAD_WIDTH = 64
# A row exits only if so many neighbors on each side are outside entities too. Saved
# thresholds were chosen under `MARGIN`, so a change needs a new key in the spec.
MARGIN, TRAINING_MARGIN = 6, 2
# The depths of the exit heads, in twelfths of the encoder.
_DEPTHS = (2, 3, 4, 6, 8, 10)
_MIN_LAYERS = 4
# In training, each window draws a threshold from this range, or runs at full depth.
TRAINING_THRESHOLDS, FULL_DEPTH_PROBABILITY = (0.01, 0.1), 0.15
# Rows below this logit at the last head update `EarlyExits.outside_state`.
_OUTSIDE_LOGIT, _MOMENTUM = -3.0, 0.9


def choose_exit_layers(num_layers: int) -> list[int]:
    """Return the numbers of blocks after which an encoder of `num_layers` has exit heads."""
    layers = {round(depth * num_layers / 12) for depth in _DEPTHS} - {0, num_layers}
    return sorted(layers) if num_layers >= _MIN_LAYERS else []


class ExitHead(nn.Module):
    """Predicts the logit of a row's lying inside an entity. It starts at 0, so no row exits."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(width, HEAD_WIDTH), nn.Linear(HEAD_WIDTH, 1)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        self._arrays: list[NDArray[np.float32]] = []

    def train(self, mode: bool = True) -> Self:
        self._arrays = []
        return super().train(mode)

    def forward(self, hidden_states: Tensor) -> Tensor:
        """Return (rows,) for `hidden_states` (rows, width)."""
        if self.training or not hidden_states.is_cpu:
            return self.output(nn.functional.gelu(self.hidden(hidden_states)))[:, 0]
        if not self._arrays:
            parameters = (self.hidden.weight.T, self.hidden.bias, self.output.weight.T)
            self._arrays = [parameter.detach().contiguous().numpy() for parameter in parameters]
        logits = self.output.bias.detach().repeat(len(hidden_states), 1)
        apply_mlp(hidden_states.numpy(), *self._arrays, logits.numpy())
        return logits[:, 0]


class EarlyExits(nn.Module):
    """The exit heads of an encoder, keyed by the number of blocks before each.

    Attributes:
        thresholds: (exits,), the entity probability below which a row exits in prediction.
            Zero, the initial value, disables an exit.
        outside_state: (width,), the mean final state outside entities. It is the output of every
            row that exits.
        is_supervised: Whether the last training batch had targets. Otherwise, as when another
            component shares the encoder, no row exits in training.
    """

    thresholds: Tensor
    outside_state: Tensor
    is_supervised: Tensor

    def __init__(self, *, layers: Sequence[int], width: int) -> None:
        super().__init__()
        self.layers = list(layers)
        self.heads = nn.ModuleList(ExitHead(width) for _ in layers)
        self.register_buffer("thresholds", torch.zeros(len(layers)))
        self.register_buffer("outside_state", torch.zeros(width))
        self.register_buffer("is_supervised", torch.zeros(1))

    def draw_thresholds(self, window_count: int) -> NDArray[np.float32]:
        """Return (exits, windows): the logit below which a row exits."""
        if self.training:
            low, high = map(math.log, TRAINING_THRESHOLDS)
            is_adaptive = (torch.rand(window_count) >= FULL_DEPTH_PROBABILITY) & bool(
                self.is_supervised
            )
            thresholds = torch.empty(window_count).uniform_(low, high).exp() * is_adaptive
        else:
            thresholds = self.thresholds.cpu()[:, None]
        return thresholds.logit().expand(len(self.layers), window_count).contiguous().numpy()

    @torch.no_grad()
    def update_outside_state(self, final_states: Tensor, logits: Tensor) -> None:
        """Move `outside_state` towards the `final_states` (rows, width) with low `logits`."""
        weights = (logits <= max(_OUTSIDE_LOGIT, float(logits.min()))).float()
        self.outside_state.lerp_(weights @ final_states / weights.sum(), 1 - _MOMENTUM)


class ActiveRows:
    """The rows of a packed batch that have not exited.

    Attributes:
        indices: Their indices in the batch. Padding rows follow them in the hidden states.
    """

    def __init__(
        self, lengths: NDArray[np.intp], special_counts: tuple[int, int], margin: int
    ) -> None:
        self._ends, self._special_counts, self._margin = lengths.cumsum(), special_counts, margin
        self.indices = np.arange(self._ends[-1])

    def drop_exited(
        self, hidden_states: Tensor, logits: Tensor, thresholds: NDArray[np.float32]
    ) -> tuple[Tensor, Groups]:
        """Drop the rows that exit, and return the remaining states, padded, with their groups.

        Args:
            hidden_states: (active and padding rows, width).
            logits: (active and padding rows,), from an `ExitHead`.
            thresholds: (windows,), as logits.
        """
        is_kept, lengths = _select_rows(
            self.indices,
            logits.detach().cpu().numpy(),
            thresholds,
            self._ends,
            *self._special_counts,
            self._margin,
        )
        self.indices = self.indices[is_kept]
        padding = count_padding_rows(len(self.indices))
        rows = torch.from_numpy(
            np.concatenate([np.flatnonzero(is_kept), np.zeros(padding, np.intp)])
        )
        groups = group_lengths(lengths[lengths > 0].tolist() + [1] * padding)
        return hidden_states.index_select(0, rows.to(hidden_states.device)), groups


@compile_kernel
def _select_rows(
    indices: NDArray[np.intp],
    logits: NDArray[np.float32],
    thresholds: NDArray[np.float32],
    window_ends: NDArray[np.intp],
    prefix_count: int,
    suffix_count: int,
    margin: int,
) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Keep each uncertain row, its neighbors within `margin`, and its window's special tokens."""
    is_needed = np.zeros(window_ends[-1], np.bool_)
    windows = np.empty(len(indices), np.intp)
    window = start = 0
    for row, index in enumerate(indices):
        while index >= window_ends[window]:
            start = window_ends[window]
            window += 1
        windows[row], end = window, window_ends[window]
        if start + prefix_count <= index < end - suffix_count and logits[row] >= thresholds[window]:
            is_needed[max(start, index - margin) : min(end, index + margin + 1)] = True
            is_needed[start : start + prefix_count] = True
            is_needed[end - suffix_count : end] = True
    is_kept, lengths = np.empty(len(indices), np.bool_), np.zeros(len(window_ends), np.intp)
    for row, index in enumerate(indices):
        is_kept[row] = is_needed[index]
        lengths[windows[row]] += is_needed[index]
    return is_kept, lengths
