"""Fine-tuning a saved pipeline without losing its other components or labels."""

import logging
from collections.abc import Callable, Iterable, Iterator

from spacy.language import Language
from spacy.training import Example
from spacy.util import dict_to_dot
from thinc.api import Config

from spacy_bert_crf.models.transformer import find_transformer_nodes, get_encoder_shim
from spacy_bert_crf.schemes.record import COMPLETE_LABELS

logger = logging.getLogger(__name__)

type CorpusReader = Callable[[Language], Iterable[Example]]


def keep_tokenizer(config: Config, source_config: Config) -> None:
    """Replace the default tokenizer with an imported pipeline's, which its config fully defines."""
    tokenizer = source_config["nlp"]["tokenizer"]
    is_default = config["nlp"].get("tokenizer") == {"@tokenizers": "spacy-bert-crf.Tokenizer.v1"}
    if is_default and tokenizer["@tokenizers"] == "spacy-bert-crf.PretrainedTokenizer.v1":
        config["nlp"]["tokenizer"] = tokenizer


def disable_unsuited_augmentation(nlp: Language) -> None:
    """Turn augmentation off if an imported or format 1 encoder reads the text.

    Such an encoder ignores whitespace or reads it as punctuation, so it would learn from wrong
    labels, and augmented examples do not have an imported tokenizer's words.
    """
    batcher = nlp.config["training"]["batcher"]
    specs = [get_encoder_shim(node).spec for node in find_transformer_nodes(nlp)]
    if batcher.get("augmentation") and any(s.get("preprocessing") != "layout" for s in specs):
        logger.info('augmentation is off, since the encoder\'s preprocessing is not "layout"')
        batcher["augmentation"] = 0.0


def keep_other_components(config: Config, source_config: Config, source: str) -> None:
    """Add the components of pipeline `source` that `config` lacks, frozen and in their order."""
    names = config["nlp"]["pipeline"]
    for index, name in enumerate(source_config["nlp"]["pipeline"]):
        if name in names:
            continue
        names.insert(index, name)
        config["training"]["frozen_components"].append(name)
        if name in source_config["nlp"]["disabled"]:
            config["nlp"].setdefault("disabled", []).append(name)
        # A frozen listener needs a copy of the old transformer, since the shared one is updated.
        listeners = [
            key.removesuffix(".@architectures")
            for key, value in dict_to_dot(source_config["components"][name]).items()
            if str(value).startswith("spacy-transformers.TransformerListener")
        ]
        config["components"][name] = {"source": source, "replace_listeners": listeners}


def mask_unannotated_labels(
    corpus: CorpusReader, split: str, model_labels: set[str], annotated_labels: set[str]
) -> CorpusReader:
    """Return a reader whose examples are complete for `annotated_labels` only.

    The loss and the scores then ignore the other `model_labels`, so the model retains them.
    `split` names the corpus in the log.
    """
    if not annotated_labels or not (missing_labels := sorted(model_labels - annotated_labels)):
        return corpus
    logger.warning(
        f"The {split} data has no {', '.join(missing_labels)}, so these labels are treated as "
        "unannotated. If they do not occur in it, pass --vars.keep_unmarked_labels false"
    )

    def read_examples(nlp: Language) -> Iterator[Example]:
        for example in corpus(nlp):
            gold = example.reference
            is_complete = gold.has_annotation("ENT_IOB", require_complete=True)
            if is_complete and COMPLETE_LABELS not in gold.user_data:
                gold.set_ents(list(gold.ents), default="missing")
                gold.user_data[COMPLETE_LABELS] = tuple(sorted(annotated_labels))
            yield example

    return read_examples
