"""Initializing a student from the lowest blocks of a BERT, projected on their principal axes."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from spacy_bert_crf.distillation.states import Target, compute_principal_axes
from spacy_bert_crf.layers.activations import capture_activations
from spacy_bert_crf.layers.bert import Bert

_CAPTURED_LAYERS = ("out", "attention_norm", "down", "output_norm")
# A layer norm follows the embeddings, so this sets only their effective learning rate.
EMBEDDING_STD = 0.2


class ActivationSample:
    """The inputs and outputs of submodules of `bert`, while `run_forward` feeds it typical text."""

    def __init__(self, bert: Bert, layers: int, run_forward: Callable[[], object]) -> None:
        self._inputs: dict[str, list[Tensor]] = defaultdict(list)
        self._outputs: dict[str, list[Tensor]] = defaultdict(list)
        names = [
            "embedding_norm",
            "embedding_projection",
            *(f"blocks.{i}" for i in range(len(bert.blocks))),
        ]
        names += [f"blocks.{i}.{layer}" for i in range(layers) for layer in _CAPTURED_LAYERS]
        capture_activations(bert, names, self._record_activations, run_forward)

    def get_inputs(self, name: str) -> Tensor:
        return torch.cat(self._inputs[name])

    def get_outputs(self, name: str) -> Tensor:
        return torch.cat(self._outputs[name])

    def _record_activations(self, name: str, inputs: Tensor, outputs: Tensor) -> None:
        self._inputs[name].append(inputs.to("cpu", torch.float32, copy=True))
        self._outputs[name].append(outputs.to("cpu", torch.float32, copy=True))


@torch.no_grad()
def shrink_bert(
    bert: Bert, spec: dict[str, Any], run_forward: Callable[[], object], *, layers: int, width: int
) -> tuple[dict[str, Any], dict[str, Tensor], list[Target]]:
    """Return the student's spec and weights, and the `Target` of each of its blocks.

    Args:
        bert: The teacher.
        spec: The stored spec of `bert`.
        run_forward: Feeds `bert` typical text.
        layers: The student's number of blocks.
        width: The student's width, a multiple of the teacher's head width.
    """
    state = {name: tensor.to("cpu", copy=True) for name, tensor in bert.state_dict().items()}
    sample = ActivationSample(bert, layers, run_forward)
    head_count, neuron_count = (spec[key] * width // spec["width"] for key in ("heads", "hidden"))
    student_spec = spec | {"layers": layers, "width": width}
    student_spec |= {"heads": head_count, "hidden": neuron_count}
    student_spec.pop("exit_layers", None)
    dropped = ("exits.", *(f"blocks.{i}." for i in range(layers, spec["layers"])))
    weights = {name: tensor for name, tensor in state.items() if not name.startswith(dropped)}
    # The student's blocks correspond to the teacher's at even intervals, up to the last.
    teacher_blocks = [(i + 1) * spec["layers"] // layers - 1 for i in range(layers)]
    if width == spec["width"]:
        return (
            student_spec,
            weights,
            [Target.from_states(j, sample.get_outputs(f"blocks.{j}")) for j in teacher_blocks],
        )

    hidden_states = [
        sample.get_outputs("embedding_projection"),
        *(sample.get_outputs(f"blocks.{i}") for i in range(layers)),
    ]
    axes = compute_principal_axes(
        torch.cat([rows - rows.mean(dim=0) for rows in hidden_states]), width
    )
    student_spec |= {"embedding": width}
    weights = {name: tensor for name, tensor in weights.items() if name.startswith("blocks.")}
    weights |= _project_embeddings(state, sample, axes)
    for i in range(layers):
        block = _BlockProjector(f"blocks.{i}", state, sample, axes)
        weights |= block.prune_attention(spec["heads"], head_count)
        weights |= block.prune_feed_forward(neuron_count)
        weights |= block.fit_norm("attention_norm") | block.fit_norm("output_norm")
    targets = [
        Target.from_projection(j, sample.get_outputs(f"blocks.{j}"), initial=rows @ axes)
        for j, rows in zip(teacher_blocks, hidden_states[1:])
    ]
    return student_spec, {name: tensor.contiguous() for name, tensor in weights.items()}, targets


def _project_embeddings(
    state: dict[str, Tensor], sample: ActivationSample, axes: Tensor
) -> dict[str, Tensor]:
    """Fold the teacher's layer norm, its projection and `axes` into the embedding tables."""
    mapping = (
        state["embedding_norm.weight"][:, None]
        * state.get("embedding_projection.weight", torch.eye(len(axes))).T
    )
    mapping = (mapping - mapping.mean(dim=0)) @ axes
    mean = sample.get_inputs("embedding_norm").mean(dim=0)
    inputs = (sample.get_inputs("embedding_norm") - mean) @ mapping
    mapping *= EMBEDDING_STD / inputs.std()
    outputs = sample.get_outputs("embedding_projection")
    weight, bias = _fit_norm(inputs, (outputs - outputs.mean(dim=0)) @ axes)
    tables = state.keys() & {"word_embeddings.weight", "whitespace_embeddings.weight"}
    return {
        **{name: state[name] @ mapping for name in tables},
        "position_embeddings": (state["position_embeddings"] - mean) @ mapping,
        "embedding_norm.weight": weight,
        "embedding_norm.bias": bias,
    }


