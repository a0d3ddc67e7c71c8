"""The probability that a span of rows is exactly one entity."""

from collections.abc import Sequence

import numpy as np

from spacy_bert_crf.crf.posterior import Posterior
from spacy_bert_crf.crf.potentials import Floats
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.scheme import OUTSIDE, Scheme

# The number of spans expanded to rows at once, which bounds temporary memory.
BLOCK_SIZE = 8192


def compute_span_probabilities(
    posterior: Posterior, scheme: Scheme, spans: Sequence[Entity]
) -> Floats:
    """Return the probability that each span is an entity in at least one tag sequence.

    In one sequence it is P(first tag) * P(each tag | previous tag) * P(the entity ends). The
    `scheme.depth` sequences are independent given the text.

    Args:
        posterior: Over legal paths.
        scheme: The tag set.
        spans: Ranges of the rows of sequence 0.
    """
    probabilities = np.zeros(len(spans))
    row_count = len(posterior.marginals) // scheme.depth
    for offset in range(0, len(spans), BLOCK_SIZE):
        block = slice(offset, offset + BLOCK_SIZE)
        table = [(start, end - start, scheme.index[label]) for start, end, label in spans[block]]
        starts, lengths, labels = np.array(table).T
        start_indices = lengths.cumsum() - lengths
        end_indices = start_indices + lengths - 1
        first_tags = np.where(lengths > 1, scheme.first[labels], scheme.single[labels])
        tags = scheme.middle[labels].repeat(lengths)
        tags[end_indices], tags[start_indices] = scheme.last[labels], first_tags
        next_tags = np.empty_like(tags)
        next_tags[:-1], next_tags[end_indices] = tags[1:], OUTSIDE
        rows = np.arange(len(tags)) + (starts - start_indices).repeat(lengths)
        for shift in range(0, row_count * scheme.depth, row_count):
            factors = posterior.compute_step_probabilities(rows + shift, tags, next_tags)
            factors[start_indices] *= posterior.marginals[starts + shift, first_tags]
            in_sequence = np.multiply.reduceat(factors, start_indices)
            probabilities[block] += (1 - probabilities[block]) * in_sequence
    return probabilities


def find_candidates(
    posterior: Posterior, scheme: Scheme, min_probability: float
) -> list[tuple[Entity, float]]:
    """Return each span whose `compute_span_probabilities` is `min_probability` or more, sorted."""
    row_count = len(posterior.marginals) // scheme.depth
    # By the union bound, a candidate reaches this in some sequence.
    bound = min_probability / scheme.depth
    starts, labels = np.nonzero(posterior.marginals[:, scheme.single] >= bound)
    matches = set(zip((starts % row_count).tolist(), [1] * len(starts), labels.tolist()))

    # Extend open entities one row at a time. Their probability only decreases, so prune by it.
    starts, labels = np.nonzero(posterior.marginals[:, scheme.first] >= bound)
    tags, length = scheme.first[labels], 1
    probabilities: Floats = posterior.marginals[starts, tags]
    while len(starts):
        if_closed, if_open = (
            probabilities * posterior.compute_step_probabilities(starts + length - 1, tags, role)
            for role in (scheme.last[labels], scheme.middle[labels])
        )
        length += 1
        pairs = np.array([starts % row_count, labels]).T[if_closed >= bound].tolist()
        matches.update((start, length, label) for start, label in pairs)
        is_viable = if_open >= bound
        starts, labels, probabilities = starts[is_viable], labels[is_viable], if_open[is_viable]
        tags = scheme.middle[labels]
    spans = [Entity(start, start + n, scheme.labels[label]) for start, n, label in sorted(matches)]
    scored = zip(spans, compute_span_probabilities(posterior, scheme, spans).tolist())
    return [(span, probability) for span, probability in scored if probability >= min_probability]
