"""ONNX Runtime with dynamic int8, with and without its transformer graph optimizer."""

from pathlib import Path

import numpy
import onnxruntime

from benchmarks.peers.windowed import WindowedTagger
from benchmarks.worker import get_thread_limit


def export_model(transformer: str, directory: Path) -> None:
    from benchmarks.peers.ort_export import write_graphs

    write_graphs(transformer, directory)


class Tagger(WindowedTagger):
    def __init__(self, directory: Path, variant: str) -> None:
        super().__init__(directory)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = get_thread_limit()
        self.session = onnxruntime.InferenceSession(
            directory / f"{variant}.onnx", options, providers=["CPUExecutionProvider"]
        )

    def compute_logits(self, rows: list[list[int]]) -> numpy.ndarray:
        ids = numpy.zeros((len(rows), len(rows[-1])), dtype=numpy.int64)
        mask = numpy.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row)] = row
            mask[index, : len(row)] = 1
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
        return self.session.run(None, feed)[0]
