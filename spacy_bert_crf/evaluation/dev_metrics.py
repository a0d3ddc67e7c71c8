"""Dev F1 and speed, by which `optimize` and `distill` compare a new pipeline with its source."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spacy.language import Language

from spacy_bert_crf.evaluation.entities import compute_entity_scores
from spacy_bert_crf.evaluation.predictions import predict
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.batching import split_by_budget
from spacy_bert_crf.util.loading import get_pipeline_size

# Longer texts are sampled in chunks of this many characters.
CHUNK_LENGTH = 1000


@dataclass(frozen=True)
class DevMetrics:
    """A pipeline's results on dev data. Saved students store the field names.

    Attributes:
        f1: Entity micro F1, from 0 to 100.
        speed: Characters per second.
    """

    f1: float
    speed: float

    def __str__(self) -> str:
        return f"dev F1 {self.f1:.2f}, {self.speed:,.0f} characters a second"


def evaluate_dev(nlp: Language, records: Sequence[Record]) -> DevMetrics:
    """Return the speed of `nlp` on `records`, and the F1 that the registered scorer gives it."""
    predictions = predict(nlp, records)
    table = compute_entity_scores((s.gold.entities, s.predicted) for s in predictions.sentences)
    return DevMetrics(100 * table["micro"]["f"], predictions.chars_per_second)


def format_comparison(old: str | Path, new: Path, before: DevMetrics, after: DevMetrics) -> str:
    """Return one line with the change in F1, speed and size from the pipeline `old` to `new`."""
    return (
        f"{new}: dev F1 {before.f1:.2f} -> {after.f1:.2f}, {after.speed / before.speed:.2f}x "
        f"the speed, {get_pipeline_size(old) / 1e6:,.0f} -> {get_pipeline_size(new) / 1e6:,.0f} MB"
    )


def sample_texts(texts: Sequence[str], characters: int) -> list[str]:
    """Return a seeded sample of `texts`, in chunks, with about `characters` in total."""
    chunks = [
        text[start : start + CHUNK_LENGTH]
        for text in texts
        for start in range(0, len(text), CHUNK_LENGTH)
    ]
    random.Random(0).shuffle(chunks)
    return chunks[next(split_by_budget(list(map(len, chunks)), characters), slice(0))]
