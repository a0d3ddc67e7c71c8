"""The bridge from Thinc to a torch module.

Thinc's own shim leaves dropout on for other threads, ignores the dropout rate, clips each tensor
separately and needs the module's final shape before it can load.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from operator import ge
from typing import Any, Self

import torch
from thinc.api import Optimizer, Shim, get_torch_default_device, torch2xp, xp2torch
from torch import Tensor, nn

from spacy_bert_crf.layers.threads import limit_worker_threads
from spacy_bert_crf.models import serialization
from spacy_bert_crf.util.errors import DivergedError, UserError

# Thinc's optimizers have one rate, by default 1e-3, which would destroy pretrained weights.
MAX_PRETRAINED_RATE = 1e-4
# Parts of the transformer that are not pretrained, and so take the head's learning rate.
_NEW_PARAMETERS = ("network.exits.", "network.whitespace_embeddings.")


class TorchShim(Shim):
    """Holds the module that `factory` builds from a spec, which is JSON saved with the weights.

    Args:
        factory: Takes the spec's values as keyword arguments, under their code names.
        group: The prefix of each parameter's key, by which the optimizer selects its rate.
    """

    def __init__(self, factory: Callable[..., nn.Module], group: str) -> None:
        super().__init__(None)
        self.factory, self.group = factory, group
        self.spec: dict[str, Any] = {}
        self.device = _get_default_device()
        self._awaits_gradient = False
        self._deferred_optimizer: Optimizer | None = None

    @property
    def is_built(self) -> bool:
        return self._model is not None

    @property
    def module(self) -> Any:
        if self._model is None:
            raise UserError("the model has no weights yet: train it, or call nlp.initialize()")
        return self._model

    def build(self, spec: dict[str, Any], weights: Mapping[str, Tensor] | None = None) -> None:
        """Replace the module. `spec` has stored keys, and `weights` stored keys or code names."""
        state = {serialization.to_code_name(key): value for key, value in (weights or {}).items()}
        module = self.factory(**serialization.to_arguments(self.factory, spec, state))
        if weights is not None:
            module.load_state_dict(state, assign=True)
        self.spec, self._model = spec, module.to(self.device).eval()

    def reshape(self, **changes: int) -> None:
        """Rebuild the module. A tensor that grows keeps its values, and one that shrinks is new."""
        old_state = self.module.state_dict()
        self.build({**self.spec, **changes})
        for name, tensor in self.module.state_dict().items():
            if all(map(ge, tensor.shape, old_state[name].shape)):
                tensor[tuple(map(slice, old_state[name].shape))] = old_state[name]
        # A new id, since the optimizer's state under the old one has the old shapes.
        self.id = Shim(None).id

    def run(self, inputs: Any, *args: Any, dropout: float | None) -> tuple[list[Any], Callable]:
        """Call the module on the array `inputs` and on `args`.

        Args:
            dropout: The rate in training, or None to predict.

        Returns:
            The outputs as arrays, and a function from their gradients to that of `inputs`.
        """
        module, tensor = self.module, xp2torch(inputs, device=self.device)
        if dropout is None:
            with torch.inference_mode():
                outputs = _as_tuple(module(tensor, *args))
        else:
            for layer in module.modules():
                if isinstance(layer, nn.Dropout):
                    layer.p = dropout
            tensor.requires_grad_(tensor.is_floating_point())
            try:
                with torch.enable_grad():
                    outputs = _as_tuple(module.train()(tensor, *args))
            finally:
                module.eval()
            self._awaits_gradient = True

        def backprop(*gradients: Any) -> Any:
            pairs = [(y, xp2torch(d).to(y)) for y, d in zip(outputs, gradients) if y.requires_grad]
            if pairs:
                torch.autograd.backward([y for y, _ in pairs], [d for _, d in pairs])
            self._awaits_gradient = False
            if self._deferred_optimizer is not None:
                self.finish_update(self._deferred_optimizer)
            return None if tensor.grad is None else torch2xp(tensor.grad)

        return [torch2xp(output.detach()) for output in outputs], backprop

    def finish_update(self, optimizer: Optimizer) -> None:
        # `nlp.update` steps the transformer before its listeners have sent a gradient.
        self._deferred_optimizer = optimizer if self._awaits_gradient else None
        if self._awaits_gradient or not self.is_built:
            return
        parameters = [(n, p) for n, p in self.module.named_parameters() if p.grad is not None]
        norm = (
            float(sum(_compute_squared_norm(parameter.grad) for _, parameter in parameters)) ** 0.5
        )
        if not math.isfinite(norm):
            self.module.zero_grad()
            raise DivergedError
        clip_factor = optimizer.grad_clip / norm if 0 < optimizer.grad_clip < norm else 1.0
        for name, parameter in parameters:
            gradient = parameter.grad.float().contiguous()
            parameter.grad = None
            if clip_factor != 1:
                gradient.mul_(clip_factor)
            key, scale = self._get_key(name), 1.0
            if key[1].startswith("bert.") and type(optimizer) is Optimizer:
                scale = MAX_PRETRAINED_RATE / max(optimizer.learn_rate, MAX_PRETRAINED_RATE)
            weights: Any = torch2xp(parameter.data)
            gradient_array: Any = torch2xp(gradient)
            updated, _ = optimizer(key, weights, gradient_array, lr_scale=scale)
            if updated is not weights:
                parameter.data.copy_(xp2torch(updated).view_as(parameter))
        if parameters:
            self.module.eval()

    @contextmanager
    def use_params(self, params: Mapping[tuple[int, str], Any]) -> Iterator[None]:
        """Replace the weights by an optimizer's averages `params` for the block."""
        with ExitStack() as stack:
            for name, parameter in self.module.named_parameters() if self.is_built else ():
                if (value := params.get(self._get_key(name))) is not None:
                    stack.callback(self._assign_values, parameter, parameter.data)
                    self._assign_values(parameter, xp2torch(value).view_as(parameter).to(parameter))
            yield

    def _get_key(self, name: str) -> tuple[int, str]:
        """Return the optimizer's key of the parameter `name`. Checkpoints store it."""
        group = "head" if name.startswith(_NEW_PARAMETERS) else self.group
        return self.id, f"{group}.{serialization.to_stored_key(name)}"

    def _assign_values(self, parameter: Tensor, values: Tensor) -> None:
        parameter.data = values
        self.module.eval()

    def to_device(self, device_type: str, device_id: int) -> None:
        self.device = torch.device(f"cuda:{device_id}" if device_type == "gpu" else "cpu")
        if self.is_built:
            self.module.to(self.device).eval()

    def to_bytes(self) -> bytes:
        if not self.is_built:
            return b""
        return serialization.serialize_module(self.spec, self.module.state_dict())

    def from_bytes(self, data: bytes) -> Self:
        if data:
            self.build(*serialization.deserialize_module(data))
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Prepacked weights cannot be pickled or copied.
        return type(self), (self.factory, self.group), {"weights": self.to_bytes()}

    def __setstate__(self, state: dict[str, bytes]) -> None:
        # Under spawn and forkserver, this is how a pipeline reaches an `n_process` worker.
        limit_worker_threads()
        self.from_bytes(state["weights"])


def _get_default_device() -> torch.device:
    """Return Thinc's CUDA device, or the CPU.

    On Apple's MPS, Thinc's arrays are on the CPU, so gradients and updates would reach copies.
    """
    device = get_torch_default_device()
    return device if device.type == "cuda" else torch.device("cpu")


def _as_tuple(output: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return output if isinstance(output, tuple) else (output,)


def _compute_squared_norm(gradient: Tensor) -> Tensor:
    # torch's bf16 dot is ten times slower than converting to float32 first.
    flat = gradient.reshape(-1).float()
    return torch.dot(flat, flat)
