"""The distribution over paths that potentials define, and the losses derived from it."""

from dataclasses import replace

import numpy as np

from spacy_bert_crf.crf.forward_backward import compute_step_probabilities, run_forward_backward
from spacy_bert_crf.crf.potentials import Floats, Ints, Potentials
from spacy_bert_crf.schemes.scheme import OUTSIDE


class Posterior:
    """Path probabilities proportional to exp(score / temperature).

    Args:
        potentials: The scores.
        temperature: The divisor of the scores.
        requires_counts: Whether `compute_expected_counts` will be called.

    Attributes:
        marginals: (rows, tags), float32, the probability of each tag.
    """

    def __init__(
        self, potentials: Potentials, temperature: float = 1.0, *, requires_counts: bool = False
    ) -> None:
        self.potentials, self._temperature = potentials, float(temperature)
        scores = (potentials.start, *potentials.sparse_transitions, potentials.end)
        self._weights = tuple(np.exp(array / self._temperature) for array in scores)
        row_count, tag_count = shape = potentials.emissions.shape
        self._backward, self._log_scales = np.empty(shape), np.empty(row_count)
        self._forward = np.zeros(shape if requires_counts else (0, tag_count))
        self.marginals = np.empty(shape, dtype=np.float32)
        run_forward_backward(
            potentials.emissions,
            potentials.is_first,
            potentials.is_joined,
            tuple(potentials.graph),
            self._weights,
            self._temperature,
            (self._backward, self._forward, self.marginals, self._log_scales),
        )

    def compute_log_partitions(self) -> Floats:
        """Return log Z of each sequence, which is 0 for an empty one: (sequences,)."""
        lengths = self.potentials.lengths
        sequence_indices = np.repeat(np.arange(len(lengths)), lengths)
        return np.bincount(sequence_indices, self._log_scales, len(lengths)).astype(float)

    def compute_step_probabilities(self, rows: Ints, tags: Ints, next_tags: Ints) -> Floats:
        """Return P(row + 1 has `next_tags` | row has the entity tag `tags`), elementwise.

        `OUTSIDE` in `next_tags` stands for the entity ending at that row.
        """
        potentials = self.potentials
        assert potentials.scheme is not None
        return compute_step_probabilities(
            np.array([rows, tags, next_tags]),
            self._backward,
            potentials.transitions,
            self._temperature,
            potentials.is_first,
            potentials.is_joined,
            potentials.scheme.can_start,
        )

    def compute_expected_counts(self) -> Potentials:
        """Return each score's expected count, the gradient of log Z. No row may be joined."""
        potentials, forward, backward = self.potentials, self._forward, self._backward
        assert potentials.joined is None
        sources, targets, edge_sources, edge_targets = potentials.graph
        _, block, edges, _ = self._weights
        transitions = np.zeros_like(potentials.transitions)
        block_counts = forward.take(sources, axis=1).T @ backward.take(targets, axis=1)
        transitions[np.ix_(sources, targets)] = block_counts * block
        edge_counts = np.einsum("re,re->e", forward[:, edge_sources], backward[:, edge_targets])
        transitions[edge_sources, edge_targets] = edge_counts * edges
        return Potentials(
            emissions=self.marginals,
            lengths=potentials.lengths,
            start=self.marginals[potentials.is_first[:-1]].sum(axis=0),
            transitions=transitions,
            end=self.marginals[potentials.is_first[1:]].sum(axis=0),
        )


def compute_marginal_loss(scores: Potentials, gold: Potentials) -> tuple[float, Potentials]:
    """Return log Z(scores) - log Z(gold), summed over the batch, and its gradient.

    The gradient's `inside_probabilities` are the model's marginals, or 1 where `gold` requires
    an entity.
    """
    unconstrained, constrained = (Posterior(p, requires_counts=True) for p in (scores, gold))
    loss = (unconstrained.compute_log_partitions() - constrained.compute_log_partitions()).sum()
    counts = unconstrained.compute_expected_counts()
    gradient = counts.add_scores(constrained.compute_expected_counts(), -1)
    outside = unconstrained.marginals[:, OUTSIDE] * (gold.emissions[:, OUTSIDE] > -np.inf)
    return float(loss), replace(gradient, inside_probabilities=1 - outside)


def compute_kl_divergence(
    student: Potentials, teacher: Potentials, temperature: float
) -> tuple[float, Potentials]:
    """Return KL(teacher || student) over paths, summed over the batch, and its gradient.

    Both are multiplied by `temperature ** 2`, which keeps the gradient's magnitude.
    """
    posteriors = [Posterior(p, temperature, requires_counts=True) for p in (student, teacher)]
    student_counts, teacher_counts = (p.compute_expected_counts() for p in posteriors)
    student_log_z, teacher_log_z = (float(p.compute_log_partitions().sum()) for p in posteriors)
    student_score, teacher_score = (
        potentials.compute_expected_score(teacher_counts) for potentials in (student, teacher)
    )
    kl_divergence = (teacher_score - student_score) / temperature + student_log_z - teacher_log_z
    gradient = student_counts.add_scores(teacher_counts, -1).scale_scores(temperature)
    return temperature**2 * kl_divergence, gradient
