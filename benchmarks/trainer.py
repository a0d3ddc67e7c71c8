"""spaCy's training loop, advanced one round at a time."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import Any

import spacy
import torch
from spacy.schemas import ConfigSchemaTraining
from spacy.training.initialize import init_nlp
from spacy.training.loop import train_while_improving
from spacy.util import load_config, registry, resolve_dot_names

from spacy_bert_crf.util.loading import select_device
from spacy_bert_crf.util.memory import keep_freed_memory

WARM_UP_SENTENCE_COUNT = 32


class Trainer:
    """Trains for one epoch, batched by the config's batcher and split evenly into rounds.

    Args:
        path: A config, or a trained pipeline. A pipeline continues as in its run's last steps.
        overrides: Config overrides.
        round_count: How many times `train_round` will be called.
        gpu_id: The GPU, or -1 for the CPU.
    """

    def __init__(
        self, path: Path, overrides: dict[str, Any], round_count: int, gpu_id: int
    ) -> None:
        keep_freed_memory()
        select_device(gpu_id)
        if path.is_dir():
            nlp = spacy.load(path, config=overrides)
        else:
            nlp = init_nlp(load_config(path, overrides=overrides), use_gpu=gpu_id)
        config = nlp.config.interpolate()
        training = registry.resolve(config["training"], schema=ConfigSchemaTraining)
        (corpus,) = resolve_dot_names(config, [training["train_corpus"]])
        examples, batcher = list(corpus(nlp)), training["batcher"]
        # At least two steps: the first also allocates the optimizer's state.
        halves = examples[:WARM_UP_SENTENCE_COUNT:2], examples[1:WARM_UP_SENTENCE_COUNT:2]
        warm_up = [batch for half in halves if half for batch in batcher(half)]
        epoch = list(batcher(examples))
        self._rounds = [warm_up, *(epoch[index::round_count] for index in range(round_count))]
        batches = [(0, batch) for batches in self._rounds for batch in batches]
        first_step = 0
        if path.is_dir():
            first_step = max(training["max_steps"] - len(batches), training["max_steps"] // 2)
        for _ in range(first_step):
            training["optimizer"].step_schedules()

        def before_update(nlp: Any, progress: dict[str, Any]) -> None:
            if training["before_update"]:
                training["before_update"](nlp, {**progress, "step": progress["step"] + first_step})

        self._steps = train_while_improving(
            nlp,
            training["optimizer"],
            batches,
            evaluate=lambda: (0.0, {}),
            dropout=training["dropout"],
            eval_frequency=training["eval_frequency"],
            accumulate_gradient=training["accumulate_gradient"],
            patience=0,
            max_steps=0,
            exclude=training["frozen_components"],
            annotating_components=training["annotating_components"],
            before_update=before_update,
        )
        self.train_round()

    def train_round(self) -> dict[str, float]:
        """Train on the next round's batches, and return the totals of `time_steps`."""
        totals = create_totals()
        for _ in time_steps(islice(self._steps, len(self._rounds.pop(0))), totals):
            pass
        return totals


def create_totals() -> dict[str, float]:
    return {"steps": 0, "chars": 0, "seconds": 0.0}


def time_steps(steps: Iterator[Any], totals: dict[str, float]) -> Iterator[Any]:
    """Yield the steps of `train_while_improving`, and add their size and duration to `totals`."""
    start_time = perf_counter()
    for step in steps:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        totals["seconds"] += perf_counter() - start_time
        totals["chars"] += sum(len(example.text) for example in step[0])
        totals["steps"] += 1
        yield step
        start_time = perf_counter()
