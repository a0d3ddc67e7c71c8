"""TagLM's token vectors (Peters et al., 2017): an encoder concatenated with a language model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from spacy.tokens import Doc
from thinc.api import Model, Ragged

from spacy_bert_crf.models.tagger import concatenate_ragged


def build_taglm(embed: Model, encoder: Model, language_model: Model) -> Model:
    """Concatenate `encoder(embed(docs))` with `language_model(docs)`, which gets no gradient."""
    return Model("taglm", _forward, init=_initialize, layers=[embed, encoder, language_model])


def _initialize(model: Model, X: list[Doc], Y: Any = None) -> None:
    embed, encoder, language_model = model.layers
    language_model.initialize(X=X)
    encoder.initialize(X=concatenate_ragged(model, embed.initialize(X=X).predict(X)))


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Any], Callable]:
    embed, encoder, language_model = model.layers
    xp, boundaries = model.ops.xp, np.cumsum([len(doc) for doc in docs])[:-1].tolist()
    embedded, backprop_embed = embed(docs, is_train)
    encoded, backprop_encoder = encoder(concatenate_ragged(model, embedded), is_train)
    pretrained = concatenate_ragged(model, language_model.predict(docs))

    def backprop(gradients: list[Any]) -> Any:
        d_encoded = Ragged(xp.concatenate(gradients)[:, : encoded.data.shape[1]], encoded.lengths)
        return backprop_embed(xp.split(backprop_encoder(d_encoded).data, boundaries))

    return xp.split(xp.hstack([encoded.data, pretrained.data]), boundaries), backprop
