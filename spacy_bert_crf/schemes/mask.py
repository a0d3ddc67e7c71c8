"""Known annotation, expressed as the tags that each row is allowed to take."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.scheme import Scheme

Mask = NDArray[np.bool_]


def build_tag_mask(
    scheme: Scheme,
    *,
    entities: Iterable[Entity],
    outside: Mask,
    absent_labels: Iterable[str] = (),
    exempt: Mask | None = None,
) -> Mask:
    """Return the allowed tags (rows, tags) of one sequence.

    Args:
        scheme: The tag set.
        entities: Non-overlapping ranges of rows. One with a label not in `scheme` is outside.
        outside: (rows,), true where a row is outside, unless it is in `entities`.
        absent_labels: Labels that occur only in `entities` and on `exempt` rows.
        exempt: (rows,).
    """
    row_count = len(outside)
    allowed = np.ones((row_count, len(scheme)), dtype=bool)
    if absent := [scheme.index[label] for label in absent_labels if label in scheme.index]:
        allowed[slice(None) if exempt is None else ~exempt] = ~np.isin(scheme.label_indices, absent)

    is_fixed, known = outside.copy(), []
    for entity in entities:
        is_fixed[entity.start : entity.end] = True
        if entity.label in scheme.index and entity.start < entity.end:
            known.append(entity)
    allowed[is_fixed] = False
    allowed[is_fixed, scheme.encode(known, row_count)[is_fixed]] = True
    # BIO has no end tag, so the next row must be kept from continuing the entity.
    allowed[[entity.end for entity in known if entity.end < row_count]] &= scheme.can_start
    return allowed
