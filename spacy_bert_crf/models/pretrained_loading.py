"""Loading a Hugging Face checkpoint without running any code from it."""

import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from spacy_bert_crf.layers.huggingface import create_config
from spacy_bert_crf.models.pretrained_hub import (
    CHECKPOINT_REMEDY,
    DOWNLOAD_REMEDY,
    find_checkpoint_directory,
    prepare_download,
)
from spacy_bert_crf.models.pretrained_legacy import read_legacy_weights
from spacy_bert_crf.models.pretrained_validation import (
    validate_config,
    validate_tokenizer,
    validate_weights,
)
from spacy_bert_crf.util.errors import UserError


@dataclass(frozen=True)
class Checkpoint:
    """A model and a tokenizer of transformers that match each other.

    Attributes:
        model: A `PreTrainedModel` in float32.
        tokenizer: A tokenizer with a `backend_tokenizer` that can be serialized.
        uses_jieba: Whether `tokenizer` replaces one that segments words with jieba.
        unused_weights: The keys of the file that `model` does not have.
    """

    model: Any
    tokenizer: Any
    uses_jieba: bool
    unused_weights: list[str]


def load_checkpoint(name: str, auto_class: str = "AutoModel") -> Checkpoint:
    """Load and validate a checkpoint. A directory or a cached model needs no network.

    Args:
        name: A Hugging Face model name or a directory.
        auto_class: The class of transformers that selects the model's head.
    """
    if directory := find_checkpoint_directory(name):
        try:
            return _load_files(name, str(directory), auto_class, CHECKPOINT_REMEDY)
        except UserError:
            # A cached snapshot is incomplete after an interrupted download.
            if directory.parent.parent.name != f"models--{name.replace('/', '--')}":
                raise
    prepare_download(name)
    return _load_files(name, name, auto_class, DOWNLOAD_REMEDY)


def _load_files(name: str, source: str, auto_class: str, remedy: str) -> Checkpoint:
    with _translate_errors(name, remedy):
        settings, _ = transformers.PreTrainedConfig.get_config_dict(source)
        validate_config(settings)
        config = create_config(settings)
        tokenizer, uses_jieba = _load_tokenizer(source, config)
        model, report = _load_model(source, config, getattr(transformers, auto_class))
        validate_weights(model, report)
        row_count = model.get_input_embeddings().num_embeddings
        validate_tokenizer(tokenizer, row_count, find_checkpoint_directory(source))
    return Checkpoint(model, tokenizer, uses_jieba, sorted(report["unexpected_keys"]))


def _load_model(source: str, config: Any, auto_class: Any) -> tuple[Any, dict[str, Any]]:
    """Return the model and its loading info."""
    options = {
        "config": config,
        "dtype": torch.float32,
        "trust_remote_code": False,
        "weights_only": True,
        "ignore_mismatched_sizes": True,
        "output_loading_info": True,
    }
    try:
        return auto_class.from_pretrained(source, **options)
    except pickle.UnpicklingError:
        path = (find_checkpoint_directory(source) or Path(source)) / "pytorch_model.bin"
        if not path.is_file() or zipfile.is_zipfile(path):
            raise
    with torch.device("meta"):
        model_class = type(auto_class.from_config(config, trust_remote_code=False))
    return model_class.from_pretrained(None, state_dict=read_legacy_weights(path), **options)


def _load_tokenizer(source: str, config: Any) -> tuple[Any, bool]:
    from transformers.models.auto.tokenization_auto import get_tokenizer_config

    settings = get_tokenizer_config(source)
    if settings.get("auto_map"):
        raise UserError(
            "its tokenizer needs remote code (auto_map in tokenizer_config.json), which is never "
            "run. Choose another checkpoint"
        )
    class_name = settings.get("tokenizer_class") or getattr(config, "tokenizer_class", None)
    # RoFormer's pre-tokenizer is Python code that cannot be serialized. Our encoder tokenizes each
    # Doc token alone, for which BERT's pre-tokenizer over the same vocabulary is enough.
    if uses_jieba := (class_name or config.model_type).lower().startswith("roformer"):
        return transformers.BertTokenizer.from_pretrained(source), uses_jieba
    auto_tokenizer = transformers.AutoTokenizer
    return auto_tokenizer.from_pretrained(source, config=config, trust_remote_code=False), False


@contextmanager
def _translate_errors(name: str, remedy: str) -> Iterator[None]:
    """Raise every failure as a `UserError`, and silence the report that validation replaces."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    except UserError as error:
        raise UserError(f"checkpoint {name!r}: {error}") from None
    except pickle.UnpicklingError as error:
        raise UserError(
            f"checkpoint {name!r}: pytorch_model.bin is damaged or needs pickle execution, which "
            "is never allowed. Download it again, or use a copy with model.safetensors"
        ) from error
    except Exception as error:
        # The tokenizers library raises plain `Exception`.
        raise UserError(f"cannot load checkpoint {name!r}: {error}\n{remedy}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
