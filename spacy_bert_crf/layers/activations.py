"""Capturing the inputs and outputs of submodules."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def capture_activations(
    module: nn.Module,
    names: Iterable[str],
    callback: Callable[[str, Tensor, Tensor], None],
    run_forward: Callable[[], object],
) -> None:
    """Call `run_forward`, passing `callback` the name, first input and output of `names`."""

    def run_callback(
        name: str, submodule: nn.Module, inputs: tuple[Any, ...], output: Tensor
    ) -> None:
        # Tensors created in inference mode could not be modified afterwards.
        with torch.inference_mode(False), torch.no_grad():
            callback(name, inputs[0], output)

    with ExitStack() as hooks:
        for name in names:
            submodule = module.get_submodule(name)
            hooks.enter_context(submodule.register_forward_hook(partial(run_callback, name)))
        run_forward()
