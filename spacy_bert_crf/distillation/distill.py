"""`distill_pipeline`: from a trained pipeline to a small one, checked on dev."""

import logging
import shutil
from functools import partial
from math import ceil
from pathlib import Path

from spacy.language import DEFAULT_CONFIG, Language
from thinc.api import fix_random_seed, set_gpu_allocator

from spacy_bert_crf.corpus.read import read_gold
from spacy_bert_crf.corpus.reader import to_examples
from spacy_bert_crf.distillation.augmented_corpus import EPOCHS, AugmentedCorpus
from spacy_bert_crf.distillation.saved import read_saved_metrics, save_student
from spacy_bert_crf.distillation.student import (
    DistillationComponents,
    choose_size,
    find_components,
    initialize_student,
)
from spacy_bert_crf.distillation.teacher import add_distillation_loss
from spacy_bert_crf.evaluation.dev_metrics import (
    DevMetrics,
    evaluate_dev,
    sample_texts,
)
from spacy_bert_crf.io.unlabeled import read_texts
from spacy_bert_crf.quantization.optimize import RAW_OPTION_NAMES, create_quantizer
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.training.batcher import BATCH_TOKENS
from spacy_bert_crf.training.checkpoint import BEST_DIRECTORY
from spacy_bert_crf.training.plan import MAX_EVALUATION_INTERVAL
from spacy_bert_crf.training.train import fit_pipeline
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import get_sibling_path
from spacy_bert_crf.util.fingerprint import compute_fingerprint
from spacy_bert_crf.util.loading import PIPELINE_OUTPUT, find_pipeline_directory, load_pipeline
from spacy_bert_crf.util.messages import format_location
from spacy_bert_crf.util.outputs import claim_output

__all__ = ["distill_pipeline"]

logger = logging.getLogger(__name__)

MIN_STEPS = 1500
# The size of the sample from which the student's axes, heads and neurons are chosen.
SAMPLE_CHARACTERS = 6000
# For a student of the teacher's width. A narrower one gets a higher rate.
LEARNING_RATE, MAX_LEARNING_RATE = 1e-4, 1e-3
# The points of dev F1 that the teacher may lose to int8.
MAX_INT8_LOSS = 0.5


