"""Dropout that draws a byte of randomness per value. Torch's own costs a fifth of a CPU step."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """The rate is rounded to a multiple of 1/256."""

    def forward(self, x: Tensor) -> Tensor:
        threshold = min(round(self.p * 256), 255)
        if not self.training or not threshold:
            return x
        bits = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device)
        samples = bits.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape)
        return x * samples.ge_(threshold).to(x.dtype).mul_(256 / (256 - threshold))
