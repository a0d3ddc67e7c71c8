"""Writing a prediction to its Doc."""

from typing import Any

import numpy as np
from spacy.tokens import Doc, Span

from spacy_bert_crf.pipeline.constraints import find_blocked_tokens
from spacy_bert_crf.pipeline.decoding import Prediction
from spacy_bert_crf.pipeline.marginals import store_marginals
from spacy_bert_crf.pipeline.settings import Settings
from spacy_bert_crf.schemes import extensions
from spacy_bert_crf.schemes.documents import get_entity_spans, has_nested_spans, set_nested_spans
from spacy_bert_crf.schemes.entity import Entity, select_outermost, sort_entities
from spacy_bert_crf.schemes.extensions import get_confidence, set_confidence


def annotate_doc(doc: Doc, prediction: Prediction, settings: Settings, *, nested: bool) -> None:
    """Set the entities and the other outputs of `prediction` on `doc`.

    Preset entities keep their IDs and confidence, which is 1 if they have none.

    Args:
        doc: The Doc, as it was when `prediction` was decoded.
        prediction: Its results.
        settings: The outputs to set.
        nested: Whether to store all entities in `doc.spans["sc"]`.
    """
    user_data: dict[Any, Any] = doc.user_data
    presets: list[Span] = []
    blocked: list[Span] = []
    if not settings.overwrite and doc.has_annotation("ENT_IOB"):
        presets = get_entity_spans(doc)
        blocked = [doc[i : i + 1] for i in np.flatnonzero(find_blocked_tokens(doc)).tolist()]
    elif doc.has_annotation("ENT_ID"):
        for token in doc:
            token.ent_id = 0
    outermost = list(doc.ents) if presets else []
    preset_ranges = {(span.start, span.end) for span in presets}
    is_preset = bytearray(len(doc))
    for span in outermost:
        is_preset[span.start : span.end] = b"\1" * len(span)

    def build_span(entity: Entity, confidence: float | None) -> Span:
        span = Span(doc, *entity)
        # Inside a preset entity, the probability is conditional on it: keep an earlier value.
        if confidence is not None and not (is_preset[span.start] and get_confidence(span)):
            set_confidence(span, confidence)
        return span

    for span in presets if settings.confidence else ():
        if get_confidence(span) is None:
            set_confidence(span, 1.0)
    predicted = {
        entity: build_span(entity, confidence if settings.confidence else None)
        for entity, confidence in prediction.entities
        if (entity.start, entity.end) not in preset_ranges
    }
    roots = [entity for entity in predicted if not is_preset[entity.start]]
    outermost += map(predicted.__getitem__, select_outermost(roots) if nested else roots)
    doc.set_ents(outermost, blocked=blocked, default="outside")
    if nested or has_nested_spans(doc):
        set_nested_spans(doc, [*presets, *predicted.values()])
    if settings.confidence and not outermost:
        user_data[extensions.CONFIDENCE_PLACEHOLDER] = None

    if settings.candidates:
        doc.spans[settings.spans_key] = [build_span(*pair) for pair in prediction.candidates]
    if settings.n_best:
        preset_entities = [Entity(span.start, span.end, span.label_) for span in presets]
        taggings = []
        for probability, entities in prediction.n_best:
            entities = preset_entities + [e for e in entities if e[:2] not in preset_ranges]
            spans = [Span(doc, *entity) for entity in sort_entities(entities)]
            taggings.append((probability, [(s.start_char, s.end_char, s.label_) for s in spans]))
        extensions.set_n_best(doc, taggings)
    if prediction.marginals is not None:
        store_marginals(doc, prediction.marginals, presets)
    if prediction.ill_formed:
        user_data[extensions.ILL_FORMED] = True
