"""The encoder's output in the types of spacy-transformers, with one row for each wordpiece."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ORTH, SPACY
from spacy.tokens import Doc
from spacy_transformers import FullTransformerBatch, TransformerData
from spacy_transformers.data_classes import WordpieceBatch
from thinc.api import Model, Ragged, get_array_module
from transformers.utils import ModelOutput

from spacy_bert_crf.layers.packing import compute_positions
from spacy_bert_crf.models.shim import TorchShim
from spacy_bert_crf.tokenization.characters import count_characters, split_characters
from spacy_bert_crf.tokenization.windows import Window
from spacy_bert_crf.tokenization.wordpieces import Wordpieces
from spacy_bert_crf.util.languages import UNSPACED_LANGUAGES


def hash_tokens(doc: Doc) -> int:
    """Return a hash that changes when `doc` is retokenized."""
    return hash(doc.to_array(ORTH).tobytes())


class DocData(TransformerData):
    """One Doc's `trf_data`. Each field of the base class is computed on first access.

    Attributes:
        vectors: (wordpieces, width). If None, the Doc is encoded on demand, so that
            `pool_vectors` reads a long one in bounded memory.
        encoding: The wordpieces, aligned to the Doc's tokens.
        reads_characters: Whether the wordpieces are those of `split_characters(doc)`.
        exit_targets: (wordpieces,), NaN where unknown. See `set_exit_targets`.
    """

    def __init__(self, shim: TorchShim, doc: Doc) -> None:
        encoder = shim.module
        self.shim, self.token_hash, self.encoder_id = shim, hash_tokens(doc), encoder.encoder_id
        self.reads_characters = encoder.reads_characters and doc.lang_ in UNSPACED_LANGUAGES
        units = split_characters(doc) if self.reads_characters else doc
        keys, spaces = units.to_array([ORTH, SPACY]).T
        words = list(map(doc.vocab.strings.__getitem__, keys.tolist()))
        self.encoding: Wordpieces = encoder.wordpiece_encoder(words, spaces != 0, doc.lang_)
        self._character_encoding = self.encoding
        if units is not doc:
            self.encoding = _merge_characters(self.encoding, count_characters(doc))
        self.vectors: Any = None
        self.exit_targets: NDArray[np.float32] | None = None

    def by_character(self) -> DocData:
        """Return a view aligned to `split_characters(doc)`, if `reads_characters`, else self."""
        if self._character_encoding is self.encoding:
            return self
        view = object.__new__(DocData)
        vars(view).update(vars(self), encoding=self._character_encoding)
        vars(view).pop("align", None)
        return view

    def set_exit_targets(self, probabilities: NDArray[np.floating]) -> None:
        """Supervise the exit heads with (tokens,): each token's probability of being in an entity.

        Call it in training, before the gradient is sent. NaN marks a blank token.
        """
        if self.exit_targets is not None:
            alignment: Any = self.align
            values = np.repeat(probabilities, alignment.lengths)
            is_known = ~np.isnan(values)
            self.exit_targets[alignment.dataXd[is_known]] = values[is_known]

    @cached_property
    def model_output(self) -> ModelOutput:  # type: ignore[override]
        if self.vectors is None:
            self.vectors = self._encode_range(0, len(self.encoding.ids))
        return ModelOutput(last_hidden_state=self.vectors[None])

    @cached_property
    def align(self) -> Ragged:  # type: ignore[override]
        return _build_alignment(self.encoding.start_indices, self.encoding.counts)

    @cached_property
    def wordpieces(self) -> WordpieceBatch:  # type: ignore[override]
        ids = self.encoding.ids
        return WordpieceBatch(
            strings=[list(map(self.shim.module.wordpiece_encoder.get_string, ids.tolist()))],
            input_ids=ids[None].astype("i"),  # type: ignore[arg-type]
            attention_mask=np.ones((1, len(ids)), dtype="f"),  # type: ignore[arg-type]
            lengths=[len(ids)],
            token_type_ids=None,
        )

    @cached_property
    def windows(self) -> list[Window]:
        return self.shim.module.split_windows(self.encoding)

    def _read_tokens(self, start: int, end: int) -> tuple[Any, NDArray[np.intp], NDArray[np.intp]]:
        """Return the vectors of tokens `start:end`, each token's first row there, and its count."""
        start_indices, counts = (
            self.encoding.start_indices[start:end],
            self.encoding.counts[start:end],
        )
        start_row, end_row = int(start_indices[0]), int(start_indices[-1] + counts[-1])
        vectors = (
            self._encode_range(start_row, end_row)
            if self.vectors is None
            else self.vectors[start_row:end_row]
        )
        return vectors, start_indices - start_row, counts

    def _encode_range(self, start_row: int, end_row: int) -> Any:
        first = bisect_right(self.windows, start_row, key=lambda window: window.keep_end)
        stop = bisect_left(self.windows, end_row, key=lambda window: window.keep_start)
        windows = self.windows[first:stop]
        (vectors,), _ = self.shim.run(self.encoding.ids, windows, dropout=None)
        return vectors[start_row - windows[0].keep_start : end_row - windows[0].keep_start]

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled Doc carries its vectors, never the encoder.
        return TransformerData, (self.wordpieces, self.model_output, self.align)


