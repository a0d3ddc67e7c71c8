"""The keys of saved pipelines, and the code names that they map to.

A shim's spec and saved tensors always use the stored keys. Never change one: add a new key, and
raise the component's format version.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from spacy_bert_crf.layers.cnn import Convolutions
from spacy_bert_crf.layers.encoder import Encoder
from spacy_bert_crf.layers.lstm import BiLSTM
from spacy_bert_crf.util.errors import UserError

_SPEC_KEY = "__spec__"

# Stored key: code name. Keys that are not listed equal their code names.
_ARGUMENTS: dict[object, dict[str, str]] = {
    BiLSTM: {"inputs": "input_width"},
    Convolutions: {"inputs": "input_width"},
    Encoder: {
        "unknown": "unk_token_id",
        "opening": "prefix_ids",
        "closing": "suffix_ids",
        "positions": "max_positions",
        "identity": "encoder_id",
        "bert": "bert_config",
        "other": "huggingface_config",
        "int8": "int8_layers",
    },
}
_BERT_ARGUMENTS = {
    "pieces": "vocab_size",
    "positions": "max_positions",
    "embedding": "embedding_width",
    "hidden": "intermediate_width",
    "heads": "num_heads",
    "layers": "num_layers",
}
# The components of the dotted tensor names of a `Bert`.
_TENSOR_NAMES = {
    "words": "word_embeddings",
    "positions": "position_embeddings",
    "norm": "embedding_norm",
    "widen": "embedding_projection",
    "loud": "outliers",
    "gain": "inverse_scale",
    "shift": "zero_point",
}
_STORED_TENSOR_NAMES = {name: key for key, name in _TENSOR_NAMES.items()}


def to_code_name(key: str) -> str:
    """Return the name in `state_dict` of the stored tensor `key`. A code name is unchanged."""
    return _rename_tensor(key, _TENSOR_NAMES)


def to_stored_key(name: str) -> str:
    """Return the stored key of the tensor `name`."""
    return _rename_tensor(name, _STORED_TENSOR_NAMES)


def to_arguments(
    factory: Callable[..., object], spec: Mapping[str, Any], weights: Mapping[str, Tensor]
) -> dict[str, Any]:
    """Return the keyword arguments of `factory` for a stored `spec` and code-named `weights`."""
    names = _ARGUMENTS.get(getattr(factory, "func", factory), {})
    arguments = {names.get(key, key): value for key, value in spec.items()}
    if bert := arguments.get("bert_config"):
        # Some saved students have the key "project", which their weights make redundant.
        arguments["bert_config"] = {
            _BERT_ARGUMENTS.get(key, key): value for key, value in bert.items() if key != "project"
        } | {"has_embedding_projection": "network.embedding_projection.weight" in weights}
        arguments["int8_layers"] = [_TENSOR_NAMES.get(key, key) for key in spec.get("int8", ())]
    return arguments


def serialize_module(spec: Mapping[str, Any], state: Mapping[str, Tensor]) -> bytes:
    """Return `spec` and the module's `state` as safetensors."""
    tensors, addresses = {}, set()
    for name, tensor in state.items():
        # safetensors refuses tied weights.
        is_tied = tensor.data_ptr() in addresses
        addresses.add(tensor.data_ptr())
        tensors[to_stored_key(name)] = tensor.to("cpu", copy=is_tied).contiguous()
    spec_tensor = torch.frombuffer(bytearray(json.dumps(spec).encode()), dtype=torch.uint8)
    return safetensors.torch.save({**tensors, _SPEC_KEY: spec_tensor})


def deserialize_module(data: bytes) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return the spec and the tensors that `serialize_module` wrote."""
    try:
        tensors = safetensors.torch.load(data)
    except safetensors.SafetensorError as error:
        raise UserError(f"the weights are corrupt ({error}): copy the pipeline again") from error
    return json.loads(tensors.pop(_SPEC_KEY).numpy().tobytes()), tensors


def _rename_tensor(name: str, table: Mapping[str, str]) -> str:
    if not name.startswith("network.") or name.startswith("network.model."):
        return name
    return ".".join(table.get(component, component) for component in name.split("."))
