"""Text to spans around a bare runtime, with minimal overhead."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy
from tokenizers import Encoding, Tokenizer

from benchmarks.peers import LABELS, OVERLAP, WINDOW_SIZE, batch_by_length
from benchmarks.system import Span, System


class WindowedTagger(System):
    """Fast tokenizer, windows sorted by length, argmax and BIO decoding."""

    def __init__(self, directory: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(WINDOW_SIZE, stride=OVERLAP)

    @abstractmethod
    def compute_logits(self, rows: list[list[int]]) -> numpy.ndarray:
        """Return (rows, wordpieces, tags) for rows of ids, of which the last is the longest."""

    def tag_texts(self, texts: list[str], batch_tokens: int) -> list[list[Span]]:
        windows_by_text = [
            [first, *first.overflowing] for first in self.tokenizer.encode_batch(texts)
        ]
        rows = [window.ids for windows in windows_by_text for window in windows]
        tags: dict[int, list[int]] = {}
        for batch in batch_by_length([len(row) for row in rows], batch_tokens):
            tags.update(
                zip(batch, self.compute_logits([rows[i] for i in batch]).argmax(-1).tolist())
            )
        ordered_tags = (tags[i] for i in range(len(rows)))
        return [_decode_spans(windows, ordered_tags) for windows in windows_by_text]


def _decode_spans(windows: list[Encoding], tags: Iterator[list[int]]) -> list[Span]:
    """Each window drops its special tokens and its half of an overlap. Odd tags are B-."""
    spans: list[Span] = []
    previous = 0
    for index, window in enumerate(windows):
        first = 1 + (OVERLAP // 2 if index else 0)
        last = len(window) - 1 - (OVERLAP // 2 if index < len(windows) - 1 else 0)
        for tag, (start, end) in zip(next(tags)[first:last], window.offsets[first:last]):
            if tag and tag % 2 == 0 and previous in (tag - 1, tag):
                spans[-1] = (spans[-1][0], end, spans[-1][2])
            elif tag:
                spans.append((start, end, LABELS[(tag - 1) // 2]))
            previous = tag
    return spans
