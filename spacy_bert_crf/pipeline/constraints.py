"""The lattice constraints of prediction: preset entities, sentence boundaries and patterns."""

from collections.abc import Mapping, Sequence

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, SENT_START
from spacy.tokens import Doc

from spacy_bert_crf.crf.potentials import Potentials
from spacy_bert_crf.schemes.documents import IOB_BEGIN, IOB_MISSING, IOB_OUTSIDE
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.mask import Mask, build_tag_mask
from spacy_bert_crf.schemes.patterns import EXCLUDED, find_patterns
from spacy_bert_crf.schemes.scheme import Scheme


def find_blocked_tokens(doc: Doc) -> Mask:
    """Return (tokens,): true where spaCy marks the beginning of an entity with no label."""
    states, labels = doc.to_array([ENT_IOB, ENT_TYPE]).reshape(-1, 2).T
    return (states == IOB_BEGIN) & (labels == 0)


def apply_constraints(
    docs: Sequence[Doc],
    potentials: Potentials,
    scheme: Scheme,
    *,
    pattern_rules: Mapping[str, str],
    overwrite: bool,
) -> Potentials:
    """Return the legal paths of `potentials` that satisfy the constraints of `docs`.

    A preset entity takes precedence over the other constraints, so some path always remains.

    Args:
        docs: The Docs that `potentials` scores.
        potentials: The model's output. Its emissions are masked in place.
        scheme: The tag set.
        pattern_rules: The rule for each kind of substring in `schemes.patterns`.
        overwrite: Whether to ignore preset entities.
    """
    alignment = potentials.get_alignment()
    emissions = potentials.emissions.reshape(scheme.depth, len(alignment), len(scheme))
    joined = np.zeros(len(alignment), dtype=bool)
    for index, doc in enumerate(docs):
        states, sentence_starts = doc.to_array([ENT_IOB, SENT_START]).reshape(-1, 2).T
        has_presets = not overwrite and np.count_nonzero(states) > 0
        matches = list(find_patterns(doc.text)) if pattern_rules else []
        if not (has_presets or matches or np.count_nonzero(sentence_starts[1:])):
            continue
        rows = alignment.get_rows(index)
        starts, tokens = alignment.starts[rows], alignment.token_indices[rows]
        # One extra element, for the position after the last row.
        is_boundary, is_joined, is_outside = np.zeros((3, len(tokens) + 1), dtype=bool)
        is_boundary[tokens.searchsorted(np.flatnonzero(sentence_starts == 1))] = True
        for start, end, kind in matches:
            if kind in pattern_rules:
                first, stop = starts.searchsorted([start, end])
                is_joined[first + 1 : stop] = True
                is_outside[first:stop] |= pattern_rules[kind] == EXCLUDED

        presets = []
        if has_presets:
            is_excluded = find_blocked_tokens(doc)
            # Assigning `doc.ents` marks all other tokens outside, so that mark is deliberate
            # only if some token is still missing.
            if (states == IOB_MISSING).any():
                is_excluded |= states == IOB_OUTSIDE
            is_outside[:-1] |= is_excluded[tokens]
            is_boundary[tokens.searchsorted(np.flatnonzero(is_excluded))] = True
            for span in doc.ents:
                first, stop = tokens.searchsorted([span.start, span.end]).tolist()
                is_boundary[first:stop] = is_joined[first] = is_joined[stop] = False
                is_boundary[first] = is_boundary[stop] = True
                # A nested tagger can find entities inside a preset one, so it is only delimited.
                if scheme.depth == 1:
                    presets.append(Entity(first, stop, span.label_))

        allowed = build_tag_mask(scheme, entities=presets, outside=is_outside[:-1])
        allowed[is_boundary[:-1]] &= scheme.can_start
        np.copyto(emissions[:, rows], -np.inf, where=~allowed)
        joined[rows] = is_joined[:-1]
    return potentials.restrict_transitions(scheme).join_rows(
        np.concatenate([joined] * scheme.depth)
    )
