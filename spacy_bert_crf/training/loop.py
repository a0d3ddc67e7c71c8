"""spaCy's training loop, with a resumable checkpoint at each evaluation and a seed per step."""

import logging
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import count, islice
from pathlib import Path
from time import perf_counter
from typing import Any

from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from spacy.training import Example, loop
from spacy.util import registry
from thinc.api import fix_random_seed
from tqdm import tqdm

from spacy_bert_crf.training import checkpoint
from spacy_bert_crf.training.continuing import CorpusReader
from spacy_bert_crf.training.state import TrainingState
from spacy_bert_crf.util.errors import DivergedError

logger = logging.getLogger(__name__)

_HISTORY_KEYS = ("step", "epoch", "loss", "ents_p", "ents_r", "ents_f", "seconds")


def run_loop(
    nlp: Language,
    train: CorpusReader,
    dev: CorpusReader,
    output: Path,
    state: TrainingState,
    context: AbstractContextManager,
) -> None:
    """Train from `state.step` to the end, updating `state` and the checkpoint in `output`.

    `context` is entered after the checkpoint is restored, since that replaces the torch modules.
    """
    settings = registry.resolve(nlp.config.interpolate()["training"], schema=ConfigSchemaTraining)
    optimizer, max_steps = settings["optimizer"], settings["max_steps"] or None
    evaluate = loop.create_evaluation_callback(nlp, dev, settings["score_weights"])
    if state.step:
        checkpoint.restore_checkpoint(output, nlp, optimizer, state.step)
    start_time = perf_counter() - (state.history[-1]["seconds"] if state.history else 0)
    losses: list[float] = []

    def evaluate_and_save(info: dict[str, Any]) -> None:
        with nlp.use_params(optimizer.averages):
            score, info["other_scores"] = evaluate()
        if state.best_score is None or score >= state.best_score:
            state.best_step, state.best_score = state.step, score
        scores = [info["other_scores"].get(f"ents_{key}", 0.0) for key in "prf"]
        row = [state.step, info["epoch"] + 1, sum(losses) / len(losses), *scores]
        state.history.append(dict(zip(_HISTORY_KEYS, [*row, perf_counter() - start_time])))
        losses.clear()
        loop.update_meta(settings, nlp, info)
        checkpoint.save_checkpoint(output, nlp, optimizer, state)
        with tqdm.external_write_mode(sys.stderr):
            _log_row(state.history[-1])

    def should_stop() -> bool:
        evaluated_step = state.history[-1]["step"] if state.history else 0
        stagnant_steps = evaluated_step - state.best_step
        return state.step == max_steps or 0 < settings["patience"] <= stagnant_steps

    logger.info(" Step  Epoch      Loss   Dev P   Dev R  Dev F1  Minutes")
    for row in state.history:
        _log_row(row)
    with _create_progress_bar(state.step, max_steps) as progress_bar, context:
        for info in () if should_stop() else _run_steps(nlp, settings, train, state.step):
            state.step += 1
            losses.append(float(sum(v for k, v in info["losses"].items() if k != "transformer")))
            if not math.isfinite(sum(info["losses"].values())):
                raise DivergedError
            progress_bar.update()
            if state.step % settings["eval_frequency"] == 0 or state.step == max_steps:
                evaluate_and_save(info)
            info["losses"].clear()
            if should_stop():
                break
    if losses:
        evaluate_and_save(info)


def _run_steps(
    nlp: Language, settings: Any, train: CorpusReader, first_step: int
) -> Iterator[dict[str, Any]]:
    """Each step has its own seed, so a resumed run equals an uninterrupted one."""
    batches = loop.create_train_batches(nlp, train, settings["batcher"], settings["max_epochs"])

    def generate_seeded_batches() -> Iterator[tuple[int, Sequence[Example]]]:
        for step in count():
            if settings["seed"] is not None:
                fix_random_seed((settings["seed"] * 1_000_003 + step) % 2**32)
            if (batch := next(batches, None)) is None:
                return
            yield batch

    def before_update(nlp: Language, progress: dict[str, Any]) -> None:
        if settings["before_update"]:
            settings["before_update"](nlp, {**progress, "step": progress["step"] + first_step})

    rates = settings["dropout"]
    is_constant = isinstance(rates, int | float)
    dropout: Any = float(rates) if is_constant else islice(rates, first_step, None)
    for _, info, _ in loop.train_while_improving(
        nlp,
        settings["optimizer"],
        islice(generate_seeded_batches(), first_step, None),
        evaluate=lambda: (0.0, {}),
        dropout=dropout,
        eval_frequency=sys.maxsize,
        accumulate_gradient=settings["accumulate_gradient"],
        patience=0,
        max_steps=0,
        exclude=settings["frozen_components"],
        annotating_components=settings["annotating_components"],
        before_update=before_update,
    ):
        yield info


def _create_progress_bar(step: int, max_steps: int | None) -> tqdm:
    # Without a terminal, each refresh adds a line to a log file.
    refresh_seconds = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        total=max_steps,
        initial=step,
        unit="step",
        mininterval=refresh_seconds,
        maxinterval=refresh_seconds,
        disable=not logger.isEnabledFor(logging.INFO),
    )


def _log_row(row: dict[str, Any]) -> None:
    scores = "".join(f"{100 * row[f'ents_{key}']:8.2f}" for key in "prf")
    minutes = row["seconds"] / 60
    logger.info(f"{row['step']:5}{row['epoch']:7}{row['loss']:10.4f}{scores}{minutes:9.1f}")
