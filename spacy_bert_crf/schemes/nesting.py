"""The assignment of nested entities to tag sequences."""

from collections.abc import Iterable, Sequence

from spacy_bert_crf.schemes.entity import Entity, split_by_depth

# The maximum number of tag sequences for one text, and so of learned nesting levels.
MAX_DEPTH = 4
# A tag sequence is added only if at least this fraction of the gold entities needs it.
MIN_FRACTION = 0.005


def assign_sequences(entities: Iterable[Entity], depth: int) -> list[list[Entity]]:
    """Distribute `entities` over `depth` lists, each without overlaps.

    An entity that contains no other is in list 0, one that contains only those is in list 1, and
    so on. Entities that are nested more than `depth` levels deep are omitted.
    """
    retained = [entity for level in split_by_depth(entities)[:depth] for entity in level]
    sequences: list[list[Entity]] = [[] for _ in range(depth)]
    length = max((entity.end for entity in retained), default=0)
    occupancies = [bytearray(length) for _ in range(depth)]
    for entity in sorted(retained, key=lambda entity: (entity.end - entity.start, entity)):
        for sequence, is_occupied in zip(sequences, occupancies):
            if is_occupied.find(1, entity.start, entity.end) < 0:
                is_occupied[entity.start : entity.end] = b"\1" * (entity.end - entity.start)
                sequence.append(entity)
                break
    return sequences


def choose_depth(entity_counts: Sequence[int]) -> int:
    """Return the number of tag sequences to learn, given each sequence's gold entity count."""
    minimum = max(MIN_FRACTION * sum(entity_counts), 1)
    return max(sum(sum(entity_counts[i:]) >= minimum for i in range(len(entity_counts))), 1)
