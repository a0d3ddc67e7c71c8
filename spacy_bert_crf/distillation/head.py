"""The student's layers between its transformer and its decoder, pruned from the teacher's."""

from math import ceil
from typing import Any

import torch
from thinc.api import Model

from spacy_bert_crf.distillation.states import Target
from spacy_bert_crf.layers.lstm import BiLSTM
from spacy_bert_crf.models.shim import TorchShim

# The number of floats in the widest vector register.
SIMD_WIDTH = 16


@torch.no_grad()
def shrink_head(head: Model, target: Target) -> None:
    """Resize `head` to read the student's last hidden state, which `target` describes."""
    shims: list[Any] = [shim for node in head.walk() for shim in node.shims]
    assert target.axes is not None and target.mean is not None
    if isinstance(shims[0].module, BiLSTM):
        _prune_bilstm(shims[0], shims[-1], target.mean, target.axes)
    elif len(shims) == 1:
        _project_output_layer(shims[0], target.mean, target.axes)
    else:
        shims[0].reshape(inputs=target.axes.shape[1])


def _project_output_layer(output: TorchShim, mean: torch.Tensor, axes: torch.Tensor) -> None:
    """Keep the tag scores of a head without an encoder, such as an imported one."""
    state = {name: tensor.cpu() for name, tensor in output.module.state_dict().items()}
    for layer in [name.removesuffix(".weight") for name in state if name.endswith(".weight")]:
        weight, bias = state[f"{layer}.weight"], state[f"{layer}.bias"]
        state |= {f"{layer}.weight": weight @ axes, f"{layer}.bias": bias + weight @ mean}
    output.build({**output.spec, "inputs": axes.shape[1]}, state)


def _prune_bilstm(
    lstm: TorchShim, output: TorchShim, mean: torch.Tensor, axes: torch.Tensor
) -> None:
    """Prune in proportion to the input, keeping the units whose output weights vary most."""
    lstm_state, output_state = (
        {name: tensor.cpu() for name, tensor in shim.module.state_dict().items()}
        for shim in (lstm, output)
    )
    output_weights = {key: value for key, value in output_state.items() if key.endswith("weight")}
    old_width, input_width = lstm.spec["width"], axes.shape[1]
    width = min(old_width, ceil(old_width * input_width / len(axes) / SIMD_WIDTH) * SIMD_WIDTH)
    variances = torch.cat(list(output_weights.values())).var(dim=0)
    units = variances.view(2, old_width).topk(width).indices
    direction = torch.arange(2)[:, None]
    # (2, 4 * width): in each direction, the four gates of those units.
    gates = torch.cat([units + gate * old_width for gate in range(4)], dim=1)
    rows = (gates + direction * 4 * old_width).flatten()
    weight, recurrent = lstm_state["gates.weight"][rows], lstm_state["recurrent"]
    lstm.build(
        {**lstm.spec, "inputs": input_width, "width": width},
        {
            "gates.weight": weight @ axes,
            "gates.bias": lstm_state["gates.bias"][rows] + weight @ mean,
            "recurrent": recurrent[direction[..., None], units[..., None], gates[:, None]],
        },
    )
    # Rescale the remaining units to compensate for the pruned ones.
    columns = (units + direction * old_width).flatten()
    pruned = {key: value[:, columns] * old_width / width for key, value in output_weights.items()}
    output.build({**output.spec, "inputs": 2 * width}, output_state | pruned)
