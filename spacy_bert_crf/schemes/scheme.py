"""Tag numbering, legal transitions, and conversion between entities and tags."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.util.errors import UserError

OUTSIDE = 0

# The prefix of an entity's first, middle and last token, and of its only token.
_PREFIXES = {"BIO": "BIIB", **dict.fromkeys(["BMES", "BMOES", "BIOES", "BILUO"], "BMES")}


class TransitionGraph(NamedTuple):
    """The legal transitions, as a dense block and an edge list.

    Attributes:
        sources, targets: Each target can follow each source. Both start with `OUTSIDE`.
        edge_sources, edge_targets: (edges,), the transitions that continue an entity.
    """

    sources: NDArray[np.intp]
    targets: NDArray[np.intp]
    edge_sources: NDArray[np.intp]
    edge_targets: NDArray[np.intp]


class Scheme:
    """Numbers the tags of `labels`. Appending a label does not renumber earlier tags.

    Args:
        kind: "BIO", "BMES" or a synonym of BMES.
        labels: The entity labels.
        depth: The number of tag sequences for each text, which is 1 unless entities nest.

    Attributes:
        first, middle, last, single: (labels,), each label's tag in that role.
        label_indices: (tags,), each tag's index in `labels`, or -1 for `OUTSIDE`.
        can_start, can_end: (tags,), whether a sequence can start or end with the tag.
        opens_entity: (tags,), whether the tag is the first of an entity.
    """

    def __init__(self, kind: str, labels: Sequence[str], depth: int = 1) -> None:
        if kind.upper() not in _PREFIXES:
            raise UserError(f"scheme must be one of {', '.join(_PREFIXES)}, got {kind!r}")
        roles = _PREFIXES[kind.upper()]
        prefixes = list(dict.fromkeys(roles))
        self.labels, self.depth = tuple(labels), depth
        self.index = {label: i for i, label in enumerate(labels)}
        self.names = ["O", *(f"{prefix}-{label}" for label in labels for prefix in prefixes)]
        tags = np.arange(len(self))
        self.label_indices = (tags - 1) // len(prefixes)
        base = 1 + len(prefixes) * np.arange(len(labels))
        self.first, self.middle, self.last, self.single = (base + prefixes.index(r) for r in roles)
        self.opens_entity = np.isin(tags, [self.first, self.single])
        self.can_start = self.opens_entity | (tags == OUTSIDE)
        self.can_end = np.isin(tags, [self.last, self.single]) | (tags == OUTSIDE)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def continues(self) -> NDArray[np.bool_]:
        """(tags, tags): whether the column's tag continues the entity of the row's tag."""
        is_open = np.isin(np.arange(len(self)), [self.first, self.middle])
        same_label = self.label_indices[:, None] == self.label_indices
        return is_open[:, None] & ~self.can_start & same_label

    @cached_property
    def can_follow(self) -> NDArray[np.bool_]:
        """(tags, tags): whether the column's tag can follow the row's tag."""
        return self.continues | (self.can_end[:, None] & self.can_start)

    @cached_property
    def graph(self) -> TransitionGraph:
        """`can_follow` in sparse form."""
        indices = (*self.can_end.nonzero(), *self.can_start.nonzero(), *self.continues.nonzero())
        return TransitionGraph(*(array.copy() for array in indices))

    def encode(self, entities: Iterable[Entity], length: int) -> NDArray[np.intp]:
        """Return the tags (length,) of the non-overlapping `entities`."""
        tags = np.full(length, OUTSIDE)
        for start, end, label in entities:
            i = self.index[label]
            tags[start:end] = self.middle[i]
            tags[end - 1] = self.last[i]
            tags[start] = self.first[i] if end - start > 1 else self.single[i]
        return tags

    def decode(self, tags: NDArray[np.intp], starts: ArrayLike = 0) -> list[Entity]:
        """Return the entities in `tags`. A tag that cannot continue an entity opens one.

        Args:
            tags: (rows,).
            starts: The first row of each sequence, if `tags` concatenates several.
        """
        is_continuation = np.zeros(len(tags) + 1, dtype=bool)
        is_continuation[1:-1] = self.continues[tags[:-1], tags[1:]]
        is_continuation[np.asarray(starts)] = False
        is_inside = tags != OUTSIDE
        (entity_starts,) = (is_inside & ~is_continuation[:-1]).nonzero()
        (last_rows,) = (is_inside & ~is_continuation[1:]).nonzero()
        labels = [self.labels[i] for i in self.label_indices[tags[entity_starts]].tolist()]
        return list(map(Entity, entity_starts.tolist(), (last_rows + 1).tolist(), labels))

    def is_legal(self, tags: NDArray[np.intp]) -> bool:
        """Return whether the sequence `tags` has only legal transitions."""
        padded = np.concatenate([[OUTSIDE], tags, [OUTSIDE]])
        return bool(self.can_follow[padded[:-1], padded[1:]].all())


def encode_tags(entities: Sequence[Entity], length: int) -> list[str]:
    """Return the `length` BIO tag names of the non-overlapping `entities`."""
    scheme = _build_cached_scheme("BIO", tuple(sorted({entity.label for entity in entities})))
    return [scheme.names[tag] for tag in scheme.encode(entities, length).tolist()]


_build_cached_scheme = lru_cache(maxsize=256)(Scheme)
