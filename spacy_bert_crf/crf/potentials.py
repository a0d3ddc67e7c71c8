"""The log scores of a batch of tag sequences."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spacy_bert_crf.schemes.alignment import RowAlignment
from spacy_bert_crf.schemes.mask import Mask
from spacy_bert_crf.schemes.scheme import Scheme, TransitionGraph

Floats = NDArray[np.floating]
Ints = NDArray[np.intp]
_SCORE_FIELDS = ("emissions", "start", "transitions", "end")


@dataclass(frozen=True)
class Potentials:
    """Log scores, or their gradients. A path's score is the sum of its terms; -inf forbids it.

    Attributes:
        emissions: (rows, tags), float32. The sequences are concatenated without padding. With
            nested entities, sequence 0 of every Doc comes first, then sequence 1 of every Doc.
        lengths: (sequences,), which may contain zeros.
        start, end: (tags,).
        transitions: (tags, tags), from the row's tag to the column's tag.
        alignment: The characters and tokens of the rows of one sequence for each Doc.
        scheme: If set, only its legal transitions are finite.
        joined: (rows,), true if no entity starts or ends between the previous row and this one.
        inside_probabilities: On a gradient, (rows,): the early-exit targets.
    """

    emissions: Floats
    lengths: Ints
    start: Floats
    transitions: Floats
    end: Floats
    alignment: RowAlignment | None = None
    scheme: Scheme | None = None
    joined: Mask | None = None
    inside_probabilities: Floats | None = None

    def restrict_transitions(self, scheme: Scheme) -> Self:
        """Return a copy in which the illegal transitions of `scheme` are -inf."""
        return replace(
            self,
            start=np.where(scheme.can_start, self.start, -np.inf),
            transitions=np.where(scheme.can_follow, self.transitions, -np.inf),
            end=np.where(scheme.can_end, self.end, -np.inf),
            scheme=scheme,
        )

    def restrict_tags(self, allowed: Mask) -> Self:
        """Return a copy in which the emissions outside `allowed` (rows, tags) are -inf."""
        return replace(self, emissions=np.where(allowed, self.emissions, -np.inf))

    def join_rows(self, joined: Mask) -> Self:
        """Return a copy in which no entity starts or ends directly before a `joined` row.

        Call `restrict_transitions` first. `joined` is false for the first row of each sequence.
        """
        assert self.scheme is not None
        if not joined.any():
            return self
        restricted = self.restrict_tags(~(joined[:, None] & self.scheme.opens_entity))
        return replace(restricted, joined=joined | self.is_joined)

    def add_scores(self, other: Self, factor: float = 1.0) -> Self:
        """Return `self + factor * other`."""
        sums = {name: getattr(self, name) + factor * getattr(other, name) for name in _SCORE_FIELDS}
        return replace(self, **sums)

    def scale_scores(self, factor: float) -> Self:
        """Return `factor * self`."""
        return replace(self, **{name: factor * getattr(self, name) for name in _SCORE_FIELDS})

    def compute_expected_score(self, counts: Self) -> float:
        """Return the dot product with `counts`, in which 0 * -inf is 0."""
        pairs = ((getattr(self, name), getattr(counts, name)) for name in _SCORE_FIELDS)
        return sum(float(scores[n > 0].astype(float) @ n[n > 0]) for scores, n in pairs)

    def get_alignment(self) -> RowAlignment:
        """Return `alignment`, which the output of a tagger model always has."""
        assert self.alignment is not None
        return self.alignment

    @cached_property
    def offsets(self) -> Ints:
        """(sequences + 1,): each sequence's first row, and then the row count."""
        offsets = np.zeros(len(self.lengths) + 1, dtype=np.intp)
        self.lengths.cumsum(out=offsets[1:])
        return offsets

    @cached_property
    def is_first(self) -> Mask:
        """(rows + 1,): true at `offsets`."""
        is_first = np.zeros(len(self.emissions) + 1, dtype=bool)
        is_first[self.offsets] = True
        return is_first

    @cached_property
    def is_joined(self) -> Mask:
        """(rows,): `joined`, or false everywhere."""
        return np.zeros(len(self.emissions), dtype=bool) if self.joined is None else self.joined

    @cached_property
    def graph(self) -> TransitionGraph:
        """The transitions that can be finite."""
        if self.scheme is not None:
            return self.scheme.graph
        tags = np.arange(len(self.start))
        return TransitionGraph(tags, tags, tags[:0], tags[:0])

    @cached_property
    def sparse_transitions(self) -> tuple[Floats, Floats]:
        """The scores of the block (sources, targets) and the edges (edges,) of `graph`."""
        sources, targets, edge_sources, edge_targets = self.graph
        block = self.transitions.take(sources, axis=0).take(targets, axis=1)
        return block, self.transitions[edge_sources, edge_targets]
