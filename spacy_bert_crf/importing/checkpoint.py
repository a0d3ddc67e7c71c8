"""From a Hugging Face token-classification checkpoint to a saved pipeline."""

import json
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language

from spacy_bert_crf.importing.head import copy_head, get_classifier
from spacy_bert_crf.importing.iob1 import detect_iob1
from spacy_bert_crf.importing.labels import parse_labels
from spacy_bert_crf.models.pretrained import convert_checkpoint
from spacy_bert_crf.models.pretrained_hub import find_checkpoint_directory
from spacy_bert_crf.models.pretrained_loading import Checkpoint, load_checkpoint
from spacy_bert_crf.models.transformer import get_encoder_shim
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import replace_directory
from spacy_bert_crf.util.languages import HAN
from spacy_bert_crf.util.loading import is_pipeline_entry
from spacy_bert_crf.util.outputs import OutputKind, claim_output

# The key in meta.json that records the checkpoint, its scheme and its segmentation.
META_KEY = "imported"
# Chinese vocabularies are mostly Han, and multilingual BERT's is under a fifth.
_MIN_HAN_FRACTION = 0.3
_MAX_MONOLINGUAL_VOCAB_SIZE = 60_000


def import_checkpoint(
    checkpoint: str | Path,
    output: str | Path,
    *,
    lang: str | None = None,
    characters: bool = False,
    iob1: bool | None = None,
) -> Language:
    """Convert a fine-tuned token classifier to a pipeline, save it and return it.

    Args:
        checkpoint: A Hugging Face model name or a directory.
        output: The pipeline's directory. Only an earlier import is replaced.
        lang: The language code. By default "zh", "en" or "xx", according to the vocabulary.
        characters: Label each character, Latin letters and digits included, in place of each word.
        iob1: Whether a checkpoint with B and I tags opens entities with I. None detects it.
    """
    name, output = str(checkpoint), Path(output)
    if lang is not None:
        try:
            spacy.util.get_lang_class(lang)
        except ImportError:
            raise UserError(f"lang {lang!r} is unknown: pass a code such as zh, en or xx") from None
    kind = OutputKind("an imported pipeline", _is_imported_entry, is_directory=True)
    with claim_output(output, kind, [find_checkpoint_directory(name)]):
        loaded = load_checkpoint(name, "AutoModelForTokenClassification")
        try:
            nlp = _create_pipeline(name, loaded, lang, characters, iob1)
        except UserError as error:
            raise UserError(f"cannot import checkpoint {name!r}: {error}") from None
        with replace_directory(output) as directory:
            nlp.to_disk(directory)
    return nlp


def _is_imported_entry(path: Path) -> bool:
    meta = json.loads((path.parent / "meta.json").read_bytes())
    # A student of an imported pipeline inherits its meta, and adds a learning curve.
    return is_pipeline_entry(path) and META_KEY in meta and "learning_curve" not in meta


def _create_pipeline(
    name: str, checkpoint: Checkpoint, lang: str | None, characters: bool, iob1: bool | None
) -> Language:
    classifier, tags = get_classifier(checkpoint), parse_labels(checkpoint.model.config.id2label)
    segmentation = "characters" if characters else _choose_segmentation(checkpoint)
    if iob1 and tags.roles != {"B", "I"}:
        raise UserError(f"--iob1 needs B and I tags only, but it has {sorted(tags.roles)}")
    is_iob1 = detect_iob1(checkpoint.model, checkpoint.tokenizer, tags) if iob1 is None else iob1
    spec, weights = convert_checkpoint(checkpoint)

    tokenizer = {"@tokenizers": "spacy-bert-crf.PretrainedTokenizer.v1"}
    settings = {"tokenizer": tokenizer | {"segmentation": segmentation}, "batch_size": 256}
    nlp = spacy.blank(lang or _guess_language(checkpoint.tokenizer), config={"nlp": settings})
    encoder_config = {
        "@architectures": "spacy-bert-crf.Transformer.v1",
        "name": name,
        "window": spec["positions"],
        "preprocessing": "verbatim",
    }
    transformer: Any = nlp.add_pipe(
        "transformer", config={"model": encoder_config, "max_batch_items": 65536}
    )
    get_encoder_shim(transformer.model).build(spec | {"preprocessing": "verbatim"}, weights)
    transformer.model.set_dim("nO", spec["width"])
    tagger_config = {
        "@architectures": "spacy-bert-crf.Tagger.v1",
        "tok2vec": {
            "@architectures": "spacy-transformers.TransformerListener.v1",
            "pooling": {"@layers": "reduce_first.v1"},
        },
        "encoder": {"@architectures": "spacy-bert-crf.NoEncoder.v1"},
        "decoder": {"@architectures": f"spacy-bert-crf.{'IOB1CRF' if is_iob1 else 'CRF'}.v1"},
    }
    tagger: Any = nlp.add_pipe(
        "ner_crf", config={"model": tagger_config, "scheme": tags.scheme_name}
    )
    nlp.add_pipe("trf_data_cleaner", name="doc_cleaner")
    for label in tags.rows:
        tagger.add_label(label)
    nlp.initialize()
    tagger.model.attrs["reads_characters"] = False
    copy_head(classifier, tags, tagger, is_iob1=is_iob1)
    scheme = "IOB1" if is_iob1 else "".join(role for role in "BIOES" if role in {*tags.roles, "O"})
    nlp.meta[META_KEY] = {"checkpoint": name, "scheme": scheme, "segmentation": segmentation}
    return nlp


def _choose_segmentation(checkpoint: Checkpoint) -> str:
    if checkpoint.uses_jieba:
        raise UserError(
            "its RoFormerTokenizer segments words with jieba, which a pipeline cannot store. If it "
            "was fine-tuned on single characters, pass --characters"
        )
    pre_tokenizer = repr(checkpoint.tokenizer.backend_tokenizer.pre_tokenizer)
    if "ByteLevel" in pre_tokenizer:
        return "byte_level"
    return "sentencepiece" if "Metaspace" in pre_tokenizer else "bert"


def _guess_language(tokenizer: Any) -> str:
    vocab = {wordpiece.lstrip("#Ġ▁") for wordpiece in tokenizer.get_vocab()}
    if sum(bool(HAN.search(wordpiece)) for wordpiece in vocab) >= _MIN_HAN_FRACTION * len(vocab):
        return "zh"
    is_english = {"although", "whether", "themselves"} <= vocab
    return "en" if is_english and len(vocab) <= _MAX_MONOLINGUAL_VOCAB_SIZE else "xx"
