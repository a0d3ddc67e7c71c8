"""The loss of a student: on gold labels, on the teacher's marginals and on its hidden states."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from spacy.language import Language
from spacy.training import Example

from spacy_bert_crf.crf.posterior import compute_kl_divergence
from spacy_bert_crf.crf.potentials import Potentials
from spacy_bert_crf.distillation.states import Target, add_hidden_state_loss
from spacy_bert_crf.distillation.student import DistillationComponents

# Above 1, the soft targets give more weight to the teacher's second choices.
TEMPERATURE = 2.0


@contextmanager
def add_distillation_loss(
    nlp: Language,
    teacher: DistillationComponents,
    student: DistillationComponents,
    targets: Sequence[Target],
) -> Iterator[None]:
    """In this context, each update of `student` also learns from `teacher`, a part of `nlp`."""

    def compute_loss(examples: Sequence[Example], scores: Potentials) -> tuple[float, Potentials]:
        docs = [example.predicted.copy() for example in examples]
        for name in teacher.trainable_components[:-1]:
            transformer: Any = nlp.get_pipe(name)
            docs = list(transformer.pipe(docs))
        soft_targets = teacher.tagger.restrict_for_loss(teacher.tagger.model.predict(docs))
        kl_divergence, kl_gradient = compute_kl_divergence(scores, soft_targets, TEMPERATURE)
        gold_loss, gold_gradient = student.tagger.compute_gold_loss(examples, scores)
        return gold_loss + kl_divergence, gold_gradient.add_scores(kl_gradient)

    student.bert.freeze(0)
    student.tagger.loss = compute_loss
    try:
        with add_hidden_state_loss(student.bert, teacher.bert, targets):
            yield
    finally:
        student.tagger.loss = None
