"""The probability that each character is inside an entity."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc, Span

from spacy_bert_crf.crf.posterior import Posterior
from spacy_bert_crf.schemes.extensions import get_text_length, set_character_marginals
from spacy_bert_crf.schemes.scheme import Scheme


class CharacterMarginals(NamedTuple):
    """`by_label` is (characters, labels), and `inside`, for any label, is (characters,)."""

    labels: tuple[str, ...]
    by_label: NDArray[np.float32]
    inside: NDArray[np.float32]


def compute_character_marginals(
    docs: Sequence[Doc], posterior: Posterior, scheme: Scheme
) -> list[CharacterMarginals]:
    """Return the marginals of each Doc, over all tag sequences of `posterior`."""
    alignment = posterior.potentials.get_alignment()
    # Axis 1 is the whitespace before a row, which is inside an entity that the row continues,
    # and the row itself. The last column is for any label.
    table = np.zeros((len(alignment), 2, len(scheme.labels) + 1), dtype=np.float32)
    for marginals in np.split(posterior.marginals, scheme.depth):
        in_sequence = np.empty_like(table)
        for axis, values in enumerate([marginals * ~scheme.can_start, marginals]):
            in_sequence[:, axis, :-1] = np.add.reduceat(values, scheme.first, axis=1)
        in_sequence[..., -1] = in_sequence[..., :-1].sum(axis=2)
        table += (1 - table) * np.minimum(in_sequence, 1)
    boundaries = np.stack([alignment.starts, alignment.ends], axis=1)

    results = []
    for index, doc in enumerate(docs):
        rows = alignment.get_rows(index)
        widths = np.diff(boundaries[rows].ravel(), prepend=0)
        expanded = np.zeros((get_text_length(doc), table.shape[2]), dtype=np.float32)
        expanded[: widths.sum()] = table[rows].reshape(-1, table.shape[2]).repeat(widths, axis=0)
        results.append(CharacterMarginals(scheme.labels, expanded[:, :-1], expanded[:, -1]))
    return results


def store_marginals(doc: Doc, marginals: CharacterMarginals, presets: Sequence[Span]) -> None:
    """Store `marginals` on `doc`, with probability 1 for the characters of `presets`."""
    new_labels = sorted({span.label_ for span in presets}.difference(marginals.labels))
    labels, inside = (*marginals.labels, *new_labels), marginals.inside.copy()
    by_label = np.hstack([marginals.by_label, np.zeros((len(inside), len(new_labels)), np.float32)])
    for span in presets:
        characters = slice(span.start_char, span.end_char)
        by_label[characters, labels.index(span.label_)] = inside[characters] = 1
    set_character_marginals(doc, labels, by_label, inside)
