"""A BERT encoder over packed windows."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from spacy_bert_crf.layers.block import Block
from spacy_bert_crf.layers.dropout import Dropout
from spacy_bert_crf.layers.exits import MARGIN, TRAINING_MARGIN, ActiveRows, EarlyExits
from spacy_bert_crf.layers.packing import Groups, compute_positions, expand_groups


class Bert(nn.Module):
    """The pretrained weights start uninitialized.

    Args:
        vocab_size: The number of wordpieces. The ids after them select whitespace embeddings.
        max_positions: The maximum window length, special tokens included.
        embedding_width: The width of the embedding tables.
        width: The width of the hidden states.
        intermediate_width: The number of feed-forward neurons in a block.
        num_heads: The number of attention heads in a block.
        num_layers: The number of blocks.
        eps: The layer norms' epsilon.
        precision: See `kernels.select_dtype`.
        has_embedding_projection: Whether a linear layer maps the embeddings to `width`.
        num_whitespace_embeddings: The number of learned wordpieces for whitespace.
        exit_layers: The numbers of blocks after which rows can exit.
    """

    def __init__(
        self,
        *,
        vocab_size: int,
        max_positions: int,
        embedding_width: int,
        width: int,
        intermediate_width: int,
        num_heads: int,
        num_layers: int,
        eps: float,
        precision: str,
        has_embedding_projection: bool,
        num_whitespace_embeddings: int = 0,
        exit_layers: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.vocab_size = vocab_size
        self.word_embeddings: nn.Module = _allocate_embedding(vocab_size, embedding_width)
        self.position_embeddings = nn.Parameter(torch.empty(max_positions, embedding_width))
        self.whitespace_embeddings = (
            _allocate_embedding(num_whitespace_embeddings, embedding_width)
            if num_whitespace_embeddings
            else None
        )
        self.embedding_norm = nn.LayerNorm(embedding_width, eps=eps)
        self.dropout = Dropout()
        self.embedding_projection = (
            nn.Linear(embedding_width, width) if has_embedding_projection else nn.Identity()
        )
        self.blocks = nn.ModuleList(
            Block(
                width=width,
                intermediate_width=intermediate_width,
                num_heads=num_heads,
                eps=eps,
                precision=precision,
            )
            for _ in range(num_layers)
        )
        self.exits = EarlyExits(layers=exit_layers, width=width) if exit_layers else None

    def freeze(self, fraction: float) -> None:
        """Freeze the lowest `fraction` of the blocks, and with any of them the embeddings."""
        count = int(fraction * len(self.blocks))
        self.requires_grad_(not count and fraction < 1)
        self.blocks[count:].requires_grad_(True)
        for module in filter(None, (self.whitespace_embeddings, self.exits)):
            module.requires_grad_(fraction < 1)

    def forward(self, ids: Tensor, groups: Groups) -> Tensor:
        """Return (rows, width) for `ids` (rows,), at full depth."""
        hidden_states = self.embed_ids(ids, groups)
        for block in self.blocks:
            hidden_states = block(hidden_states, groups)
        return hidden_states

    def forward_with_exits(
        self, ids: Tensor, groups: Groups, special_counts: tuple[int, int]
    ) -> tuple[Tensor, Tensor]:
        """Like `forward`, but each block runs only on the rows that have not exited.

        Args:
            ids: (rows,).
            groups: The lengths of the windows.
            special_counts: The numbers of special tokens before and after each window.

        Returns:
            The states (rows, width), and the exit heads' logits (rows, exits), NaN after a row
            has exited.
        """
        assert self.exits is not None
        exits, lengths = self.exits, expand_groups(groups)
        active = ActiveRows(lengths, special_counts, TRAINING_MARGIN if self.training else MARGIN)
        thresholds = exits.draw_thresholds(len(lengths))
        hidden_states = self.embed_ids(ids, groups)
        all_logits = hidden_states.new_full((len(ids), len(exits.layers)), torch.nan)
        rows = torch.arange(len(ids), device=ids.device)
        for depth, block in enumerate(self.blocks, start=1):
            hidden_states = block(hidden_states, groups)
            if depth in exits.layers:
                index = exits.layers.index(depth)
                logits = exits.heads[index](hidden_states)
                all_logits[rows, index] = logits[: len(rows)]
                hidden_states, groups = active.drop_exited(hidden_states, logits, thresholds[index])
                rows = torch.from_numpy(active.indices).to(ids.device)
                if not len(rows):
                    break
        final_states = hidden_states[: len(rows)]
        if self.training and len(rows):
            exits.update_outside_state(final_states, all_logits.detach()[rows, -1])
        output = exits.outside_state.repeat(len(ids), 1).index_copy_(0, rows, final_states)
        return output, all_logits

    def embed_ids(self, ids: Tensor, groups: Groups) -> Tensor:
        """Return the input of the first block (rows, width) for `ids` (rows,)."""
        vectors = self.word_embeddings(ids.clamp(max=self.vocab_size - 1))
        if self.whitespace_embeddings is not None:
            rows = (ids >= self.vocab_size).nonzero()[:, 0]
            if len(rows):
                whitespace = self.whitespace_embeddings(ids[rows] - self.vocab_size)
                vectors = vectors.index_copy(0, rows, whitespace)
        positions = torch.from_numpy(compute_positions(expand_groups(groups))).to(ids.device)
        vectors = vectors + self.position_embeddings.index_select(0, positions)
        return self.embedding_projection(self.dropout(self.embedding_norm(vectors)))


def _allocate_embedding(count: int, width: int) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.empty(count, width), freeze=False)
