"""Each function that the docs of a release show stays defined in its module."""

from importlib import import_module

import pytest

DOCUMENTED_FUNCTIONS = [
    "corpus.read.read_records",
    "corpus.reader.to_examples",
    "distillation.distill.distill_pipeline",
    "evaluation.metrics.measure",
    "evaluation.predictions.predict",
    "evaluation.significance.entity_counts",
    "evaluation.significance.paired_test",
    "tagging.job.tag_file",
    "training.train.train_pipeline",
]


@pytest.mark.parametrize("path", DOCUMENTED_FUNCTIONS)
def test_function_is_defined_in_documented_module(path):
    module_name, _, name = f"spacy_bert_crf.{path}".rpartition(".")
    assert getattr(import_module(module_name), name).__module__ == module_name
