"""Training several configs on one corpus, and comparing them on its test split."""

import gc
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spacy.util import dict_to_dot

from spacy_bert_crf.evaluation.compare import compare_models
from spacy_bert_crf.evaluation.outputs import COMPARISON_OUTPUT
from spacy_bert_crf.training.config import read_config
from spacy_bert_crf.training.train import train_pipeline
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.outputs import validate_output_path

logger = logging.getLogger(__name__)


def compare_systems(
    configs: Sequence[Path],
    corpus: Path,
    output: Path,
    *,
    overrides: dict[str, Any] | None = None,
    gpu_id: int = -1,
) -> list[dict[str, Any]]:
    """Train each config, unless its run has finished, and return the rows of `compare_models`.

    Args:
        configs: Two or more config files, the baseline first.
        corpus: A directory written by `fetch`.
        output: The directory for `compare.json` and a subdirectory named after each config.
        overrides: Values by dotted name. A `vars` value applies to the configs that define it.
        gpu_id: The GPU, or -1 for the CPU.
    """
    names = [config.stem for config in configs]
    if len(set(names)) < max(2, len(names)):
        raise UserError(f"systems needs two or more distinct configs, got {names}")
    keys = {config: dict_to_dot(read_config(config, {}, corpus)).keys() for config in configs}
    variables = {key for config in configs for key in keys[config] if key.startswith("vars.")}
    config_overrides = {
        config: {
            key: value
            for key, value in (overrides or {}).items()
            if key in keys[config] or key not in variables
        }
        for config in configs
    }
    # Validate every config and the comparison's paths before the first run, which may take hours.
    for config in configs:
        read_config(config, config_overrides[config], corpus)
    test_path, comparison_path = corpus / "test.spacy", output / "compare.json"
    if not test_path.is_file():
        raise UserError(f"{test_path}: no such file: run `spacy-bert-crf fetch`")
    validate_output_path(comparison_path, COMPARISON_OUTPUT, [*configs, test_path])
    models = []
    for config, values in config_overrides.items():
        logger.info(f"Training {config.stem}")
        run_path = output / config.stem
        models.append(
            train_pipeline(config, run_path, overrides=values, corpus=corpus, gpu_id=gpu_id)
        )
        gc.collect()
    return compare_models(test_path, models, output=comparison_path, gpu_id=gpu_id)
