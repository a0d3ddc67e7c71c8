"""The number of training steps and the evaluation interval, from the size of the corpus."""

from collections.abc import Sequence
from math import ceil
from typing import Any, Literal

from spacy.language import Language
from spacy.training import Example
from spacy.util import registry

# `epochs = "auto"` runs AUTO_EPOCHS, limited to MAX_AUTO_STEPS, and at least one epoch.
AUTO_EPOCHS = 3
MAX_AUTO_STEPS = 1200
# A tiny corpus stops before `min_steps`, since more epochs only overfit.
MAX_EPOCHS = 30
# Each evaluation saves a checkpoint, so this bounds the steps that an interruption loses.
MAX_EVALUATION_INTERVAL = 500
# The fraction of training time spent on evaluation.
EVALUATION_TIME_FRACTION = 0.05
# The time of inference on a token, relative to training on it.
INFERENCE_COST = 1 / 3


def plan_schedule(nlp: Language, train: Sequence[Example], dev: Sequence[Example]) -> None:
    """Set `vars.planned_steps` and `vars.planned_interval`, if the config of `nlp` has them."""
    variables = nlp.config.get("vars", {})
    if "planned_steps" not in variables:
        return
    training = nlp.config.interpolate()["training"]
    steps_per_epoch = _count_batches(training["batcher"], train)
    if training["max_epochs"] > 0:
        steps = steps_per_epoch * training["max_epochs"]
    else:
        epochs, min_steps = variables.get("epochs", 1), variables.get("min_steps", 1)
        steps = count_steps(steps_per_epoch, epochs, min_steps)
        if epochs == "auto" and steps > steps_per_epoch and training["batcher"].get("augmentation"):
            # Augmentation lengthens an epoch, and must not lengthen the default run.
            original_count = _count_batches(training["batcher"] | {"augmentation": 0.0}, train)
            steps = max(steps_per_epoch, count_steps(original_count, epochs, min_steps))
    variables["planned_steps"] = steps

    steps = nlp.config.interpolate()["training"]["max_steps"] or steps
    training_cost = steps / steps_per_epoch * sum(map(len, train))
    evaluation_cost = max(1, INFERENCE_COST * sum(map(len, dev)))
    evaluation_count = int(EVALUATION_TIME_FRACTION * training_cost / evaluation_cost)
    interval = ceil(steps / min(max(evaluation_count, 3), 10))
    variables["planned_interval"] = min(interval, MAX_EVALUATION_INTERVAL)


def _count_batches(batcher_config: dict[str, Any], examples: Sequence[Example]) -> int:
    batcher = registry.resolve({"batcher": batcher_config})["batcher"]
    return sum(1 for _ in batcher(examples))


def count_steps(steps_per_epoch: int, epochs: float | Literal["auto"], min_steps: int) -> int:
    """Return the steps of `epochs` epochs, raised to `min_steps` as far as `MAX_EPOCHS` allows."""
    if epochs == "auto":
        steps = max(steps_per_epoch, min(AUTO_EPOCHS * steps_per_epoch, MAX_AUTO_STEPS))
    else:
        steps = ceil(steps_per_epoch * epochs)
    return max(steps, min(min_steps, MAX_EPOCHS * steps_per_epoch))
