"""IOB1 checkpoints: I opens an entity, and B only separates two adjacent ones of one label."""

from collections.abc import Sequence
from typing import Any

import torch
from thinc.api import Model
from torch import Tensor

from spacy_bert_crf.importing.labels import CheckpointTags
from spacy_bert_crf.layers.decoders import CRFDecoder, Scores
from spacy_bert_crf.models.parts import build_crf
from spacy_bert_crf.schemes.scheme import Scheme

# A checkpoint is IOB1 if B has less than this fraction of I's weight on a text's first word.
MAX_BEGIN_RATIO = 0.1
# The number of random texts, and of wordpieces in each.
_SAMPLE_SHAPE = (192, 4)


class IOB1Decoder(CRFDecoder):
    """A CRF over BIO tags, in which either of a label's two rows can open an entity."""

    def forward(self, emissions: Tensor, lengths: Sequence[int], scheme: Scheme) -> Scores:
        """`emissions` is (rows, tags): O, then B and I of each label."""
        merged = emissions.clone()
        begin, inside = scheme.first.tolist(), scheme.middle.tolist()
        merged[:, begin] = torch.logaddexp(emissions[:, begin], emissions[:, inside])
        return super().forward(merged, lengths, scheme)


def build_iob1_crf() -> Model:
    """Build the decoder of an imported IOB1 checkpoint."""
    model: Any = build_crf()
    model.shims[0].factory = IOB1Decoder
    return model


def detect_iob1(model: Any, tokenizer: Any, tags: CheckpointTags) -> bool:
    """Return whether `model` opens entities with I, which its `id2label` does not show.

    A text's first word is never I in BIO, and never B in IOB1. The texts are seeded random
    wordpieces, so that the test depends on no language or domain.
    """
    pairs = [(rows["B"], rows["I"]) for rows in tags.rows.values() if rows.keys() == {"B", "I"}]
    if tags.scheme_name != "BIO" or not pairs:
        return False
    vocab = tokenizer.get_vocab()
    ids = torch.tensor(sorted(i for word, i in vocab.items() if word.lstrip("Ġ▁").isalpha()))
    generator = torch.Generator().manual_seed(0)
    input_ids = torch.tensor(tokenizer("a")["input_ids"]).repeat(_SAMPLE_SHAPE[0], 1)
    words = ids[torch.randint(len(ids), _SAMPLE_SHAPE, generator=generator)]
    with torch.inference_mode():
        logits = model(torch.cat([input_ids[:, :1], words, input_ids[:, -1:]], dim=1)).logits
    # The square discounts the small probabilities that every tag has on every token.
    weights = logits[:, 1].softmax(dim=-1).square().sum(dim=0)
    begin_weight, inside_weight = weights[torch.tensor(pairs)].sum(dim=0).tolist()
    return begin_weight < MAX_BEGIN_RATIO * inside_weight
