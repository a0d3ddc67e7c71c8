"""The token classifier that the peers other than spaCy are exported from."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from benchmarks.peers import LABELS


def build_classifier(transformer: str, directory: Path, **options: Any) -> Any:
    """Add an untrained linear head, and save the tokenizer and config to `directory`."""
    torch.manual_seed(0)
    tags = ["O", *(f"{prefix}-{label}" for label in LABELS for prefix in "BI")]
    model = AutoModelForTokenClassification.from_pretrained(
        transformer, id2label=dict(enumerate(tags)), dtype=torch.float32, **options
    )
    # A random head would find an entity at nearly every token, and each costs time.
    model.classifier.bias.data[0] = 100.0
    AutoTokenizer.from_pretrained(transformer).save_pretrained(directory)
    model.config.save_pretrained(directory)
    return model.eval()
