"""A saved spaCy pipeline as a benchmark system."""

from pathlib import Path
from typing import Any

import spacy
from spacy.tokens import Doc

from benchmarks.system import Span, System


class PipelineSystem(System):
    """Plain `spacy.load` and `nlp.pipe`, with no sorting or batch size from outside.

    Args:
        directory: The saved pipeline.
        overrides: Replaces each of these settings wherever the config has it.
    """

    def __init__(self, directory: Path, overrides: dict[str, Any] | None = None) -> None:
        config = {}
        if overrides:
            settings = spacy.util.dict_to_dot(spacy.util.load_config(directory / "config.cfg"))
            for key, value in settings.items():
                section, _, name = key.rpartition(".")
                if name == "precision" and name in overrides:
                    config[key] = overrides[name]
                if value == "spacy-bert-crf.Transformer.v1" and "early_exit" in overrides:
                    config[f"{section}.early_exit"] = overrides["early_exit"]
        self.nlp = spacy.load(directory, config=config)

    def tag_texts(self, texts: list[str], batch_tokens: int = 0) -> list[list[Span]]:
        return [get_spans(doc) for doc in self.nlp.pipe(texts)]

    def tag_text(self, text: str) -> list[Span]:
        return get_spans(self.nlp(text))

    def get_labels(self) -> list[str]:
        return self.nlp.pipe_labels["ner_crf"]

    def count_batch_invariant(self, texts: list[str]) -> int:
        """Return how many of `texts` have the same entities alone as in a batch."""
        return sum(self.tag_text(t) == spans for t, spans in zip(texts, self.tag_texts(texts)))


def get_spans(doc: Doc) -> list[Span]:
    return [(ent.start_char, ent.end_char, ent.label_) for ent in doc.ents]