@dataclass
class BatchData(FullTransformerBatch):
    """A batch that is already split by Doc."""

    @classmethod
    def from_doc_data(cls, docs: list[Any], data: list[TransformerData]) -> BatchData:
        empty = FullTransformerBatch.empty(0)
        spans = [[doc[:]] for doc in docs]
        return cls(spans, empty.wordpieces, empty.model_output, empty.align, data)

    def unsplit_by_doc(self, arrays: list[list[Any]]) -> Any:
        """Return the gradient (wordpieces, width) of the batch, from that of each non-empty Doc."""
        return get_array_module(arrays[0][0]).concatenate([tensors[0][0] for tensors in arrays])


def concatenate_windows(data: Sequence[DocData]) -> tuple[NDArray[np.int64], list[Window]]:
    """Return the wordpiece ids of all `data`, and their windows as ranges of those."""
    offsets = accumulate((len(item.encoding.ids) for item in data), initial=0)
    windows = [
        Window(start + offset, keep_start + offset, keep_end + offset, end + offset)
        for item, offset in zip(data, offsets)
        for start, keep_start, keep_end, end in item.windows
    ]
    return np.concatenate([item.encoding.ids for item in data]), windows


def pool_vectors(pooling: Model, ranges: Sequence[tuple[DocData, int, int]]) -> list[Any]:
    """Return (tokens, width) for each (data, start token, end token), like `trfs2arrays`."""
    vectors, start_indices, counts = zip(
        *(data._read_tokens(start, end) for data, start, end in ranges)
    )
    offsets = accumulate(map(len, vectors), initial=0)
    align = _build_alignment(
        np.concatenate(list(map(add, start_indices, offsets))), np.concatenate(counts)
    )
    rows = pooling.ops.xp.concatenate(vectors)[align.dataXd]
    tokens = pooling.predict(Ragged(rows, pooling.ops.asarray1i(align.lengths)))
    return [tokens[start:end] for start, end in pairwise(accumulate(map(len, counts), initial=0))]


def _merge_characters(encoding: Wordpieces, character_counts: NDArray[np.intp]) -> Wordpieces:
    last_indices = character_counts.cumsum() - 1
    start_indices = encoding.start_indices[last_indices + 1 - character_counts]
    ends = (encoding.start_indices + encoding.counts)[last_indices]
    return replace(encoding, start_indices=start_indices, counts=ends - start_indices)


def _build_alignment(start_indices: NDArray[np.intp], counts: NDArray[np.intp]) -> Ragged:
    rows = compute_positions(counts) + np.repeat(start_indices, counts)
    return Ragged(rows.astype("i"), counts.astype("i"))  # type: ignore[arg-type]
