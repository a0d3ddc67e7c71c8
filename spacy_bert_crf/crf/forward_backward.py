"""Numba kernels for sums over paths. State is float64 and is normalized at each row.

Shapes and the meaning of `is_first`, `is_joined` and `graph` are those of `Potentials`. Tag 0,
which is also the first source and target of `graph`, is outside.
"""

import math

import numpy as np

from spacy_bert_crf.crf.potentials import Floats, Ints
from spacy_bert_crf.schemes.mask import Mask
from spacy_bert_crf.schemes.scheme import OUTSIDE, TransitionGraph
from spacy_bert_crf.util.jit import compile_kernel

# The minimum log weight of an allowed tag, so that a forced path never underflows to zero.
_MIN_LOG_WEIGHT = -200.0


@compile_kernel
def _compute_weights(scores: Floats, temperature: float, weights: Floats) -> float:
    """Write exp(scores / temperature - shift) to `weights`, and return the shift."""
    maximum = -math.inf
    for tag in range(len(scores)):
        maximum = max(maximum, scores[tag])
    for tag in range(len(scores)):
        exponent = (scores[tag] - maximum) / temperature
        if exponent < _MIN_LOG_WEIGHT:
            weights[tag] = 0.0 if scores[tag] == -math.inf else math.exp(_MIN_LOG_WEIGHT)
        else:
            weights[tag] = math.exp(exponent)
    return maximum / temperature


@compile_kernel
def _multiply_normalized(left: Floats, right: Floats, output: Floats) -> float:
    """Write `left * right`, divided by its sum, to `output`, and return the sum."""
    total = 0.0
    for tag in range(len(left)):
        total += left[tag] * right[tag]
    for tag in range(len(left)):
        output[tag] = left[tag] * right[tag] / total
    return total


@compile_kernel
def run_forward_backward(
    emissions: Floats,
    is_first: Mask,
    is_joined: Mask,
    graph: TransitionGraph,
    transition_weights: tuple[Floats, Floats, Floats, Floats],
    temperature: float,
    outputs: tuple[Floats, Floats, Floats, Floats],
) -> None:
    """Compute the marginals and the log partition function.

    Args:
        emissions: (rows, tags).
        is_first: (rows + 1,).
        is_joined: (rows,).
        graph: The legal transitions.
        transition_weights: exp(score / temperature) of the start, block, edge and end scores.
        temperature: The divisor of `emissions`.
        outputs: `backward` (rows, tags), proportional to the weight of all suffixes from each
            row and tag. `forward` (rows, tags), the previous row's prefix weights, scaled so that
            `forward[row, i] * weight[i, j] * backward[row, j]` is a pairwise marginal; skipped
            if it has no rows. `marginals` (rows, tags). `log_scales` (rows,), which sum to log Z.
    """
    sources, targets, edge_sources, edge_targets = graph
    start, block, edges, end = transition_weights
    backward, forward, marginals, log_scales = outputs
    row_count, tag_count = emissions.shape
    message, weights, state = np.empty(tag_count), np.empty(tag_count), np.zeros(tag_count)
    by_target, probabilities = np.empty(len(targets)), np.empty(tag_count)

    for row in range(row_count - 1, -1, -1):
        shift = _compute_weights(emissions[row], temperature, weights)
        for tag in range(tag_count):
            message[tag] = end[tag] if is_first[row + 1] else 0.0
        if not is_first[row + 1]:
            following = backward[row + 1]
            if is_joined[row + 1]:
                message[OUTSIDE] = block[0, 0] * following[OUTSIDE]
            else:
                for j in range(len(targets)):
                    by_target[j] = following[targets[j]]
                for i in range(len(sources)):
                    if weights[sources[i]] != 0:
                        total = 0.0
                        for j in range(len(targets)):
                            total += block[i, j] * by_target[j]
                        message[sources[i]] = total
            for edge in range(len(edges)):
                message[edge_sources[edge]] += edges[edge] * following[edge_targets[edge]]
        log_scales[row] = shift + math.log(_multiply_normalized(message, weights, backward[row]))

    for row in range(row_count):
        for tag in range(tag_count):
            message[tag] = start[tag] if is_first[row] else 0.0
        if not is_first[row]:
            if is_joined[row]:
                message[OUTSIDE] = block[0, 0] * state[OUTSIDE]
            else:
                by_target.fill(0.0)
                for i in range(len(sources)):
                    weight = state[sources[i]]
                    if weight != 0:
                        for j in range(len(targets)):
                            by_target[j] += block[i, j] * weight
                for j in range(len(targets)):
                    message[targets[j]] = by_target[j]
            for edge in range(len(edges)):
                message[edge_targets[edge]] += edges[edge] * state[edge_sources[edge]]
        total = _multiply_normalized(message, backward[row], probabilities)
        for tag in range(tag_count):
            marginals[row, tag] = probabilities[tag]
        if is_first[row]:
            log_scales[row] += math.log(total)
        elif len(forward):
            for tag in range(tag_count):
                forward[row, tag] = state[tag] / total
        _compute_weights(emissions[row], temperature, weights)
        _multiply_normalized(message, weights, state)


@compile_kernel
def compute_step_probabilities(
    steps: Ints,
    backward: Floats,
    transitions: Floats,
    temperature: float,
    is_first: Mask,
    is_joined: Mask,
    can_start: Mask,
) -> Floats:
    """Return P(next tag | entity tag) for each column of `steps`.

    Args:
        steps: (3, count): a row, its tag, and the next row's tag. `OUTSIDE` as the next tag
            stands for every way to end the entity.
        backward: The output of `run_forward_backward`.
        transitions: (tags, tags).
        temperature: The divisor of `transitions`.
        is_first: (rows + 1,).
        is_joined: (rows,).
        can_start: (tags,), true for the tags that do not continue an entity.
    """
    probabilities = np.empty(steps.shape[1])
    for step in range(len(probabilities)):
        next_row, tag, next_tag = steps[0, step] + 1, steps[1, step], steps[2, step]
        if is_first[next_row]:
            probabilities[step] = next_tag == OUTSIDE
            continue
        total = matching = 0.0
        for j in range(len(can_start)):
            if transitions[tag, j] > -math.inf and not (is_joined[next_row] and can_start[j]):
                weight = math.exp(transitions[tag, j] / temperature) * backward[next_row, j]
                total += weight
                if j == next_tag or (next_tag == OUTSIDE and can_start[j]):
                    matching += weight
        probabilities[step] = matching / total if total > 0 else 0.0
    return probabilities
