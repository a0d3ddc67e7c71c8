"""Fused AdamW with a learning rate for each parameter group, as a Thinc optimizer."""

import sys
from typing import Any

import numpy as np
import torch
from thinc.api import Optimizer, torch2xp, xp2torch
from torch.optim.adamw import adamw

from spacy_bert_crf.util.errors import UserError

# Used when the total number of steps is unknown.
DEFAULT_WARMUP_STEPS = 20


class AdamW(Optimizer):
    """AdamW with linear warmup and linear decay to zero. `build_optimizer` has the arguments."""

    def __init__(
        self,
        *,
        learning_rates: dict[str, float],
        total_steps: int,
        warmup_steps: int,
        weight_decay: float,
        grad_clip: float,
    ) -> None:
        super().__init__(0.0, L2=weight_decay, grad_clip=grad_clip, use_averages=False)
        self.learning_rates = learning_rates
        self.total_steps, self.warmup_steps = total_steps, warmup_steps
        self.step = -1
        self.step_schedules()

    def step_schedules(self) -> None:
        """Advance the learning rate schedule by one step."""
        self.step += 1
        end = self.total_steps + 1
        decay = (end - self.step) / max(1, end - self.warmup_steps)
        self.schedule_factor = max(0.0, min(1.0, (self.step + 1) / self.warmup_steps, decay))
        self.learn_rate = self.learning_rates["transformer"] * self.schedule_factor

    def __call__(
        self, key: tuple[int, str], weights: Any, gradient: Any, *, lr_scale: float = 1.0
    ) -> tuple[Any, Any]:
        """Update `weights` in place. `key` is the owner's id and the parameter's name."""
        group, is_from_shim = _classify_parameter(key[1])
        parameter, gradient_tensor = _view_as_tensor(weights), _view_as_tensor(gradient)
        if not is_from_shim and self.grad_clip:
            gradient_tensor.mul_((self.grad_clip / gradient_tensor.norm()).clamp(max=1))
        # The state is in Thinc's own tables, so that checkpoints work with any optimizer.
        if key not in self.mom1 or self.mom1[key].shape != weights.shape:
            zeros: Any = torch2xp(torch.zeros_like(parameter))
            self.mom1[key], self.mom2[key] = zeros, zeros.copy()
            self.nr_update[key] = 0
        update_count = parameter.new_tensor(self.nr_update[key])
        self.nr_update[key] += 1
        # A custom loop may never call `step_schedules`. Warmup still applies.
        warmup_factor = min(1.0, self.nr_update[key] / self.warmup_steps)
        factor = self.schedule_factor if self.step else warmup_factor
        adamw(
            [parameter],
            [gradient_tensor],
            [_view_as_tensor(self.mom1[key])],
            [_view_as_tensor(self.mom2[key])],
            [],
            [update_count],
            fused=True,
            amsgrad=False,
            beta1=self.b1,
            beta2=self.b2,
            lr=self.learning_rates[group] * factor * lr_scale,
            weight_decay=self.L2 if parameter.ndim > 1 and group != "crf" else 0.0,
            eps=self.eps,
            maximize=False,
        )
        if not is_from_shim:
            gradient_tensor.zero_()
        return weights, gradient


def _view_as_tensor(array: Any) -> torch.Tensor:
    """Share the memory of `array`. With Apple's MPS selected, `xp2torch` alone would copy it."""
    return xp2torch(array, device=torch.device("cpu") if isinstance(array, np.ndarray) else None)


def _classify_parameter(name: str) -> tuple[str, bool]:
    """Return the group, and whether `TorchShim` owns it and so clips and zeroes its gradient.

    Other dotted names come from a stock transformer, and undotted ones from Thinc's layers.
    """
    prefix, dot, _ = name.partition(".")
    if name.startswith(("head.linear.", "head.nested.")):
        return "output", True
    if dot and prefix in ("head", "crf", "bert"):
        return ("transformer" if prefix == "bert" else prefix), True
    return ("transformer" if dot else "head"), False


def build_optimizer(
    steps: int | str,
    transformer_rate: float = 5e-5,
    head_rate: float = 2e-3,
    crf_rate: float = 2e-2,
    warmup: float = 0.1,
    weight_decay: float = 0.01,
    grad_clip: float = 1.0,
    output_rate: float | None = None,
) -> AdamW:
    """Return the optimizer registered as `spacy-bert-crf.AdamW.v1`.

    Args:
        steps: The length of the schedule, normally `${training.max_steps}`. `nlp.resume_training`
            passes that reference uninterpolated, and the rates then warm up and stay constant.
        transformer_rate: The peak learning rate of the transformer.
        head_rate: The peak learning rate of the encoder.
        crf_rate: The peak learning rate of the transition scores.
        warmup: The fraction of `steps` over which the rates rise.
        weight_decay: Decoupled weight decay, applied to matrices other than the CRF's.
        grad_clip: The maximum gradient norm, or 0 for no clipping.
        output_rate: The peak learning rate of the tag scores' layers. By default `head_rate`.
    """
    if isinstance(steps, str) and steps.startswith("${"):
        steps, warmup = sys.maxsize, DEFAULT_WARMUP_STEPS / sys.maxsize
    if isinstance(steps, str) or steps < 1:
        raise UserError(f"the optimizer's steps must be 1 or more, got {steps!r}: set max_steps")
    return AdamW(
        learning_rates={
            "transformer": transformer_rate,
            "head": head_rate,
            "output": head_rate if output_rate is None else output_rate,
            "crf": crf_rate,
        },
        total_steps=steps,
        warmup_steps=max(1, round(steps * warmup)),
        weight_decay=weight_decay,
        grad_clip=grad_clip,
    )
