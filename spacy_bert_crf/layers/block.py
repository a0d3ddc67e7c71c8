"""One transformer block, in floats."""

from torch import Tensor, nn

from spacy_bert_crf.layers.attention import compute_attention
from spacy_bert_crf.layers.dense import Dense, Projection
from spacy_bert_crf.layers.dropout import Dropout
from spacy_bert_crf.layers.packing import Groups


class Block(nn.Module):
    """A post-norm block. The residual stream is float32, whatever the projections use."""

    def __init__(
        self, *, width: int, intermediate_width: int, num_heads: int, eps: float, precision: str
    ) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv: Projection = Dense(width, 3 * width, precision=precision)
        self.out: Projection = Dense(width, width, precision=precision)
        self.up: Projection = Dense(width, intermediate_width, gelu=True, precision=precision)
        self.down: Projection = Dense(intermediate_width, width, precision=precision)
        self.attention_norm = nn.LayerNorm(width, eps=eps)
        self.output_norm = nn.LayerNorm(width, eps=eps)
        self.dropout = Dropout()

    def forward(self, hidden_states: Tensor, groups: Groups) -> Tensor:
        """Transform `hidden_states` (rows, width), whose windows `groups` describes."""
        context = compute_attention(self.qkv(hidden_states), groups, self.num_heads, self.dropout)
        update = self.dropout(self.out(context)).float()
        hidden_states = self.attention_norm(update.add_(hidden_states))
        return self.output_norm(self.feed_forward(hidden_states).add_(hidden_states))

    def feed_forward(self, hidden_states: Tensor) -> Tensor:
        """Return (rows, width) in float32."""
        return self.dropout(self.down(self.up(hidden_states))).float()
