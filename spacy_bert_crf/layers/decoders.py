"""The layers from token vectors to potentials. Their argument names are saved keys."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torchcrf import CRF

from spacy_bert_crf.layers.dropout import Dropout
from spacy_bert_crf.schemes.scheme import OUTSIDE, Scheme

# Emission (rows, tags), start (tags,), transition (tags, tags) and end (tags,) scores.
Scores = tuple[Tensor, Tensor, Tensor, Tensor]
# The initial bias of the outside tag in further tag sequences, which start without entities.
_NESTED_OUTSIDE_BIAS = 5.0


class TagScores(nn.Module):
    """A float32 linear layer for each tag sequence.

    Args:
        inputs: The input width.
        tags: The tag count.
        depth: The number of tag sequences.
    """

    def __init__(self, *, inputs: int, tags: int, depth: int = 1) -> None:
        super().__init__()
        self.dropout = Dropout()
        self.linear = nn.Linear(inputs, tags)
        nested = [nn.Linear(inputs, tags) for _ in range(depth - 1)]
        for layer in nested:
            layer.bias.data[OUTSIDE] += _NESTED_OUTSIDE_BIAS
        self.nested = nn.ModuleList(nested)

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """Map `x` (tokens, inputs) to (tokens, depth * tags)."""
        x = self.dropout(x)
        if not self.nested:
            return self.linear(x)
        return torch.cat([layer(x) for layer in (self.linear, *self.nested)], dim=1)


class CRFDecoder(CRF):
    """pytorch-crf's parameters. The lattice replaces its likelihood and decoding."""

    def __init__(self, *, tags: int) -> None:
        super().__init__(tags, batch_first=True)

    def forward(self, emissions: Tensor, lengths: Sequence[int], scheme: Scheme) -> Scores:
        """Return `emissions` (rows, tags) with the learned transition scores."""
        return emissions, self.start_transitions, self.transitions, self.end_transitions


class SoftmaxDecoder(nn.Module):
    """An independent softmax for each token."""

    def __init__(self, *, tags: int) -> None:
        super().__init__()

    def forward(self, emissions: Tensor, lengths: Sequence[int], scheme: Scheme) -> Scores:
        """Return `emissions` (rows, tags) with transition scores of zero."""
        zeros = emissions.new_zeros(len(scheme), len(scheme))
        return emissions, zeros[0], zeros, zeros[0]


class MEMMDecoder(CRFDecoder):
    """A maximum-entropy Markov model: a softmax over the legal next tags at every step."""

    def forward(self, emissions: Tensor, lengths: Sequence[int], scheme: Scheme) -> Scores:
        """Return scores that sum along a path to its log probability.

        A step's log normalizer depends only on the previous tag, so it is subtracted from that
        tag's entry in `emissions` (rows, tags).
        """
        can_start, can_follow, can_end, sizes = (
            torch.as_tensor(array, device=emissions.device)
            for array in (scheme.can_start, scheme.can_follow, scheme.can_end, np.array(lengths))
        )
        sizes = sizes[sizes > 0]
        last_rows = sizes.cumsum(0) - 1
        first_rows = last_rows + 1 - sizes
        logits = emissions.double().clone()
        logits[last_rows] = logits[last_rows].masked_fill(~can_end, -torch.inf)
        maxima = logits.detach().amax(dim=1, keepdim=True)
        transition_weights = self.transitions.double().exp() * can_follow
        log_normalizers = ((logits - maxima).exp() @ transition_weights.T).log() + maxima
        log_normalizers = log_normalizers.roll(-1, dims=0).index_fill(0, last_rows, 0)
        initial = (logits[first_rows] + self.start_transitions).masked_fill(~can_start, -torch.inf)
        log_normalizers[first_rows] += initial.logsumexp(dim=1, keepdim=True)
        end = torch.zeros_like(self.end_transitions)
        return emissions - log_normalizers.float(), self.start_transitions, self.transitions, end
