"""Checks that a checkpoint's config, weights and tokenizer belong together.

transformers accepts each of these mismatches, and then computes something else.
"""

import json
from pathlib import Path
from typing import Any

from transformers import CONFIG_MAPPING

from spacy_bert_crf.util.errors import UserError

# The minimum ratio of vocabulary size to embedding rows. Embedding matrices are often padded.
MIN_VOCAB_FRACTION = 0.9
# Settings that change the network, with the value that leaves it unchanged.
_POSITION_SETTINGS = {"position_embedding_type": "absolute", "use_relative_position": False}
_FILES_REMEDY = "Take config.json, the weights and the tokenizer files from one checkpoint"
_BERT_REMEDY = (
    'A Chinese "RoBERTa" with a vocab.txt, such as RoBERTa-wwm, needs "model_type": "bert" in '
    'config.json and "tokenizer_class": "BertTokenizer" in tokenizer_config.json'
)


def validate_config(settings: dict[str, Any]) -> None:
    """Raise `UserError` unless transformers implements `settings`, the content of config.json."""
    if settings.get("auto_map"):
        raise UserError(
            "it needs remote code (auto_map in config.json), which is never run. Choose a "
            "checkpoint whose architecture is built into transformers"
        )
    if (model_type := settings.get("model_type", "")) not in CONFIG_MAPPING:
        raise UserError(
            f"config.json is missing, or transformers does not know its model_type {model_type!r}. "
            'Pass a directory written by save_pretrained. An older BERT needs "model_type": "bert"'
        )
    defaults = CONFIG_MAPPING[model_type]()
    if defaults.is_encoder_decoder or settings.get("quantization_config"):
        raise UserError("it is an encoder-decoder or is quantized. Choose a float encoder")
    for key, neutral_value in _POSITION_SETTINGS.items():
        if (settings.get(key) or neutral_value) != neutral_value and not hasattr(defaults, key):
            raise UserError(
                f"config.json has {key} {settings[key]!r}, which transformers does not implement "
                f"for model_type {model_type!r}. Choose a checkpoint with absolute positions, or "
                "a RoFormer or DeBERTa"
            )


def validate_weights(model: Any, report: dict[str, Any]) -> None:
    """Raise `UserError` unless the file holds exactly the encoder that the config describes.

    Args:
        model: The loaded `PreTrainedModel`.
        report: The loading info of `from_pretrained`.
    """
    if mismatched := sorted(report["mismatched_keys"]):
        key, actual, expected = mismatched[0]
        raise UserError(
            f"weight {key} has shape {list(actual)}, but config.json implies {list(expected)}. "
            f"{_FILES_REMEDY}"
        )
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        if all(key.startswith("classifier.") for key in missing):
            raise UserError("it has no token-classification head. Fine-tune it with `train`")
        remedy = _BERT_REMEDY if model.config.model_type == "roberta" else _FILES_REMEDY
        raise UserError(f"config.json implies weight {missing[0]}, which is missing. {remedy}")
    module_names = {name for name, _ in model.base_model.named_children()} - {"pooler"}
    for key in sorted(report["unexpected_keys"]):
        module_name = key.removeprefix(f"{model.base_model_prefix}.").partition(".")[0]
        # Older releases of transformers saved constant buffers such as position_ids.
        if module_name in module_names and key.endswith((".weight", ".bias")):
            raise UserError(f"config.json has no layer for weight {key}. {_FILES_REMEDY}")


def validate_tokenizer(tokenizer: Any, row_count: int, directory: Path | None) -> None:
    """Raise `UserError` unless `tokenizer` fits its files and the embedding matrix.

    Args:
        tokenizer: The loaded tokenizer of transformers.
        row_count: The number of rows of the embedding matrix.
        directory: Where the checkpoint's files are.
    """
    class_name = type(tokenizer).__name__
    if (backend := getattr(tokenizer, "backend_tokenizer", None)) is None:
        raise UserError(
            f"{class_name} is not a fast tokenizer. Use the architecture "
            "spacy-transformers.TransformerModel.v3"
        )
    algorithm = type(backend.model).__name__
    if directory and (stored := _read_algorithm(directory)) not in {None, algorithm}:
        raise UserError(
            f"{class_name} is a {algorithm} tokenizer, but the vocabulary is {stored}. "
            f"{_BERT_REMEDY}"
        )
    # The text never yields a special token, so one without an embedding row is harmless.
    ids = set(backend.get_vocab().values()) - set(tokenizer.all_special_ids)
    if len(ids) <= 1:
        filenames = " or ".join(tokenizer.vocab_files_names.values())
        raise UserError(f"it has no vocabulary. Add the checkpoint's {filenames}")
    vocab_size = 1 + max(*ids, *backend.encode("").ids, tokenizer.unk_token_id or 0)
    if not MIN_VOCAB_FRACTION * row_count <= vocab_size <= row_count:
        raise UserError(
            f"the vocabulary has {vocab_size:,} wordpieces, but the embedding matrix has "
            f"{row_count:,} rows. {_FILES_REMEDY}"
        )
    unk_token = getattr(backend.model, "unk_token", None)
    if algorithm == "WordPiece" and backend.model.token_to_id(unk_token) is None:
        raise UserError(f"the vocabulary lacks the unk_token {unk_token!r}. {_FILES_REMEDY}")


def _read_algorithm(directory: Path) -> str | None:
    """Return the name of the subword algorithm that the vocabulary files imply, if any."""
    if (path := directory / "tokenizer.json").is_file():
        return json.loads(path.read_bytes())["model"].get("type")
    has_other_vocab = any(directory.glob("*.model")) or (directory / "vocab.json").is_file()
    return "WordPiece" if (directory / "vocab.txt").is_file() and not has_other_vocab else None
