"""Entities bracketed in their text, for reading in a terminal."""

import os
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import BinaryIO

from spacy_bert_crf.io.rows import ScoredEntity, TaggedRow
from spacy_bert_crf.util.messages import escape_control_characters

# ANSI color codes.
_NO_COLOR, _RED = 0, 31
_LABEL_COLORS = (32, 33, 34, 35, 36, 92, 93, 94, 95, 96)


def write_view(rows: Iterable[TaggedRow], file: BinaryIO) -> None:
    """Write each text on one line, as in `[[北京 LOC 0.95]大学 ORG 0.99]`."""
    is_terminal = file.isatty()
    use_color = is_terminal and not os.environ.get("NO_COLOR")
    for row, result in rows:
        segments = list(_bracket_entities(row.text, result.ents))
        if result.error:
            segments.append((_RED, f"[error: {result.error}]"))
        for color, group in groupby(segments, key=lambda segment: segment[0]):
            text = escape_control_characters("".join(text for _, text in group))
            file.write((f"\x1b[1;{color}m{text}\x1b[0m" if use_color and color else text).encode())
        file.write(b"\n")
        if is_terminal:
            file.flush()


def _bracket_entities(text: str, entities: list[ScoredEntity]) -> Iterator[tuple[int, str]]:
    """Yield segments of the line, each with the color of the innermost entity around it."""
    start_events = [(entity[0], True, index) for index, entity in enumerate(entities)]
    end_events = [(entity[1], False, -index) for index, entity in enumerate(entities)]
    position, colors = 0, {-1: _NO_COLOR}
    for offset, is_start, signed_index in sorted(start_events + end_events):
        yield next(reversed(colors.values())), text[position:offset]
        position, index = offset, abs(signed_index)
        _, _, label, confidence = entities[index]
        if is_start:
            colors[index] = _LABEL_COLORS[zlib.crc32(label.encode()) % len(_LABEL_COLORS)]
            yield colors[index], "["
        else:
            score = "" if confidence is None else f" {confidence:.2f}"
            yield colors.pop(index), f" {label}{score}]"
    yield _NO_COLOR, text[position:]
