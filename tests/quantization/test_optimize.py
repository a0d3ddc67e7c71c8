"""`optimize`: int8 weights and early exits, chosen by agreement with the source pipeline."""

import numpy as np
import pytest
import spacy
import torch

from spacy_bert_crf.layers.block import Block
from spacy_bert_crf.layers.int8_block import Int8Block
from spacy_bert_crf.models.transformer import find_transformer_nodes, get_encoder_shim
from spacy_bert_crf.quantization import weights
from spacy_bert_crf.quantization.agreement import Reference
from spacy_bert_crf.quantization.optimize import create_quantizer, optimize_pipeline
from spacy_bert_crf.training.train import train_pipeline
from spacy_bert_crf.util.errors import UserError
from tests import tiny

ROWS = list(tiny.generate_sentences(340, 9))
ROWS += [{"text": "今天天气很好。", "ents": []}] * 60
TEXTS = [row["text"] for row in ROWS]
FULL_DEPTH = {"components.transformer.model.early_exit": False}


def get_shim(nlp):
    return get_encoder_shim(find_transformer_nodes(nlp)[0])


def predict(nlp, texts=TEXTS):
    return list(map(tiny.get_entities, nlp.pipe(texts)))


def count_block_rows(nlp):
    counts = []
    blocks = get_shim(nlp).module.network.blocks
    hooks = [b.register_forward_hook(lambda *args: counts.append(len(args[2]))) for b in blocks]
    predict(nlp)
    for hook in hooks:
        hook.remove()
    return sum(counts)


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    return tiny.write_jsonl(tmp_path_factory.mktemp("dev") / "dev.jsonl", ROWS)


@pytest.fixture(scope="module")
def deep_path(toy_overrides, tmp_path_factory):
    """A pipeline with enough blocks for exit heads."""
    encoder = tiny.save_encoder(tmp_path_factory.mktemp("bert"), num_hidden_layers=4)
    overrides = toy_overrides | {"vars.transformer": encoder}
    config = tiny.CONFIGS / "bert_bilstm_crf.cfg"
    return train_pipeline(config, tmp_path_factory.mktemp("deep"), overrides=overrides)


@pytest.fixture(scope="module")
def fast_path(deep_path, dev, tmp_path_factory):
    output = tmp_path_factory.mktemp("fast")
    result = optimize_pipeline(deep_path, output, dev)
    assert result.after.f1 >= result.before.f1 - 0.3 > 95
    return output


def test_optimized_pipeline_agrees_and_is_smaller(deep_path, fast_path, kernel_kind):
    assert predict(spacy.load(fast_path)) == predict(spacy.load(deep_path))
    fast_size, size = ((p / "transformer/model").stat().st_size for p in (fast_path, deep_path))
    assert fast_size < 0.75 * size


def test_exits_skip_rows_unless_disabled(deep_path, fast_path):
    full_count = count_block_rows(spacy.load(deep_path))
    assert count_block_rows(spacy.load(fast_path)) < 0.95 * full_count
    assert count_block_rows(spacy.load(fast_path, config=FULL_DEPTH)) >= 0.98 * full_count


@pytest.mark.parametrize("kernel_kind", ["native"], indirect=True)
@pytest.mark.parametrize("thread_count", [1, 2])
def test_vectors_are_identical_in_any_batch(fast_path, thread_count, kernel_kind):
    nlp, original_count = spacy.load(fast_path, disable=["doc_cleaner"]), torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        docs = list(nlp.pipe(TEXTS[:60]))
        assert torch.get_num_threads() == thread_count
    finally:
        torch.set_num_threads(original_count)
    for doc in docs:
        np.testing.assert_array_equal(doc._.trf_data.vectors, nlp(doc.text)._.trf_data.vectors)


@pytest.mark.parametrize("kernel_kind", ["native"], indirect=True)
@torch.no_grad()
def test_fused_block_matches_unfused_block(fast_path, kernel_kind):
    bert, groups = get_shim(spacy.load(fast_path)).module.network, [(2, 7), (1, 6)]
    block, states = bert.blocks[0], bert.embed_ids(torch.arange(5, 25), groups)
    assert isinstance(block, Int8Block) and block._create_fused_forward()
    expected = Block.forward(block, states, groups)
    torch.testing.assert_close(block(states, groups), expected, atol=0.02, rtol=0)


