"""Selecting the characters that redaction masks."""

import logging
from dataclasses import dataclass

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from spacy_bert_crf.io.rows import Result
from spacy_bert_crf.schemes.documents import get_entity_spans
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.extensions import get_character_marginals, get_inside_probabilities
from spacy_bert_crf.tagging.tagger import EntityExtractor, get_component_settings

logger = logging.getLogger(__name__)

DEFAULT_THRESHOLD = 0.01


@dataclass(frozen=True)
class MaskExtractor(EntityExtractor):
    """Converts a Doc to disjoint masks: its entities, and each character that may be in one.

    Attributes:
        threshold: The lowest probability of a masked character. None is `DEFAULT_THRESHOLD`.
    """

    def configure_pipeline(self, nlp: Language) -> None:
        """Make `nlp` compute per-character probabilities."""
        all_settings = list(get_component_settings(nlp))
        for settings in all_settings:
            settings.marginals = True
        if not all_settings:
            logger.warning("the pipeline has no ner_crf component, so only its entities are masked")

    def extract_result(self, doc: Doc) -> Result:
        """Return the masks of `doc`, in order and without confidences."""
        masks: list[Entity] = []
        for span in get_entity_spans(doc):
            start = max(span.start_char, masks[-1].end if masks else 0)
            if start < span.end_char:
                masks.append(Entity(start, span.end_char, span.label_))
        uncertain_masks = self._find_uncertain_masks(doc, masks)
        merged: list[Entity] = []
        can_extend = False
        for mask in sorted([*masks, *uncertain_masks]):
            # An uncertain mask extends a neighbor with the same label. Two entities stay apart.
            is_adjacent = bool(merged) and merged[-1][1:] == (mask.start, mask.label)
            if is_adjacent and (can_extend or mask in uncertain_masks):
                merged[-1] = merged[-1]._replace(end=mask.end)
            else:
                merged.append(mask)
            can_extend = mask in uncertain_masks and not is_adjacent
        return Result([(*mask, None) for mask in merged], [])

    def format_error(self, error: Exception) -> str:
        """Return only the exception's type, since its message can quote the text."""
        return type(error).__name__

    def _find_uncertain_masks(self, doc: Doc, entities: list[Entity]) -> set[Entity]:
        """Return the runs outside `entities` that reach the threshold."""
        marginals, probabilities = get_character_marginals(doc), get_inside_probabilities(doc)
        if marginals is None or probabilities is None:
            return set()
        labels, label_probabilities = marginals
        is_masked = probabilities >= (
            DEFAULT_THRESHOLD if self.threshold is None else self.threshold
        )
        for start, end, _ in entities:
            is_masked[start:end] = False
        boundaries = np.flatnonzero(np.diff(is_masked, prepend=False, append=False))
        return {
            Entity(start, end, labels[label_probabilities[start:end].sum(axis=0).argmax()])
            for start, end in boundaries.reshape(-1, 2).tolist()
        }
