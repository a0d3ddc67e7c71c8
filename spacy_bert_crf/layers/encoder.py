"""The whole encoder: wordpiece ids in, one vector for each wordpiece out."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from spacy_bert_crf.layers.bert import Bert
from spacy_bert_crf.layers.huggingface import HuggingFaceEncoder
from spacy_bert_crf.layers.int8_block import allocate_int8_layers
from spacy_bert_crf.layers.packing import PackedBatch, count_padding_rows, pack_windows
from spacy_bert_crf.layers.threads import map_in_threads
from spacy_bert_crf.tokenization.windows import Window, split_by_sentence
from spacy_bert_crf.tokenization.wordpieces import Preprocessing, WordpieceEncoder, Wordpieces

# Rows in one forward pass: enough for full-speed products, few enough for the CPU's cache.
MAX_ROWS = {"cpu": 1024, "cuda": 16384}
# With fewer rows for each thread, one pass on all threads is faster than a pass on each.
MIN_ROWS_PER_THREAD = 96
MAX_WINDOW = 254


class Encoder(nn.Module):
    """A wordpiece encoder and a network. The arguments before `window` are saved.

    Args:
        tokenizer: The JSON of a `tokenizers.Tokenizer`.
        unk_token_id: The id of the unknown wordpiece.
        prefix_ids: The special tokens before each window.
        suffix_ids: The special tokens after each window.
        max_positions: The maximum window length, special tokens included.
        width: The width of the output.
        encoder_id: Distinguishes this encoder and its descendants from every other.
        bert_config: The arguments of `Bert`.
        huggingface_config: The config of any other network.
        int8_layers: The names of the quantized layers of a `Bert`.
        preprocessing: See `Preprocessing`.
        window, precision, frozen, early_exit: See `build_transformer`.
    """

    def __init__(
        self,
        *,
        tokenizer: str,
        unk_token_id: int,
        prefix_ids: list[int],
        suffix_ids: list[int],
        max_positions: int,
        width: int,
        encoder_id: str,
        bert_config: dict[str, Any] | None = None,
        huggingface_config: dict[str, Any] | None = None,
        int8_layers: Sequence[str] = (),
        preprocessing: Preprocessing = "punctuation",
        window: int,
        precision: str,
        frozen: float,
        early_exit: bool = True,
    ) -> None:
        super().__init__()
        self.width, self.encoder_id, self.is_quantized = width, encoder_id, bool(int8_layers)
        self.reads_characters, self.early_exit = preprocessing == "layout", early_exit
        self._special_ids = prefix_ids, suffix_ids
        self._max_window = min(
            max(window, MAX_WINDOW), max_positions - len(prefix_ids + suffix_ids)
        )
        self._target_window = min(window, self._max_window)
        whitespace_id = None
        self.network: Bert | HuggingFaceEncoder
        if bert_config is None:
            self.network = HuggingFaceEncoder(config=huggingface_config or {}, precision=precision)
        else:
            self.network = Bert(**bert_config, precision=precision)
            if int8_layers:
                allocate_int8_layers(self.network, int8_layers)
            if self.network.whitespace_embeddings is not None:
                whitespace_id = self.network.vocab_size
        self.network.freeze(frozen)
        self.wordpiece_encoder = WordpieceEncoder(
            tokenizer, unk_token_id, preprocessing, whitespace_id
        )

    def split_windows(self, wordpieces: Wordpieces) -> list[Window]:
        """Return the windows that cover `wordpieces`."""
        length, ends = len(wordpieces.ids), wordpieces.sentence_ends.tolist()
        return list(
            split_by_sentence(length, ends, target=self._target_window, size=self._max_window)
        )

    def pack_batches(
        self, ids: NDArray[np.int64], windows: Sequence[Window], max_rows: int
    ) -> Iterator[PackedBatch]:
        """Apply `pack_windows` with this encoder's special tokens."""
        is_bert = isinstance(self.network, Bert)

        def count_padding(row_count: int) -> int:
            return count_padding_rows(row_count, training=self.training) if is_bert else 0

        return pack_windows(
            ids, windows, self._special_ids, max_rows=max_rows, count_padding=count_padding
        )

    def forward(self, ids: Tensor, windows: Sequence[Window]) -> tuple[Tensor, ...]:
        """Encode the `windows` of `ids` (wordpieces,).

        Returns:
            The vectors (kept wordpieces, width), in the order of `windows`. In training with
            exit heads, also their logits (kept wordpieces, exits).
        """
        special_counts = len(self._special_ids[0]), len(self._special_ids[1])
        row_count = sum(window.end - window.start + sum(special_counts) for window in windows)
        exits = getattr(self.network, "exits", None) if self.early_exit else None
        uses_exits = exits is not None and (self.training or bool(exits.thresholds.any()))
        kept_count = sum(window.keep_end - window.keep_start for window in windows)
        widths = [self.width, len(exits.layers)] if exits and self.training else [self.width]
        outputs = tuple(torch.empty(kept_count, width, device=ids.device) for width in widths)

        def encode_batch(batch: PackedBatch) -> None:
            batch_ids = torch.from_numpy(batch.ids).to(ids.device)
            if uses_exits and isinstance(self.network, Bert):
                results = [
                    *self.network.forward_with_exits(batch_ids, batch.groups, special_counts)
                ]
            else:
                results = [self.network(batch_ids, batch.groups)]
            rows = np.flatnonzero(batch.output_indices >= 0)
            source, target = torch.from_numpy(np.stack([rows, batch.output_indices[rows]])).to(
                ids.device
            )
            for output, result in zip(outputs, results):
                output.index_copy_(0, target, result.index_select(0, source))

        max_rows = row_count if self.training else MAX_ROWS.get(ids.device.type, MAX_ROWS["cpu"])
        thread_count = torch.get_num_threads() if self.is_quantized and ids.is_cpu else 1
        if thread_count > 1 and row_count >= thread_count * MIN_ROWS_PER_THREAD:
            # Equal batches, as many for each thread.
            batch_count = -(-row_count // (thread_count * max_rows)) * thread_count
            max_rows = row_count // batch_count + row_count // len(windows)
        batches = list(self.pack_batches(ids.cpu().numpy(), windows, max_rows))
        map_in_threads(encode_batch, batches[::-1], thread_count)
        return outputs
