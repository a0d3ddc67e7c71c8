"""The token-classification pipeline of transformers."""

from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks.peers import OVERLAP, WINDOW_SIZE, batch_by_length
from benchmarks.peers.classifier import build_classifier
from benchmarks.system import Span, System


def export_model(transformer: str, directory: Path) -> None:
    build_classifier(transformer, directory).save_pretrained(directory)


class Tagger(System):
    def __init__(self, directory: Path, variant: str) -> None:
        transformers.logging.disable_progress_bar()
        self.pipeline: Any = transformers.pipeline(
            "token-classification",
            model=str(directory),
            tokenizer=transformers.AutoTokenizer.from_pretrained(
                directory, model_max_length=WINDOW_SIZE
            ),
            dtype=getattr(torch, variant),
            device="cpu",
            aggregation_strategy="simple",
            stride=OVERLAP,
        )

    def tag_texts(self, texts: list[str], batch_tokens: int) -> list[list[Span]]:
        spans: list[list[Span]] = [[] for _ in texts]
        lengths = [len(text) + 2 for text in texts]
        for batch in batch_by_length(lengths, batch_tokens):
            window_count = batch_tokens // min(lengths[batch[-1]], WINDOW_SIZE)
            outputs = self.pipeline([texts[i] for i in batch], batch_size=window_count)
            for index, ents in zip(batch, outputs):
                spans[index] = [(ent["start"], ent["end"], ent["entity_group"]) for ent in ents]
        return spans

    def tag_text(self, text: str) -> list[Span]:
        return [(ent["start"], ent["end"], ent["entity_group"]) for ent in self.pipeline(text)]
