"""Converting a Hugging Face checkpoint to an encoder's spec and weights, in stored format 1."""

import copy
import uuid
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from spacy_bert_crf.util.errors import UserError

if TYPE_CHECKING:
    from spacy_bert_crf.models.pretrained_loading import Checkpoint

type EncoderState = tuple[dict[str, Any], dict[str, Tensor]]

# For each stored module of a block, the modules of transformers that it concatenates.
_BERT_BLOCK = {
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "out": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
    "output_norm": ["output.LayerNorm"],
}
_DISTILBERT_BLOCK = {
    "qkv": ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
    "out": ["attention.out_lin"],
    "attention_norm": ["sa_layer_norm"],
    "up": ["ffn.lin1"],
    "down": ["ffn.lin2"],
    "output_norm": ["output_layer_norm"],
}
_ROBERTA_TYPES = {"roberta", "xlm-roberta", "camembert"}
_BERT_TYPES = {"bert", "distilbert", "electra", "ernie", *_ROBERTA_TYPES}
_DEFAULT_MAX_POSITIONS = 512


def read_checkpoint(name: str, layers: int | None) -> EncoderState:
    """Load, validate and convert a checkpoint.

    Args:
        name: A Hugging Face model name or a directory.
        layers: How many of the lowest layers to keep. None keeps all.

    Returns:
        The encoder's spec and weights, under the stored key names of format 1.
    """
    # Loading a saved pipeline needs neither the hub client nor the model classes.
    from spacy_bert_crf.models.pretrained_loading import load_checkpoint

    return convert_checkpoint(load_checkpoint(name), layers)


def convert_checkpoint(checkpoint: Checkpoint, layers: int | None = None) -> EncoderState:
    """Convert the encoder of a loaded `checkpoint`, as `read_checkpoint` describes."""
    model, tokenizer = checkpoint.model.base_model, checkpoint.tokenizer
    config, backend = copy.deepcopy(model.config), tokenizer.backend_tokenizer
    if layers is not None:
        if not 0 <= layers <= config.num_hidden_layers:
            raise UserError(f"layers must be in [0, {config.num_hidden_layers}], got {layers}")
        config.num_hidden_layers = layers
    backend.no_padding()
    backend.no_truncation()
    sample_encoding = backend.encode("a")
    text_indices = [
        i for i, is_special in enumerate(sample_encoding.special_tokens_mask) if not is_special
    ]
    # RoBERTa and its relatives number positions from after the padding index.
    padding_index = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    position_offset = 0 if padding_index is None else padding_index + 1
    max_positions = getattr(config, "max_position_embeddings", 0) - position_offset
    if max_positions <= 0:
        max_positions = _DEFAULT_MAX_POSITIONS
    spec = {
        "tokenizer": backend.to_str(),
        "unknown": tokenizer.unk_token_id or 0,
        "opening": sample_encoding.ids[: text_indices[0]],
        "closing": sample_encoding.ids[text_indices[-1] + 1 :],
        "positions": min(max_positions, tokenizer.model_max_length),
        "width": config.hidden_size,
        "identity": uuid.uuid4().hex,
    }
    if not _is_standard_bert(config):
        return {**spec, "other": config.to_dict()}, _select_weights(model, config)
    weights = _convert_weights(model.state_dict(), config, position_offset)
    vocab_size, embedding_size = weights["words.weight"].shape
    spec["bert"] = {
        "pieces": vocab_size,
        "positions": max_positions,
        "embedding": embedding_size,
        "width": config.hidden_size,
        "hidden": config.hidden_dim if _is_distilbert(config) else config.intermediate_size,
        "heads": config.num_attention_heads,
        "layers": config.num_hidden_layers,
        "eps": 1e-12 if _is_distilbert(config) else config.layer_norm_eps,
    }
    return spec, {f"network.{key}": value for key, value in weights.items()}


def _is_distilbert(config: Any) -> bool:
    return config.model_type == "distilbert"


def _is_standard_bert(config: Any) -> bool:
    """Return whether `layers.bert` computes the network of `config`."""
    return (
        config.model_type in _BERT_TYPES
        and (config.activation if _is_distilbert(config) else config.hidden_act) == "gelu"
        and not getattr(config, "is_decoder", False)
    )


def _select_weights(model: Any, config: Any) -> dict[str, Tensor]:
    """Return the weights of a `HuggingFaceEncoder`, whose `config` may have fewer layers."""
    with torch.device("meta"):
        expected = type(model)(config).state_dict()
    state = model.state_dict()
    # Only the pooler can be absent, from a model with a head. Its output is not used.
    return {
        f"network.model.{key}": state[key].clone() if key in state else torch.zeros(value.shape)
        for key, value in expected.items()
    }


def _convert_weights(
    state: dict[str, Tensor], config: Any, position_offset: int
) -> dict[str, Tensor]:
    """Return copies of the tensors in `state`, which may be memory-mapped, under stored keys."""
    positions = state["embeddings.position_embeddings.weight"][position_offset:].clone()
    # Every token has token type 0 and, in ERNIE, task type 0.
    for table in ("token_type", "task_type"):
        if (embeddings := state.get(f"embeddings.{table}_embeddings.weight")) is not None:
            positions += embeddings[0]
    weights = {
        "words.weight": state["embeddings.word_embeddings.weight"].clone(),
        "positions": positions,
    }
    modules = {"norm": ["embeddings.LayerNorm"]}
    if "embeddings_project.weight" in state:
        modules["widen"] = ["embeddings_project"]
    stack, block = (
        ("transformer", _DISTILBERT_BLOCK) if _is_distilbert(config) else ("encoder", _BERT_BLOCK)
    )
    for index in range(config.num_hidden_layers):
        for target, sources in block.items():
            modules[f"blocks.{index}.{target}"] = [f"{stack}.layer.{index}.{s}" for s in sources]
    for target, sources in modules.items():
        for kind in ("weight", "bias"):
            weights[f"{target}.{kind}"] = torch.cat([state[f"{name}.{kind}"] for name in sources])
    return weights
