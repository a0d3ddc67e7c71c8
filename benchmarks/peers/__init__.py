"""The systems that we compare against.

Each module has `export_model(transformer, directory)` and `Tagger(directory, variant)`, and imports
at the top only what tagging needs, as that counts in its load time and memory.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

STOCK_CONFIG = Path(__file__).parents[1] / "stock.cfg"
LABELS = ("PER", "LOC", "ORG")
# Wordpieces per window of a long text, and the overlap between consecutive windows.
WINDOW_SIZE, OVERLAP = 128, 16


class Peer(NamedTuple):
    """`variants` are ways to load it. The benchmark tries each and keeps the fastest."""

    title: str
    library: str
    module: str
    variants: tuple[str, ...]


PEERS = {
    "stock": Peer(
        "spaCy `transformer` + `ner`", "spacy-transformers", "benchmarks.peers.stock", ("float32",)
    ),
    "transformers": Peer(
        "transformers pipeline",
        "transformers",
        "benchmarks.peers.pipeline",
        ("float32", "bfloat16"),
    ),
    "onnx": Peer(
        "ONNX Runtime int8", "onnxruntime", "benchmarks.peers.ort", ("plain", "fused", "multi-head")
    ),
    "ctranslate2": Peer(
        "CTranslate2 int8", "ctranslate2", "benchmarks.peers.ct2", ("onednn", "mkl", "mkl-packed")
    ),
}


def batch_by_length(lengths: list[int], batch_tokens: int) -> Iterator[list[int]]:
    """Yield indices in order of length, in batches of at most `batch_tokens` once padded."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > batch_tokens:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
