"""The loss between the hidden states of the student's and the teacher's blocks."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from spacy_bert_crf.layers.bert import Bert
from spacy_bert_crf.layers.packing import Groups, expand_groups

# The weight of the squared error, relative to the target's variance, added to the losses on tags.
LOSS_WEIGHT = 4.0


@dataclass(frozen=True)
class Target:
    """The output of one of the teacher's blocks, in the student's coordinates.

    Attributes:
        block_index: The index of the teacher's block.
        variance: The mean variance of the projected states, which normalizes the loss.
        mean: (teacher width,), or None if the student has the teacher's width.
        axes: (teacher width, student width), or None likewise.
    """

    block_index: int
    variance: float
    mean: Tensor | None = None
    axes: Tensor | None = None

    @classmethod
    def from_states(cls, block_index: int, states: Tensor) -> Self:
        """Use `states` (rows, width) as they are, for a student of the teacher's width."""
        return cls(block_index, float(states.var(dim=0).mean()))

    @classmethod
    def from_projection(cls, block_index: int, states: Tensor, *, initial: Tensor) -> Self:
        """Use the principal axes of `states`, rotated to best match the student's `initial`."""
        mean = states.mean(dim=0)
        axes = compute_principal_axes(states - mean, initial.shape[1])
        projected = (states - mean) @ axes
        left, _, right = torch.linalg.svd(projected.T @ initial)
        return cls(block_index, float(projected.square().mean()), mean, axes @ left @ right)

    def __call__(self, states: Tensor) -> Tensor:
        """Project the teacher's `states` (rows, teacher width) to (rows, student width)."""
        if self.mean is None or self.axes is None:
            return states
        return (states - self.mean.to(states)) @ self.axes.to(states)


def compute_principal_axes(centered: Tensor, count: int) -> Tensor:
    """Return (width, count), orthonormal. Their signs are fixed, so runs resume on any CPU."""
    axes = torch.linalg.eigh(centered.T @ centered).eigenvectors[:, -count:].flip(1)
    return axes * axes.gather(0, axes.abs().argmax(dim=0, keepdim=True)).sign()


@contextmanager
def add_hidden_state_loss(
    student: Bert, teacher: Bert, targets: Sequence[Target]
) -> Iterator[None]:
    """Add the loss on hidden states to each backward pass of `student`.

    `teacher` must read the same text between the student's forward and backward passes. The two
    order their rows differently, but a window's states depend only on its own wordpieces.
    """
    soft_targets: dict[bytes, list[Tensor]] = {}
    # The windows of the current forward pass. An int8 teacher runs a pass in each thread.
    current_pass = threading.local()

    def record_windows(bert: nn.Module, inputs: tuple[Tensor, Groups]) -> None:
        ids, groups = inputs
        sizes = expand_groups(groups).tolist()
        current_pass.windows = [part.numpy().tobytes() for part in ids.cpu().split(sizes)], sizes
        if bert is student:
            soft_targets.clear()

    def record_teacher_states(index: int, block: nn.Module, inputs: Any, states: Tensor) -> None:
        keys, sizes = current_pass.windows
        for key, rows in zip(keys, targets[index](states).split(sizes)):
            soft_targets.setdefault(key, [rows] * len(targets))[index] = rows

    def hook_student_states(index: int, block: nn.Module, inputs: Any, states: Tensor) -> None:
        if states.requires_grad:
            keys, sizes = current_pass.windows
            states.register_hook(partial(add_gradient, index, states.detach(), keys, sizes))

    def add_gradient(
        index: int, states: Tensor, keys: list[bytes], sizes: list[int], gradient: Tensor
    ) -> Tensor:
        # Padding rows are windows of length 1, with no target.
        expected = [
            soft_targets[key][index] if len(rows) > 1 else rows
            for key, rows in zip(keys, states.split(sizes))
        ]
        scale = 2 * LOSS_WEIGHT / (len(targets) * targets[index].variance * states.numel())
        return gradient + scale * (states - torch.cat(expected))

    with ExitStack() as hooks:
        for bert in (student, teacher):
            hooks.enter_context(bert.register_forward_pre_hook(record_windows))
        for index, target in enumerate(targets):
            teacher_block = teacher.blocks[target.block_index]
            hooks.enter_context(
                teacher_block.register_forward_hook(partial(record_teacher_states, index))
            )
            hooks.enter_context(
                student.blocks[index].register_forward_hook(partial(hook_student_states, index))
            )
        yield
