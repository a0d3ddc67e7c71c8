"""Validating the train and dev corpora, and adapting the pipeline to them."""

import logging

from spacy.language import Language
from spacy.util import resolve_dot_names

from spacy_bert_crf.corpus.language import detect_language
from spacy_bert_crf.pipeline.component import EntityTagger
from spacy_bert_crf.pipeline.targets import collect_gold_labels
from spacy_bert_crf.schemes.documents import get_entity_spans
from spacy_bert_crf.training.continuing import (
    CorpusReader,
    disable_unsuited_augmentation,
    mask_unannotated_labels,
)
from spacy_bert_crf.training.plan import plan_schedule
from spacy_bert_crf.util.errors import UserError

logger = logging.getLogger(__name__)

# With fewer, the 95% interval of an F1 near 80 is over 20 points wide.
MIN_DEV_ENTITIES = 50


def prepare_corpora(nlp: Language, *, check_language: bool) -> tuple[CorpusReader, CorpusReader]:
    """Return the train and dev readers, after setting the schedule and labels of `nlp` from them.

    Args:
        nlp: An initialized pipeline.
        check_language: Refuse data in another language if `nlp.lang` is the default, "zh".
    """
    config = nlp.config.interpolate()
    training = config["training"]
    train, dev = resolve_dot_names(config, [training["train_corpus"], training["dev_corpus"]])
    train_examples, dev_examples = list(train(nlp)), list(dev(nlp))
    for split, examples in (("train", train_examples), ("dev", dev_examples)):
        if not any(map(len, examples)):
            raise UserError(f"the {split} data contains no text: check --paths.{split}")
    if check_language and nlp.lang == "zh" and (lang := detect_language(train_examples)) != "zh":
        raise UserError(
            f"nlp.lang is 'zh', but the train data looks like {lang!r}: pass --nlp.lang {lang}, "
            "or --nlp.lang zh if it is Chinese"
        )
    disable_unsuited_augmentation(nlp)
    plan_schedule(nlp, train_examples, dev_examples)
    taggers = get_trainable_taggers(nlp)
    train_labels, dev_labels = map(collect_gold_labels, (train_examples, dev_examples))
    if taggers and not dev_labels:
        raise UserError("the dev data has no entities, so it cannot select a model: label some")
    entity_count = sum(len(get_entity_spans(example.reference)) for example in dev_examples)
    if taggers and entity_count < MIN_DEV_ENTITIES:
        logger.warning(f"The dev data has only {entity_count} entities, so its F1 is unreliable")
    if config.get("vars", {}).get("keep_unmarked_labels"):
        model_labels = {label for tagger in taggers for label in tagger.labels}
        train = mask_unannotated_labels(train, "train", model_labels, {*train_labels})
        dev = mask_unannotated_labels(dev, "dev", model_labels, {*train_labels, *dev_labels})
    for tagger in taggers:
        tagger.fit_structure(train_examples)
    return train, dev


def get_trainable_taggers(nlp: Language) -> list[EntityTagger]:
    """Return the `ner_crf` components that are not in `training.frozen_components`."""
    frozen = nlp.config.interpolate()["training"]["frozen_components"]
    return [p for name, p in nlp.pipeline if isinstance(p, EntityTagger) and name not in frozen]
