"""transformers' pipeline on a fine-tuned checkpoint, with the first wordpiece's label per word."""

from typing import Any

import torch
import transformers

from benchmarks.peers import batch_by_length
from benchmarks.system import Span, System


class Tagger(System):
    def __init__(self, checkpoint: str, dtype: str) -> None:
        transformers.logging.disable_progress_bar()
        self.pipeline: Any = transformers.pipeline(
            "token-classification",
            model=checkpoint,
            dtype=getattr(torch, dtype),
            device="cpu",
            aggregation_strategy="first",
        )

    def tag_texts(self, texts: list[str], batch_tokens: int) -> list[list[Span]]:
        spans: list[list[Span]] = [[] for _ in texts]
        lengths = list(map(len, self.pipeline.tokenizer(texts).input_ids))
        for batch in batch_by_length(lengths, batch_tokens):
            outputs = self.pipeline([texts[i] for i in batch], batch_size=len(batch))
            for index, ents in zip(batch, outputs):
                spans[index] = [(ent["start"], ent["end"], ent["entity_group"]) for ent in ents]
        return spans

    def tag_text(self, text: str) -> list[Span]:
        return [(ent["start"], ent["end"], ent["entity_group"]) for ent in self.pipeline(text)]

    def tag_words(self, text: str) -> list[Span]:
        """Return the offsets and the best tag of each word."""
        encoding = self.pipeline.tokenizer(text)
        wordpieces = self.pipeline(text, aggregation_strategy="none", ignore_labels=[])
        tags = {wordpiece["index"]: wordpiece["entity"] for wordpiece in wordpieces}
        return [
            (*encoding.word_to_chars(index), tags[encoding.word_to_tokens(index).start])
            for index in sorted(set(encoding.word_ids()) - {None})
        ]
