"""The registered transformer architecture, for the stock `transformer` component."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy_transformers import TransformerData
from spacy_transformers.layers import split_trf_batch, trfs2arrays
from thinc.api import Model, chain, reduce_mean, to_numpy

from spacy_bert_crf.layers.encoder import Encoder
from spacy_bert_crf.models.encoder_setup import add_exit_heads, add_whitespace_embeddings
from spacy_bert_crf.models.pretrained import read_checkpoint
from spacy_bert_crf.models.shim import TorchShim
from spacy_bert_crf.models.transformer_data import BatchData, DocData, concatenate_windows
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.languages import UNSPACED_LANGUAGES, get_default_encoder
from spacy_bert_crf.util.loading import get_model_nodes

NAME = "spacy-bert-crf.transformer"
DEFAULT_WINDOW = 96
DEFAULT_FROZEN = 0.17
# A Doc with more wordpieces is encoded on demand, which bounds the memory of a batch.
MAX_EAGER_WORDPIECES = 384
# The weight of each exit head's cross-entropy, beside the tagger's loss.
EXIT_LOSS_WEIGHT = 0.2


def build_transformer(
    name: str | None = None,
    layers: int | None = None,
    window: int = DEFAULT_WINDOW,
    precision: str = "auto",
    frozen: float = DEFAULT_FROZEN,
    early_exit: bool = True,
    preprocessing: Literal["layout", "verbatim"] = "layout",
    lang: str | None = None,
) -> Model:
    """Build a model from Docs to a `FullTransformerBatch`.

    Args:
        name: A Hugging Face model or directory, read only at initialization. By default, the
            BERT of `lang`.
        layers: Keep only the first so many blocks. 0 leaves the embeddings.
        window: Whole sentences share a window of up to this many wordpieces.
        precision: "float32", or "auto" for half precision where it is native.
        frozen: The fraction of the blocks, from the bottom, that are not trained.
        early_exit: Train exit heads, and use them once `optimize` has set their thresholds.
        preprocessing: See `Preprocessing`. It is fixed at initialization.
        lang: The language code. The stock component initializes its model on a Doc without one.
    """
    if not 0 <= frozen <= 1:
        raise UserError(f"the transformer's frozen must be in [0, 1], got {frozen}")
    if window < 1:
        raise UserError(f"the transformer's window must be positive, got {window}")

    factory = partial(
        Encoder,
        window=window,
        precision=precision,
        frozen=frozen,
        early_exit=early_exit,
    )
    return Model(
        NAME,
        _forward,
        init=partial(_initialize, name, layers, preprocessing, lang, early_exit and frozen < 1),
        dims={"nO": None},
        shims=[TorchShim(factory, "bert")],
        attrs={
            "dropout_rate": 0.0,
            "replace_listener": _replace_listener,
            "replace_listener_cfg": _replace_listener_config,
        },
    )


def build_tok2vec(
    name: str | None = None,
    layers: int | None = None,
    window: int = DEFAULT_WINDOW,
    precision: str = "auto",
    frozen: float = DEFAULT_FROZEN,
    early_exit: bool = True,
    preprocessing: Literal["layout", "verbatim"] = "layout",
    lang: str | None = None,
    pooling: Model | None = None,
    grad_factor: float = 1.0,
) -> Model:
    """Build a component's own transformer, with the structure of a replaced listener.

    `pooling` and `grad_factor` are a listener's arguments, and the others `build_transformer`'s.
    """
    transformer = build_transformer(
        name, layers, window, precision, frozen, early_exit, preprocessing, lang
    )
    return chain(_replace_listener(transformer), trfs2arrays(pooling or reduce_mean(), grad_factor))


def find_transformer_nodes(nlp: Language) -> list[Model]:
    """Return each transformer of this architecture in `nlp`, once."""
    return list({node.id: node for node in get_model_nodes(nlp) if node.name == NAME}.values())


def get_encoder_shim(model: Model) -> TorchShim:
    """Return the shim that holds the `Encoder` of a transformer node."""
    (shim,) = model.shims
    assert isinstance(shim, TorchShim)
    return shim


def _initialize(
    name: str | None,
    layers: int | None,
    preprocessing: str,
    lang: str | None,
    has_exit_heads: bool,
    model: Model,
    X: Any = None,
    Y: Any = None,
) -> None:
    shim = get_encoder_shim(model)
    if shim.is_built:
        return
    lang = lang or (X[0].lang_ if X else None) or "zh"
    spec, weights = read_checkpoint(name or get_default_encoder(lang), layers)
    checkpoint = spec | {"preprocessing": preprocessing}, weights
    if "bert" in spec and preprocessing == "layout":
        checkpoint = add_whitespace_embeddings(checkpoint, unspaced=lang in UNSPACED_LANGUAGES)
    if "bert" in spec and has_exit_heads:
        checkpoint = add_exit_heads(checkpoint)
    shim.build(*checkpoint)
    model.set_dim("nO", shim.module.width)


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[BatchData, Callable]:
    shim = get_encoder_shim(model)
    if shim.module.is_quantized and is_train:
        raise UserError(
            "an int8 transformer cannot learn: train from model-best, then optimize again"
        )
    data = [DocData(shim, doc) if len(doc) else TransformerData.empty() for doc in docs]
    batch = BatchData.from_doc_data(docs, data)
    eager = [
        item
        for item in data
        if isinstance(item, DocData)
        and (is_train or len(item.encoding.ids) <= MAX_EAGER_WORDPIECES)
    ]
    if not eager:
        return batch, lambda gradient: []

    dropout = model.attrs["dropout_rate"] if is_train else None
    (vectors, *exit_logits), backprop = shim.run(*concatenate_windows(eager), dropout=dropout)
    targets = np.full(len(vectors), np.nan, np.float32)
    offsets = accumulate((len(item.encoding.ids) for item in eager), initial=0)
    for item, (start, end) in zip(eager, pairwise(offsets)):
        # A copy, so that one retained Doc does not hold its whole batch.
        item.vectors = vectors[start:end].copy()
        item.exit_targets = targets[start:end] if exit_logits else None

    def backprop_batch(gradient: Any) -> list[Any]:
        exit_gradients = []
        if exit_logits:
            is_supervised = not np.isnan(targets).all()
            shim.module.network.exits.is_supervised.fill_(is_supervised)
            if is_supervised:
                errors = 0.5 + 0.5 * np.tanh(to_numpy(exit_logits[0]) / 2) - targets[:, None]
                exit_gradients.append(np.nan_to_num(errors) * (EXIT_LOSS_WEIGHT / len(targets)))
        backprop(gradient, *exit_gradients)
        return []

    return batch, backprop_batch


def _replace_listener(model: Model) -> Model:
    return chain(model, split_trf_batch())


def _replace_listener_config(
    transformer: dict[str, Any], listener: dict[str, Any]
) -> dict[str, Any]:
    pooling = {key: value for key, value in listener.items() if key in {"pooling", "grad_factor"}}
    return {**transformer, **pooling, "@architectures": "spacy-bert-crf.Tok2VecTransformer.v1"}