def distill_pipeline(
    teacher: str | Path,
    output: Path,
    train: Path,
    dev: Path,
    *,
    raw: Path | None = None,
    layers: int | None = None,
    width: int | None = None,
    steps: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    raw_format: str | None = None,
    raw_column: str = "text",
    raw_encoding: str | None = None,
    gpu_id: int = -1,
) -> tuple[DevMetrics, DevMetrics]:
    """Write a student of `teacher` to `output`, and return the dev metrics of both.

    With unchanged inputs, an interrupted run resumes and a finished student is kept.

    Args:
        teacher: A float pipeline's directory or package name.
        output: The student's directory.
        train: Labeled data, with only the teacher's labels.
        dev: Labeled data that selects, calibrates and scores the student.
        raw: Unlabeled text, in any format that `tag` reads.
        layers: The student's block count. By default a quarter of the teacher's.
        width: The student's width. By default a third of the teacher's.
        steps: The number of updates. By default `EPOCHS` epochs, and at least `MIN_STEPS`.
        format, encoding: Those of `train` and `dev`.
        raw_format, raw_column, raw_encoding: Those of `raw`.
        gpu_id: The GPU, or -1 for the CPU.
    """
    if steps is not None and steps < 1:
        raise UserError(f"--steps must be 1 or more, got {steps}")
    with claim_output(output, PIPELINE_OUTPUT, [teacher, train, dev, raw]):
        nlp = load_pipeline(teacher, gpu_id=gpu_id)
        student = find_components(nlp, teacher)
        if student.shim.module.is_quantized:
            raise UserError(f"{teacher} is int8: pass the pipeline that it was made from")
        layers, width = choose_size(student, layers, width)
        read_split = partial(read_gold, lang=nlp.meta["lang"], format=format, encoding=encoding)
        train_records, dev_records = read_split(train), read_split(dev)
        _validate_labels(train_records, student, teacher)
        options = {"format": raw_format, "encoding": raw_encoding}
        raw_texts = (
            read_texts(raw, column=raw_column, option_names=RAW_OPTION_NAMES, **options)
            if raw
            else []
        )
        inputs = (*train_records, None, *dev_records, None, *raw_texts, layers, width, steps)
        fingerprint = compute_fingerprint(find_pipeline_directory(teacher), *map(repr, inputs))
        if metrics := read_saved_metrics(output, fingerprint):
            return metrics

        corpus = AugmentedCorpus(nlp, train_records, raw_texts)
        steps = steps or max(MIN_STEPS, ceil(EPOCHS * corpus.tokens_per_epoch / BATCH_TOKENS))
        teacher_metrics = evaluate_dev(nlp, dev_records)
        logger.info("Teacher: %s", teacher_metrics)
        texts = [record.text for record in train_records]
        teacher_nlp = _load_teacher(teacher, texts, dev_records, teacher_metrics.f1, gpu_id)

        fix_random_seed(0)
        width_ratio = student.shim.spec["width"] / width
        learning_rate = min(LEARNING_RATE * width_ratio**1.5, MAX_LEARNING_RATE)
        sample = sample_texts(texts, SAMPLE_CHARACTERS)
        targets = initialize_student(student, lambda: list(nlp.pipe(sample)), layers, width)
        _configure_training(nlp, student, steps, learning_rate)
        run_directory = get_sibling_path(output.resolve(), "run")
        context = add_distillation_loss(
            teacher_nlp, find_components(teacher_nlp, teacher), student, targets
        )
        dev_corpus = partial(to_examples, records=dev_records)
        fit_pipeline(nlp, corpus, dev_corpus, run_directory, fingerprint, loop_context=context)

        # From disk, since a run that had finished earlier leaves `nlp` untrained.
        student_nlp = load_pipeline(run_directory / BEST_DIRECTORY, gpu_id=gpu_id)
        metrics = teacher_metrics, evaluate_dev(student_nlp, dev_records)
        save_student(student_nlp, teacher_nlp, output, fingerprint, metrics)
        shutil.rmtree(run_directory)
    return metrics


def _validate_labels(
    records: list[Record], student: DistillationComponents, teacher: str | Path
) -> None:
    known_labels = set(student.tagger.labels)
    for record in records:
        if unknown_labels := {entity.label for entity in record.entities} - known_labels:
            raise UserError(
                f"{format_location(record.file, record.line)}: {teacher} does not know the label "
                f"{min(unknown_labels)!r}: pass its training data, or first train it on this data"
            )


def _load_teacher(
    name: str | Path, texts: list[str], dev: list[Record], f1: float, gpu_id: int
) -> Language:
    """The teacher takes most of a step's time, so on a CPU it is int8 unless its F1 falls."""
    nlp = load_pipeline(name, gpu_id=gpu_id)
    if gpu_id >= 0:
        set_gpu_allocator("pytorch")
        return nlp
    create_quantizer(find_components(nlp, name).shim, nlp, texts).rebuild_module()
    return nlp if evaluate_dev(nlp, dev).f1 >= f1 - MAX_INT8_LOSS else load_pipeline(name)


def _configure_training(
    nlp: Language, student: DistillationComponents, steps: int, learning_rate: float
) -> None:
    # The teacher's value. Imported and format 1 teachers have none.
    augmentation = nlp.config.interpolate()["training"]["batcher"].get("augmentation", 0.0)
    evaluation_count = max(3, ceil(steps / MAX_EVALUATION_INTERVAL))
    nlp.config["training"] = DEFAULT_CONFIG["training"] | {
        "dropout": 0.0,
        "patience": 0,
        "max_epochs": -1,
        "max_steps": steps,
        "eval_frequency": ceil(steps / evaluation_count),
        "score_weights": {"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0},
        "frozen_components": [
            name for name in nlp.pipe_names if name not in student.trainable_components
        ],
        "batcher": {"@batchers": "spacy-bert-crf.Batcher.v1", "augmentation": augmentation},
        "optimizer": {
            "@optimizers": "spacy-bert-crf.AdamW.v1",
            "steps": "${training.max_steps}",
            "transformer_rate": learning_rate,
        },
    }
