"""Results beyond `Doc.ents`, stored as serializable values in `Doc.user_data`."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc, Span

# Present, and true, when the predicted tags were illegal and were repaired.
ILL_FORMED = "spacy_bert_crf.ill_formed"
TRF_DATA = ("._.", "trf_data", None, None)
# `Doc.to_json(underscore=["confidence"])` raises unless some key has this prefix. It serializes
# nothing for this one, and no extension reads it.
CONFIDENCE_PLACEHOLDER = ("._.", "confidence", None, None, "placeholder")
_N_BEST = "spacy_bert_crf.n_best"
_MARGINALS = "spacy_bert_crf.marginals"


class Tagging(NamedTuple):
    """One entry of `Doc._.n_best`."""

    probability: float
    ents: tuple[Span, ...]


def register_extensions() -> None:
    """Register `Span._.confidence` and `Doc._.n_best`."""
    if not Span.has_extension("confidence"):
        Span.set_extension("confidence", getter=get_confidence, setter=set_confidence)
    if not Doc.has_extension("n_best"):
        Doc.set_extension("n_best", getter=get_n_best)


def get_confidence(span: Span) -> float | None:
    """Return the confidence stored for the offsets and label of `span`, or None."""
    user_data: dict[Any, Any] = span.doc.user_data
    offsets, label = (span.start_char, span.end_char), span.label_
    value = user_data.get(("._.", "confidence", *offsets))
    if isinstance(value, dict):
        return value.get(label)
    if value is not None and user_data.get(("._.", "confidence_label", *offsets), label) == label:
        return value
    # Version 0.3.1 stored the confidence of a candidate under this key.
    return user_data.get(("._.", f"confidence.{label}", *offsets))


def set_confidence(span: Span, value: float | dict[str, float] | None) -> None:
    """Store `value` for the offsets and label of `span`.

    spaCy keys a span's values by offsets only. So the label is stored separately, and spans that
    share their offsets share a dict by label. `Doc.from_json` passes spans without labels.
    """
    user_data: dict[Any, Any] = span.doc.user_data
    offsets, label = (span.start_char, span.end_char), span.label_
    key, label_key = ("._.", "confidence", *offsets), ("._.", "confidence_label", *offsets)
    stored, stored_label = user_data.get(key), user_data.pop(label_key, label)
    if label and isinstance(stored, dict):
        user_data[key] = {**stored, label: value}
    elif label and stored_label != label:
        user_data[key] = {stored_label: stored, label: value}
    else:
        user_data[key] = value
        if label:
            user_data[label_key] = label


def get_n_best(doc: Doc) -> list[Tagging]:
    """Return the taggings of `set_n_best`, the most probable first."""
    user_data: dict[Any, Any] = doc.user_data
    # Version 0.3.1 stored them under the plain name.
    stored = user_data.get(_build_doc_key(doc, _N_BEST), user_data.get(_N_BEST, ()))
    build_span: Any = partial(doc.char_span, alignment_mode="expand")
    return [
        Tagging(probability, tuple(build_span(*entity) for entity in entities))
        for probability, entities in stored
    ]


def set_n_best(doc: Doc, taggings: list[tuple[float, list[tuple[int, int, str]]]]) -> None:
    """Store (probability, entities) pairs, with character offsets, on `doc`."""
    user_data: dict[Any, Any] = doc.user_data
    user_data[_build_doc_key(doc, _N_BEST)] = taggings


def get_character_marginals(doc: Doc) -> tuple[tuple[str, ...], NDArray[np.float32]] | None:
    """Return the labels and P(character is inside an entity of the label): (characters, labels).

    The result is None unless `ner_crf` processed `doc` with `marginals = true`.
    """
    user_data: dict[Any, Any] = doc.user_data
    stored = user_data.get(_build_doc_key(doc, _MARGINALS))
    return None if stored is None else (tuple(stored[0]), stored[1])


def get_inside_probabilities(doc: Doc) -> NDArray[np.float32] | None:
    """Return P(character is inside any entity): (characters,), or None without `marginals`."""
    user_data: dict[Any, Any] = doc.user_data
    stored = user_data.get(_build_doc_key(doc, _MARGINALS))
    return None if stored is None else stored[2]


def set_character_marginals(
    doc: Doc, labels: tuple[str, ...], by_label: NDArray[np.float32], inside: NDArray[np.float32]
) -> None:
    """Store `by_label` (characters, labels) and `inside` (characters,) on `doc`."""
    user_data: dict[Any, Any] = doc.user_data
    user_data[_build_doc_key(doc, _MARGINALS)] = (labels, by_label, inside)


def get_text_length(doc: Doc) -> int:
    """Return `len(doc.text)` in constant time."""
    return doc[-1].idx + len(doc[-1].text_with_ws) if len(doc) else 0


def _build_doc_key(doc: Doc, name: str) -> tuple[str, str, int, int]:
    """Key a value by the whole text's range, so that `Span.as_doc` does not inherit it."""
    return ("._.", name, 0, get_text_length(doc))
