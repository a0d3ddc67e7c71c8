"""Errors in a config or its overrides that spaCy would ignore, or raise only during training."""

from pathlib import Path
from typing import Any

from spacy.schemas import ConfigSchemaNlp, ConfigSchemaTraining
from spacy.util import dict_to_dot
from thinc.api import Config

from spacy_bert_crf.util.errors import UserError

_SPACY_SETTINGS = {
    "nlp": ConfigSchemaNlp.model_fields.keys(),
    "training": ConfigSchemaTraining.model_fields.keys(),
}
# By the last part of a setting's dotted name.
_MIN_VALUES = {
    **dict.fromkeys(("eval_frequency", "accumulate_gradient", "batch_size", "pool", "width"), 1),
    **dict.fromkeys(("transformer_rate", "head_rate", "output_rate", "crf_rate"), 0),
    **dict.fromkeys(("layers", "epochs"), 0),
}


def validate_settings(
    path: Path, config: Config, file_settings: dict[str, Any], overrides: dict[str, Any]
) -> None:
    """Raise `UserError` for an unknown setting, or a value of the wrong type or range.

    Args:
        path: The config file, for messages.
        config: Its contents with `overrides` applied.
        file_settings: Its contents without them, by dotted name.
        overrides: Values by dotted name.
    """
    for key, value in overrides.items():
        if key.startswith(("vars.", "paths.", "system.")) and key not in file_settings:
            raise UserError(f"{path} has no setting {key}: check the spelling of --{key}")
        is_numeric = isinstance(file_settings.get(key), int | float) and key != "vars.epochs"
        if is_numeric and not isinstance(value, int | float):
            raise UserError(f"--{key} must be a number, got {value!r}")
    epochs = config.get("vars", {}).get("epochs", "auto")
    if epochs != "auto" and not isinstance(epochs, int | float):
        raise UserError(f'{path}: vars.epochs must be a number or "auto", got {epochs!r}')
    for section, valid_keys in _SPACY_SETTINGS.items():
        if section not in config:
            raise UserError(f"{path}: [{section}] is missing: start from a file in configs/")
        for key in config[section].keys() - valid_keys:
            raise UserError(f"{path}: spaCy has no setting {section}.{key}: check the spelling")
    for key, value in dict_to_dot(config.interpolate()).items():
        minimum = _MIN_VALUES.get(key.rpartition(".")[2])
        if minimum is not None and isinstance(value, int | float) and value < minimum:
            raise UserError(f"{path}: {key} must be {minimum} or more, got {value}")
