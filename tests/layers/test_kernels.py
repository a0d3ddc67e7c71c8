"""int8 products, the fused Numba kernels and bf16, against torch's public operators."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from spacy_bert_crf.layers import kernels
from spacy_bert_crf.layers.attention import _attend_padded, compute_attention
from spacy_bert_crf.layers.dense import Dense
from spacy_bert_crf.layers.dropout import Dropout
from spacy_bert_crf.layers.fused.block import add_and_normalize, attend_and_quantize
from spacy_bert_crf.layers.fused.products import apply_mlp
from spacy_bert_crf.layers.int8 import Int8Dense
from spacy_bert_crf.layers.packing import group_lengths
from spacy_bert_crf.quantization.weights import quantize_dense, quantize_matrix
from tests import tiny

SATURATION_CHECK = """
import sys, torch
from spacy_bert_crf.layers import kernels
if not kernels.has_int8():
    sys.exit(3)
weight, ones = torch.load(sys.argv[1]), torch.ones(96)
inputs = torch.full((33, 128), 255, dtype=torch.uint8)
output = kernels.create_int8_kernel(weight, ones, ones, gelu=False, output=torch.float32)(inputs)
assert output.equal(inputs.float() @ weight.float().T + 1)
"""


def quantize_with_torch(values, quantizer):
    return (values * quantizer[0] + quantizer[1]).clamp(0, 255)


@pytest.mark.parametrize("isa", ["ALL", "AVX2"])
def test_int8_products_never_saturate(isa, tmp_path):
    torch.manual_seed(0)
    torch.save(quantize_matrix(torch.rand(96, 128))[0], tmp_path / "weight")
    command = [sys.executable, "-c", SATURATION_CHECK, tmp_path / "weight"]
    exit_code = subprocess.run(command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": isa}).returncode
    if exit_code == 3:
        pytest.skip("this CPU has no int8 products")
    assert exit_code == 0


def test_adjacent_weights_fit_sixteen_bits():
    torch.manual_seed(0)
    weight, _ = quantize_matrix(torch.randn(200, 64))
    assert 127 <= weight.int().view(200, -1, 2).sum(dim=2).abs().max() <= 128


@pytest.mark.parametrize("per_tensor", [False, True])
def test_int8_layer_is_close(per_tensor, kernel_kind):
    torch.manual_seed(0)
    dense, inputs = Dense(64, 48, gelu=True, precision="float32").eval(), torch.randn(100, 64) + 1
    for parameter in dense.requires_grad_(False).parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    layer = Int8Dense(dense).eval()
    layer.load_state_dict(quantize_dense(dense.weight, dense.bias, inputs, per_tensor=per_tensor))
    expected = kernels.apply_linear(inputs, dense.weight, dense.bias, True)
    torch.testing.assert_close(dense(inputs), expected)
    torch.testing.assert_close(layer(inputs), expected, atol=0.06, rtol=0)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5))
def test_attention_implementations_agree(lengths):
    torch.manual_seed(0)
    qkv = 3 * torch.randn(sum(lengths), 3 * 24)
    quantizer = torch.stack([torch.rand(24) * 20, torch.full((24,), 128.0)])
    expected = compute_attention(qkv, group_lengths(lengths), 3, Dropout().eval())
    torch.testing.assert_close(_attend_padded(qkv, group_lengths(lengths), 3, 0), expected)
    actual = np.empty(expected.shape, np.uint8)
    attend_and_quantize(qkv.numpy(), np.array(lengths), 3, quantizer.numpy(), actual)
    np.testing.assert_allclose(actual, quantize_with_torch(expected, quantizer), atol=0.51)


def test_fused_layer_norm_matches_torch():
    torch.manual_seed(0)
    update, residual, norm = torch.randn(7, 50), torch.randn(7, 50) + 30, torch.randn(2, 50)
    quantizer = torch.stack([torch.rand(50) * 90, torch.full((50,), 128.0)])
    expected, quantized = (
        functional.layer_norm(update + residual, [50], *norm),
        np.empty((7, 50), np.uint8),
    )
    add_and_normalize(
        update.numpy(), residual.numpy(), norm.numpy(), 1e-5, quantizer.numpy(), quantized
    )
    torch.testing.assert_close(update, expected, atol=1e-4, rtol=0)
    np.testing.assert_allclose(quantized, quantize_with_torch(expected, quantizer), atol=0.51)


@given(st.integers(1, 9), st.integers(1, 70))
def test_fused_mlp_matches_torch(row_count, neuron_count):
    torch.manual_seed(0)
    shapes = [
        (row_count, 20),
        (20, neuron_count),
        (neuron_count,),
        (neuron_count, 3),
        (row_count, 3),
    ]
    inputs, up, bias, down, output = tensors = list(map(torch.randn, shapes))
    expected = output + functional.gelu(inputs @ up + bias) @ down
    apply_mlp(*(tensor.numpy() for tensor in tensors))
    torch.testing.assert_close(output, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kernel_kind", ["portable"], indirect=True)
def test_bf16_learns_and_predicts(build_pipeline, kernel_kind, monkeypatch):
    monkeypatch.setattr(kernels, "has_bf16", lambda: True)
    nlp = build_pipeline({"vars.precision": "auto", "training.max_steps": 40})
    batch, optimizer = tiny.make_examples(nlp), nlp.resume_training()
    for _ in range(40):
        nlp.update(batch, sgd=optimizer)
        optimizer.step_schedules()
    assert nlp.evaluate(batch)["ents_f"] == 1