def _fit_norm(inputs: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return a layer norm's weight and bias that map `inputs` to the variance of `outputs`."""
    normalized = nn.functional.layer_norm(inputs, inputs.shape[1:])
    weight = outputs.std(dim=0) / normalized.std(dim=0).clamp(min=1e-3)
    return weight, -weight * normalized.mean(dim=0)


class _BlockProjector:
    """Computes one block's weights for the hidden state `(state - its mean) @ axes`."""

    def __init__(
        self, name: str, state: dict[str, Tensor], sample: ActivationSample, axes: Tensor
    ) -> None:
        self.name, self.state, self.sample, self.axes = name, state, sample, axes

    def prune_attention(self, head_count: int, kept_count: int) -> dict[str, Tensor]:
        importance = self._compute_importance("out").view(head_count, -1)
        columns = torch.arange(importance.numel()).view(head_count, -1)
        indices = columns[importance.sum(dim=1).topk(kept_count).indices].flatten()
        rows = torch.cat([indices + layer * importance.numel() for layer in range(3)])
        mean = self.sample.get_inputs(self.name).mean(dim=0)
        return self._project_input("qkv", rows, mean) | self._project_output("out", indices)

    def prune_feed_forward(self, kept_count: int) -> dict[str, Tensor]:
        indices = self._compute_importance("down").topk(kept_count).indices
        mean = self.sample.get_outputs(f"{self.name}.attention_norm").mean(dim=0)
        return self._project_input("up", indices, mean) | self._project_output("down", indices)

    def fit_norm(self, layer: str) -> dict[str, Tensor]:
        name = f"{self.name}.{layer}"
        activations = self.sample.get_inputs(name), self.sample.get_outputs(name)
        inputs, outputs = ((rows - rows.mean(dim=0)) @ self.axes for rows in activations)
        return self._name_tensors(layer, *_fit_norm(inputs, outputs))

    def _compute_importance(self, layer: str) -> Tensor:
        """Return (inputs,): the variance that each input of `layer` adds along `axes`."""
        projected = self.axes.T @ self.state[f"{self.name}.{layer}.weight"]
        variances = self.sample.get_inputs(f"{self.name}.{layer}").var(dim=0)
        return variances * projected.square().sum(dim=0)

    def _project_input(self, layer: str, rows: Tensor, mean: Tensor) -> dict[str, Tensor]:
        weight, bias = (
            self.state[f"{self.name}.{layer}.{kind}"][rows] for kind in ("weight", "bias")
        )
        return self._name_tensors(layer, weight @ self.axes, bias + weight @ mean)

    def _project_output(self, layer: str, columns: Tensor) -> dict[str, Tensor]:
        weight = self.axes.T @ self.state[f"{self.name}.{layer}.weight"][:, columns]
        mean = self.sample.get_inputs(f"{self.name}.{layer}").mean(dim=0)[columns]
        return self._name_tensors(layer, weight, -weight @ mean)

    def _name_tensors(self, layer: str, weight: Tensor, bias: Tensor) -> dict[str, Tensor]:
        return {f"{self.name}.{layer}.weight": weight, f"{self.name}.{layer}.bias": bias}
