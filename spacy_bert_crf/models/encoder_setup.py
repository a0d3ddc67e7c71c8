"""Adding the parts that a pretrained checkpoint lacks: whitespace embeddings and exit heads."""

import torch

from spacy_bert_crf.layers.exits import EarlyExits, choose_exit_layers
from spacy_bert_crf.models.pretrained import EncoderState
from spacy_bert_crf.tokenization.whitespace import Gap, get_fallback_mark
from spacy_bert_crf.tokenization.wordpieces import WordpieceEncoder


def add_whitespace_embeddings(checkpoint: EncoderState, *, unspaced: bool) -> EncoderState:
    """Give a BERT one learned wordpiece for each `Gap`, initialized from punctuation."""
    spec, weights = checkpoint
    encoder = WordpieceEncoder(spec["tokenizer"], spec["unknown"], "layout")
    ids = [encoder.encode_word(get_fallback_mark(gap, unspaced))[0] for gap in Gap]
    embeddings = weights["network.words.weight"][torch.tensor(ids)]
    bert = spec["bert"] | {"num_whitespace_embeddings": len(Gap)}
    return spec | {"bert": bert}, weights | {"network.whitespace_embeddings.weight": embeddings}


def add_exit_heads(checkpoint: EncoderState) -> EncoderState:
    """Give a BERT untrained exit heads, if it is deep enough."""
    spec, weights = checkpoint
    if not (layers := choose_exit_layers(spec["bert"]["layers"])):
        return checkpoint
    state = EarlyExits(layers=layers, width=spec["width"]).state_dict(prefix="network.exits.")
    return spec | {"bert": spec["bert"] | {"exit_layers": layers}}, weights | state
