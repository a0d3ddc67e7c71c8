"""CTranslate2's int8 encoder, with the linear head in NumPy."""

import os
import sys
from pathlib import Path

import numpy

from benchmarks.peers.windowed import WindowedTagger
from benchmarks.worker import get_thread_limit

# CTranslate2 picks its matrix library from the environment, once in a process.
BACKENDS = {
    "onednn": {"CT2_USE_MKL": "0"},
    "mkl": {"CT2_USE_MKL": "1"},
    "mkl-packed": {"CT2_USE_MKL": "1", "CT2_USE_EXPERIMENTAL_PACKED_GEMM": "1"},
}


def export_model(transformer: str, directory: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    from benchmarks.peers.classifier import build_classifier

    head = build_classifier(transformer, directory).classifier.requires_grad_(False)
    numpy.savez(directory / "head.npz", weight=head.weight.numpy().T, bias=head.bias.numpy())
    TransformersConverter(transformer).convert(str(directory / "encoder"), quantization="int8")


class Tagger(WindowedTagger):
    def __init__(self, directory: Path, variant: str) -> None:
        super().__init__(directory)
        os.environ.update(BACKENDS[variant])
        # Its converters import these if they can. A deployment would not have them.
        sys.modules.update(torch=None, transformers=None)  # type: ignore[call-overload]
        import ctranslate2

        self.encoder = ctranslate2.Encoder(
            str(directory / "encoder"), compute_type="int8", intra_threads=get_thread_limit()
        )
        head = numpy.load(directory / "head.npz")
        self.weight, self.bias = head["weight"], head["bias"]

    def compute_logits(self, rows: list[list[int]]) -> numpy.ndarray:
        hidden = numpy.asarray(self.encoder.forward_batch(rows).last_hidden_state)
        # One product per row is too small to start BLAS threads, which would slow the encoder.
        return hidden @ self.weight + self.bias
