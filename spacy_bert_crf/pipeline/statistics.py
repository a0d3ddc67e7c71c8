"""What the gold data determines about the tagger's structure: labels, depth and pattern rules."""

import logging
from collections.abc import Iterable

import numpy as np
from spacy.training import Example

from spacy_bert_crf.pipeline.targets import get_gold_entities
from spacy_bert_crf.schemes import nesting
from spacy_bert_crf.schemes.patterns import relax_rules

logger = logging.getLogger(__name__)


class GoldStatistics:
    """Accumulates over gold examples.

    Attributes:
        labels: The labels seen.
        entity_count: The number of entities seen.
        sequence_counts: (MAX_DEPTH,), the number of entities assigned to each tag sequence.
    """

    def __init__(self) -> None:
        self.labels: set[str] = set()
        self.entity_count = 0
        self.sequence_counts = np.zeros(nesting.MAX_DEPTH, dtype=int)

    def add_examples(self, examples: Iterable[Example], pattern_rules: dict[str, str]) -> None:
        """Count the entities of `examples`, and relax the `pattern_rules` that they violate."""
        for example in examples:
            entities = get_gold_entities(example.reference)
            self.labels.update(entity.label for entity in entities)
            self.entity_count += len(entities)
            sequences = nesting.assign_sequences(entities, nesting.MAX_DEPTH)
            self.sequence_counts += list(map(len, sequences))
            if pattern_rules and entities:
                ranges = [(entity.start, entity.end) for entity in entities]
                relax_rules(pattern_rules, example.reference.text, ranges)

    def choose_depth(self) -> int:
        """Return the number of tag sequences that the examples require."""
        return nesting.choose_depth(self.sequence_counts.tolist())

    def log_omissions(self, depth: int) -> None:
        """Log how many entities do not fit in `depth` tag sequences."""
        if omitted_count := self.entity_count - self.sequence_counts[:depth].sum():
            logger.warning(
                "%d of %d gold entities overlap others and are not learned. ner_crf has %d tag "
                "sequence(s), and adds one, up to %d, if %.1f%% of the entities need it",
                *(omitted_count, self.entity_count, depth),
                *(nesting.MAX_DEPTH, 100 * nesting.MIN_FRACTION),
            )