@pytest.mark.parametrize("kernel_kind", ["native"], indirect=True)
@pytest.mark.parametrize("float_layer", ["qkv", "up", "down"])
@torch.no_grad()
def test_fused_block_accepts_a_float_layer(nlp, float_layer, kernel_kind):
    quantizer = create_quantizer(get_shim(nlp), nlp, TEXTS[:30])
    quantizer.layers.sort(key=lambda layer: layer.name != f"blocks.0.{float_layer}")
    quantizer.rebuild_module(1)
    bert, groups = get_shim(nlp).module.network, [(2, 10)]
    block, states = bert.blocks[0], bert.embed_ids(torch.arange(5, 25), groups)
    assert block._create_fused_forward()
    expected = Block.forward(block, states, groups)
    torch.testing.assert_close(block(states, groups), expected, atol=0.02, rtol=0)


def test_outlier_channels_keep_the_output(nlp):
    shim, ids = get_shim(nlp), torch.arange(20)
    with torch.no_grad():
        expected = shim.module.network(ids, [(2, 10)])
        quantizer = create_quantizer(shim, nlp, TEXTS)
        quantizer.rebuild_module(len(quantizer.layers))
        actual = shim.module.network(ids, [(2, 10)])
    assert (shim.module.network.blocks[0].up.weight == 0).all(dim=1).sum() == 16
    torch.testing.assert_close(actual, expected, atol=0.05, rtol=0)


def test_exit_heads_are_fitted_from_unlabeled_text(deep_path, tmp_path):
    nlp = spacy.load(deep_path)
    shim = get_shim(nlp)
    state = {k: v for k, v in shim.module.state_dict().items() if ".exits." not in k}
    shim.build(shim.spec | {"bert": shim.spec["bert"] | {"exit_layers": []}}, state)
    nlp.to_disk(tmp_path / "plain")
    (tmp_path / "raw.txt").write_text("\n".join(TEXTS), "utf-8")
    result = optimize_pipeline(tmp_path / "plain", tmp_path / "fast", raw=tmp_path / "raw.txt")
    fast = spacy.load(tmp_path / "fast")
    assert result.before is None and result.expected_loss <= 0.5
    assert predict(fast) == predict(nlp)
    assert count_block_rows(fast) < 0.95 * count_block_rows(nlp)


def test_no_exits_when_another_component_listens(deep_path, dev, tmp_path):
    nlp = spacy.load(deep_path)
    listener = nlp.get_pipe_config("ner_crf")["model"]["tok2vec"]
    model = {"@architectures": "spacy.Tagger.v2", "tok2vec": listener}
    senter = nlp.add_pipe("senter", before="doc_cleaner", config={"model": model})
    nlp._link_components()
    senter.initialize(lambda: tiny.make_examples(nlp))
    nlp.to_disk(tmp_path / "shared")
    optimize_pipeline(tmp_path / "shared", tmp_path / "fast", dev)
    assert not get_shim(spacy.load(tmp_path / "fast")).module.network.exits.thresholds.any()


def test_expected_loss_counts_dropped_entities(nlp):
    reference = Reference(nlp, TEXTS, min_characters=100, min_entities=50)
    assert 50 <= reference.entity_count < 54
    assert reference.measure_loss(nlp) == 0
    nlp.get_pipe("ner_crf").settings.threshold = 1
    assert reference.measure_loss(nlp) > 90


def test_int8_pipeline_refuses_to_learn(fast_path):
    fast = spacy.load(fast_path)
    with pytest.raises(UserError, match="train from model-best"):
        fast.update(tiny.make_examples(fast))


def test_inaccurate_layers_stay_in_floats(trained_path, dev, tmp_path, monkeypatch):
    quantize_dense = weights.quantize_dense

    def corrupt_down(weight, bias, inputs, *, per_tensor):
        tensors = quantize_dense(weight, bias, inputs, per_tensor=per_tensor)
        tensors["bias"] += 100 * per_tensor * torch.arange(len(bias))
        return tensors

    monkeypatch.setattr(weights, "quantize_dense", corrupt_down)
    result = optimize_pipeline(trained_path, tmp_path / "fast", dev)
    int8_layers = get_shim(spacy.load(tmp_path / "fast")).spec["int8"]
    assert result.after.f1 >= result.before.f1 - 0.3
    assert len(int8_layers) > 1 and not any(name.endswith("down") for name in int8_layers)


def test_sample_text_is_required(trained_path, tmp_path):
    with pytest.raises(UserError, match="--raw"):
        optimize_pipeline(trained_path, tmp_path / "fast")
