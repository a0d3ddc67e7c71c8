"""Self-attention over packed windows, in torch."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from spacy_bert_crf.layers.packing import Groups, expand_groups


def compute_attention(qkv: Tensor, groups: Groups, num_heads: int, dropout: nn.Dropout) -> Tensor:
    """Return (rows, width): the context vectors of `qkv` (rows, 3 * width) in each window."""
    if qkv.is_cuda:
        return _attend_padded(qkv, groups, num_heads, dropout.p if dropout.training else 0.0)
    parts = qkv.split([count * length for count, length in groups])
    return torch.cat(
        [_attend_group(part, *group, num_heads, dropout) for part, group in zip(parts, groups)]
    )


def _attend_group(
    qkv: Tensor, count: int, length: int, num_heads: int, dropout: nn.Dropout
) -> Tensor:
    """Attend in `count` windows of one `length`, which need no mask."""
    if length == 1 and not dropout.training:
        return qkv.chunk(3, dim=1)[2]
    heads = qkv.view(count, length, 3, num_heads, -1).permute(2, 0, 3, 1, 4)
    if not dropout.training and qkv.dtype == torch.float32:
        # The fused kernel reads the heads in place. On a CPU it has no dropout.
        return scaled_dot_product_attention(*heads).transpose(1, 2).reshape(len(qkv), -1)
    query, key, value = heads.reshape(3, count * num_heads, length, -1)
    scale = query.shape[-1] ** -0.5
    scores = torch.baddbmm(query.new_empty(()), query, key.mT, beta=0, alpha=scale)
    context = torch.bmm(dropout(scores.softmax(dim=-1)), value)
    return context.view(count, num_heads, length, -1).transpose(1, 2).reshape(len(qkv), -1)


def _attend_padded(qkv: Tensor, groups: Groups, num_heads: int, dropout_rate: float) -> Tensor:
    """Attend in all windows at once: on a GPU, kernel launches cost more than padding."""
    lengths = torch.from_numpy(expand_groups(groups))
    mask = torch.arange(int(lengths.max())) < lengths[:, None]
    rows = mask.flatten().nonzero()[:, 0].to(qkv.device, non_blocking=True)
    padded = qkv.new_zeros(mask.numel(), qkv.shape[1]).index_copy(0, rows, qkv)
    query, key, value = padded.view(*mask.shape, 3, num_heads, -1).permute(2, 0, 3, 1, 4)
    context = scaled_dot_product_attention(
        query,
        key,
        value,
        attn_mask=mask.to(qkv.device, non_blocking=True)[:, None, None],
        dropout_p=dropout_rate,
    )
    return context.transpose(1, 2).reshape(len(padded), -1).index_select(0, rows)
