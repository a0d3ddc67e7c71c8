"""The labeled range that every package exchanges, and the order of overlapping ones."""

from collections.abc import Iterable
from typing import NamedTuple


class Entity(NamedTuple):
    """A labeled range of characters or of tokens. `end` is exclusive."""

    start: int
    end: int
    label: str


def sort_entities(entities: Iterable[Entity]) -> list[Entity]:
    """Return the distinct `entities` by start offset, outer before inner."""
    return sorted(set(entities), key=lambda entity: (entity.start, -entity.end, entity.label))


def split_by_depth(entities: Iterable[Entity]) -> list[list[Entity]]:
    """Partition `entities` into sorted, non-overlapping lists, the outermost first.

    Of two entities that cross, the one that starts first is the outer one.
    """
    levels: list[list[Entity]] = []
    for entity in sort_entities(entities):
        level = next((level for level in levels if level[-1].end <= entity.start), None)
        if level is None:
            levels.append([entity])
        else:
            level.append(entity)
    return levels


def select_outermost(entities: Iterable[Entity]) -> list[Entity]:
    """Return the first list of `split_by_depth`, which `Doc.ents` can hold."""
    return next(iter(split_by_depth(entities)), [])
