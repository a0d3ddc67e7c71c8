"""The fast layers against the slow ones that they stand in for."""

import pytest
import torch
from transformers import AutoModel

from spacy_bert_crf.layers.bert import Bert
from spacy_bert_crf.layers.cnn import Convolutions
from spacy_bert_crf.layers.dropout import Dropout
from spacy_bert_crf.layers.lstm import BiLSTM
from spacy_bert_crf.tokenization.windows import Window
from tests import tiny


@pytest.mark.parametrize("kind", ["bert", "roberta", "electra", "distilbert", "albert"])
def test_vectors_match_transformers(kind, tmp_path):
    name = tiny.save_encoder(tmp_path, kind, initializer_range=0.2)
    encoder, reference = tiny.load_encoder(name), AutoModel.from_pretrained(name)
    assert isinstance(encoder.network, Bert) == (kind != "albert")
    ids, boundaries = torch.arange(5, 35), [0, 7, 8, 15, 30]
    with torch.no_grad():
        (vectors,) = encoder(ids, [Window(a, a, b, b) for a, b in zip(boundaries, boundaries[1:])])
        for a, b in zip(boundaries, boundaries[1:]):
            expected = reference(torch.tensor([[2, *ids[a:b], 3]]))[0][0, 1:-1]
            torch.testing.assert_close(vectors[a:b], expected, atol=1e-4, rtol=0)


def test_frozen_fraction_applies_to_lowest_blocks(tiny_bert):
    trainable = [
        n for n, p in tiny.load_encoder(tiny_bert, 0.5).named_parameters() if p.requires_grad
    ]
    assert {name[:16] for name in trainable} == {"network.blocks.1"}


@pytest.mark.parametrize("training", [False, True])
def test_bilstm_matches_torch(training):
    torch.manual_seed(0)
    layer = BiLSTM(input_width=6, width=4, precision="float32").train(training)
    layer.dropout.p = 0
    reference = torch.nn.LSTM(6, 4, bidirectional=True)

    def reorder_gates(gates):
        return gates.unflatten(0, (4, 4))[[0, 1, 3, 2]].flatten(0, 1)

    lengths, x = [3, 1, 7, 3], torch.randn(14, 6)
    with torch.no_grad():
        for direction, (w_in, w_state, b_in, b_state) in enumerate(reference.all_weights):
            w_in[:] = reorder_gates(layer.gates.weight.chunk(2)[direction])
            b_in[:] = reorder_gates(layer.gates.bias.chunk(2)[direction])
            w_state[:], b_state[:] = reorder_gates(layer.recurrent[direction].T), 0
        expected = torch.cat([reference(part)[0] for part in x.split(lengths)])
        torch.testing.assert_close(layer(x, lengths), expected, atol=2e-5, rtol=0)


def test_convolutions_do_not_cross_sequences():
    torch.manual_seed(0)
    layer, x = (
        Convolutions(input_width=6, width=4, kernels=[2, 5], depth=2).eval(),
        torch.randn(9, 6),
    )
    separate = torch.cat([layer(part, [len(part)]) for part in x.split([1, 5, 3])])
    torch.testing.assert_close(layer(x, [1, 5, 3]), separate)


def test_dropout_keeps_the_mean():
    torch.manual_seed(0)
    y = Dropout(0.1)(torch.ones(100_001))
    assert y.mean() == pytest.approx(1, abs=0.01)
    assert (y == 0).float().mean() == pytest.approx(0.1, abs=0.01)
