"""The length of a run."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_bert_crf.training.plan import count_steps, plan_schedule
from tests import tiny


@pytest.mark.parametrize(
    ("steps_per_epoch", "epochs", "steps"),
    [
        (2, "auto", 60),
        (20, "auto", 150),
        (215, "auto", 645),
        (621, "auto", 1200),
        (3631, "auto", 3631),
        (3631, 3, 10893),
        (621, 0.5, 311),
    ],
)
def test_step_count(steps_per_epoch, epochs, steps):
    assert count_steps(steps_per_epoch, epochs, 150) == steps


@given(st.integers(1, 5000), st.integers(0, 5000))
def test_more_data_never_reduces_steps_or_truncates_the_first_epoch(steps_per_epoch, extra_steps):
    assert steps_per_epoch <= count_steps(steps_per_epoch, "auto", 150)
    assert count_steps(steps_per_epoch, "auto", 150) <= count_steps(
        steps_per_epoch + extra_steps, "auto", 150
    )


def test_augmentation_does_not_lengthen_the_default_run(build_pipeline):
    planned_steps = []
    for fraction in (0.0, 1.0):
        nlp = build_pipeline({"training.batcher.augmentation": fraction, "vars.min_steps": 1})
        examples = tiny.make_examples(nlp, 100)
        plan_schedule(nlp, examples, examples)
        planned_steps.append(nlp.config["vars"]["planned_steps"])
    assert planned_steps[0] == planned_steps[1] < 100
