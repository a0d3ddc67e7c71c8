"""Early exit, against a direct computation on one window at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from spacy_bert_crf.layers.bert import Bert
from spacy_bert_crf.layers.exits import MARGIN
from spacy_bert_crf.layers.packing import group_lengths

CONFIG = {"vocab_size": 30, "max_positions": 40, "embedding_width": 8, "width": 8}
CONFIG |= {"intermediate_width": 16, "num_heads": 2, "num_layers": 3, "eps": 1e-12}


@pytest.fixture(scope="module")
def bert():
    torch.manual_seed(0)
    bert = Bert(**CONFIG, precision="float32", has_embedding_projection=False, exit_layers=[1, 2])
    for tensor in [*bert.parameters(), bert.exits.outside_state]:
        torch.nn.init.normal_(tensor, std=0.5)
    return bert.eval().requires_grad_(False)


def encode_window(bert, ids):
    active, states = torch.arange(len(ids)), bert.embed_ids(ids, [(1, len(ids))])
    for index, block in enumerate(bert.blocks):
        if len(active):
            states = block(states, [(1, len(active))])
        if len(active) and index < 2:
            is_special = (active == 0) | (active == len(ids) - 1)
            is_uncertain = bert.exits.heads[index](states).sigmoid() >= bert.exits.thresholds[index]
            uncertain = active[is_uncertain & ~is_special]
            is_kept = ((active[:, None] - uncertain).abs() <= MARGIN).any(dim=1)
            is_kept |= is_special & bool(len(uncertain))
            active, states = active[is_kept], states[is_kept]
    return bert.exits.outside_state.repeat(len(ids), 1).index_copy(0, active, states)


@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=4), st.sampled_from([0.1, 0.5, 0.8, 0.95, 1])
)
def test_packed_exits_match_single_windows(bert, lengths, threshold):
    bert.exits.thresholds.fill_(threshold)
    ids = torch.from_numpy(np.random.default_rng(0).integers(30, size=sum(lengths)))
    actual, _ = bert.forward_with_exits(ids, group_lengths(lengths), (1, 1))
    expected = torch.cat([encode_window(bert, window) for window in ids.split(lengths)])
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_threshold_zero_is_full_depth(bert):
    bert.exits.thresholds.zero_()
    ids = torch.arange(20)
    torch.testing.assert_close(
        bert.forward_with_exits(ids, [(2, 10)], (1, 1))[0], bert(ids, [(2, 10)])
    )
