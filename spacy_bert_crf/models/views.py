"""The Docs that a tok2vec reads: the input Docs, or the same texts by character."""

from typing import Any

from spacy.tokens import Doc
from spacy_transformers.layers import TransformerListener
from thinc.api import Model

from spacy_bert_crf.models.transformer_data import DocData, hash_tokens
from spacy_bert_crf.models.vectors import find_listener
from spacy_bert_crf.schemes.extensions import TRF_DATA
from spacy_bert_crf.tokenization.characters import split_characters
from spacy_bert_crf.util.errors import UserError

MISSING_TRANSFORMER = (
    "ner_crf listens to a transformer, and none has run before it. Put the `transformer` "
    "component earlier in the pipeline and do not disable or exclude it. When you source "
    "ner_crf, source its transformer too, or call nlp.replace_listeners first. "
    "To freeze a transformer that is not sourced, set its model's frozen to 1"
)


def validate_trf_data(model: Model, docs: list[Doc]) -> None:
    """Raise UserError where the listener in `model` would return zeros or misaligned rows."""
    if not model.layers or find_listener(model.layers[0]) is None:
        return
    encoder_id = model.attrs["identity"]
    for doc in filter(len, docs):
        if (data := _get_trf_data(doc)) is None:
            raise UserError(MISSING_TRANSFORMER)
        is_packed = isinstance(data, DocData)
        if data.token_hash != hash_tokens(doc) if is_packed else len(data.align) != len(doc):
            raise UserError(
                "the Doc's tokens have changed since the transformer ran. Move the component "
                "that merges or splits tokens before the transformer, or after ner_crf"
            )
        if encoder_id and is_packed and data.encoder_id != encoder_id:
            raise UserError(
                "doc._.trf_data comes from a transformer that ner_crf was not trained with. Put "
                "ner_crf directly after its own transformer, or call nlp.replace_listeners"
            )


def build_views(model: Model, docs: list[Doc], is_train: bool) -> list[Doc]:
    """Return the Doc that the tagger `model` reads for each of `docs`.

    A listener's transformer output is realigned to the views. In training, this also stores the
    encoder's ID and its token unit in `model`.
    """
    listener = find_listener(model.layers[0])
    if listener is None:
        return list(map(split_characters, docs)) if model.attrs["reads_characters"] else docs
    is_listening = is_train and listener._outputs is not None
    batch: list[Any] = (
        list(listener._outputs or ()) if is_listening else [*map(_get_trf_data, docs)]
    )
    if is_train:
        if any(data is None for data in batch):
            raise UserError(
                f"{MISSING_TRANSFORMER}. One in frozen_components must also be in "
                "[training] annotating_components"
            )
        packed = next((data for data in batch if isinstance(data, DocData)), None)
        model.attrs["identity"] = packed.encoder_id if packed else ""
        # After `replace_listeners`, the tagger must read the same tokens.
        model.attrs["reads_characters"] = bool(packed and packed.reads_characters)
    views = list(docs)
    for index, (doc, data) in enumerate(zip(docs, batch)):
        if isinstance(data, DocData) and data.reads_characters:
            views[index] = split_characters(doc)
            if views[index] is not doc:
                user_data: dict[Any, Any] = views[index].user_data
                user_data[TRF_DATA] = batch[index] = data.by_character()
    if is_listening and views != docs:
        listener.verify_inputs(docs)
        listener.receive(TransformerListener.get_batch_id(views), batch, listener._backprop)
    return views


def _get_trf_data(doc: Doc) -> Any:
    user_data: dict[Any, Any] = doc.user_data
    return user_data.get(TRF_DATA)
