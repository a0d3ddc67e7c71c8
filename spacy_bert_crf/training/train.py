"""A complete training run: validation, the loop, calibration and `model-best`."""

import logging
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.training.loop import create_before_to_disk_callback
from spacy.util import registry

from spacy_bert_crf.training import checkpoint
from spacy_bert_crf.training.calibration import fit_temperature
from spacy_bert_crf.training.checkpoint import BEST_DIRECTORY, LAST_DIRECTORY
from spacy_bert_crf.training.config import initialize_pipeline, list_input_paths, read_config
from spacy_bert_crf.training.continuing import CorpusReader
from spacy_bert_crf.training.corpora import get_trainable_taggers, prepare_corpora
from spacy_bert_crf.training.loop import run_loop
from spacy_bert_crf.training.state import TrainingState
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.fingerprint import compute_fingerprint
from spacy_bert_crf.util.loading import import_code, select_device

__all__ = ["train_pipeline"]

logger = logging.getLogger(__name__)


def train_pipeline(
    config_path: Path,
    output: Path,
    *,
    overrides: dict[str, Any] | None = None,
    corpus: Path | None = None,
    code: Path | None = None,
    resume: bool = False,
    gpu_id: int = -1,
) -> Path:
    """Train a pipeline, and return the path of `model-best`.

    If the inputs are unchanged, an interrupted run in `output` resumes and a finished one is kept.
    Progress is logged at level INFO.

    Args:
        config_path: A spaCy config.
        output: The directory for `model-best` and `model-last`.
        overrides: Config values by dotted name, such as `paths.train`.
        corpus: A directory written by `fetch`, which sets the data paths and the language.
        code: A Python file that registers functions.
        resume: Raise `UserError` instead of restarting if the inputs have changed.
        gpu_id: The GPU, or -1 for the CPU.
    """
    select_device(gpu_id)
    if code is not None:
        import_code(code)
    overrides = overrides or {}
    config = read_config(config_path, overrides, corpus)
    input_paths = list_input_paths(config, code)
    fingerprint = compute_fingerprint(config.interpolate().to_str(), *input_paths)
    if (output / LAST_DIRECTORY).exists():
        # Detect a finished run or a second writer before the slow initialization.
        with checkpoint.lock_run_directory(output) as previous:
            if _is_up_to_date(output, previous, fingerprint):
                return output / BEST_DIRECTORY
    checkpoint.validate_run_directory(output, [config_path, *input_paths])
    nlp = initialize_pipeline(config, config_path, gpu_id)
    train, dev = prepare_corpora(nlp, check_language=corpus is None and "nlp.lang" not in overrides)
    if not fit_pipeline(nlp, train, dev, output, fingerprint, resume=resume).best_score:
        logger.warning("The dev score is 0. Label more texts, and run `spacy-bert-crf check`")
    return output / BEST_DIRECTORY


def fit_pipeline(
    nlp: Language,
    train: CorpusReader,
    dev: CorpusReader,
    output: Path,
    fingerprint: str,
    *,
    resume: bool = False,
    loop_context: AbstractContextManager | None = None,
) -> TrainingState:
    """Run or resume the training loop, calibrate, and write `model-best`.

    Args:
        nlp: An initialized pipeline, whose `[training]` section configures the loop.
        train: The training examples.
        dev: The examples that select and calibrate `model-best`.
        output: The directory for `model-best` and `model-last`.
        fingerprint: The hash of the inputs. An earlier run resumes only if it matches.
        resume: Raise `UserError` instead of restarting if it does not match.
        loop_context: A context manager entered around the loop, after any checkpoint is restored.
    """
    with checkpoint.lock_run_directory(output) as previous:
        if previous and _is_up_to_date(output, previous, fingerprint):
            return previous
        checkpoint.validate_run_directory(output)
        state = _select_initial_state(output, previous, fingerprint, resume)
        run_loop(nlp, train, dev, output, state, loop_context or nullcontext())
        nlp.from_disk(checkpoint.get_best_checkpoint(output))
        nlp.meta["learning_curve"] = state.history
        for tagger in get_trainable_taggers(nlp):
            fit_temperature(nlp, tagger, list(dev(nlp)))
        callback_config = nlp.config.interpolate()["training"]["before_to_disk"]
        callback = registry.resolve({"callback": callback_config})["callback"]
        checkpoint.finish_run(output, create_before_to_disk_callback(callback)(nlp), state)
    return state


def _is_up_to_date(output: Path, state: TrainingState | None, fingerprint: str) -> bool:
    is_finished = state is not None and state.finished and state.fingerprint == fingerprint
    if is_up_to_date := is_finished and (output / BEST_DIRECTORY).exists():
        logger.info(f"{output}: the earlier run has finished. To train again, delete model-last")
    return is_up_to_date


def _select_initial_state(
    output: Path, previous: TrainingState | None, fingerprint: str, resume: bool
) -> TrainingState:
    if previous is None or (previous.finished and not (output / BEST_DIRECTORY).exists()):
        return TrainingState(fingerprint)
    if previous.fingerprint == fingerprint:
        logger.info(f"{output}: resuming from step {previous.step}")
        return previous
    if resume:
        raise UserError(
            f"{output / LAST_DIRECTORY} was trained with a different config or different data. "
            "Pass the same inputs, or omit --resume to restart"
        )
    logger.warning(f"{output}: the inputs have changed, so training restarts")
    return TrainingState(fingerprint)
