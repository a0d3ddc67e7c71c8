"""Tiny random models in the layouts of popular checkpoints, against transformers' output."""

import json
from collections import OrderedDict

import numpy as np
import pytest
import spacy
import torch
import transformers
from transformers import AutoConfig, AutoModel, BertTokenizer

from spacy_bert_crf.models.pretrained import read_checkpoint
from tests.checkpoints.editing import replace_with_pickle, replace_with_vocab_file, update_json

TEXTS = ["张三在北京大学工作", "美", "李四去上海"]
# Name: the class that saved the checkpoint, its settings, and whether `layers.bert` computes it.
ARCHITECTURES = {
    "MacBERT": ("BertForMaskedLM", {"directionality": "bidi"}, True),
    "RoBERTa-wwm": ("BertForPreTraining", {"pad_token_id": 1, "eos_token_id": 2}, True),
    "ERNIE 3.0": ("ErnieForMaskedLM", {"use_task_id": True, "type_vocab_size": 4}, True),
    "ERNIE 1.0": ("ErnieForMaskedLM", {"hidden_act": "relu"}, False),
    "ELECTRA small": ("ElectraForPreTraining", {"embedding_size": 16}, True),
    "ELECTRA base": ("ElectraForPreTraining", {"embedding_size": 32}, True),
    "XLM-RoBERTa": ("XLMRobertaForMaskedLM", {"layer_norm_eps": 0.1}, True),
    "DistilBERT": ("DistilBertForMaskedLM", {"hidden_dim": 48, "layer_norm_eps": 0.1}, True),
    "tanh GELU": ("BertModel", {"hidden_act": "gelu_new"}, False),
    "RoFormer": ("RoFormerForMaskedLM", {"embedding_size": 16}, False),
    "MPNet": ("MPNetForMaskedLM", {}, False),
    "DeBERTa": (
        "DebertaV2Model",
        {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8},
        False,
    ),
}


def save_random_model(directory, class_name, settings):
    model_class = getattr(transformers, class_name)
    vocab_size = json.loads((directory / "config.json").read_bytes())["vocab_size"]
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        model_class.config_class.model_type,
        **sizes | {"vocab_size": vocab_size, "intermediate_size": 64} | settings,
    )
    torch.manual_seed(0)
    model = model_class(config)
    # The initial biases and norms are 0 and 1, which would hide a misplaced one.
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(directory)


def create_pipeline(directory, **settings):
    model = {"@architectures": "spacy-bert-crf.Transformer.v1", "precision": "float32"}
    nlp = spacy.blank("zh")
    nlp.add_pipe("transformer", config={"model": model | {"name": str(directory)} | settings})
    return nlp


def assert_same_hidden_states(nlp, directory, **overrides):
    reference = AutoModel.from_pretrained(directory, **overrides)
    tokenizer = BertTokenizer.from_pretrained(directory)
    for doc in nlp.pipe(TEXTS):
        expected = reference(torch.tensor([tokenizer(doc.text).input_ids]))[0][0, 1:-1]
        actual = doc._.trf_data.model_output.last_hidden_state[0]
        np.testing.assert_allclose(actual, expected.detach(), atol=2e-4)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_hidden_states_match_transformers(name, directory):
    class_name, settings, has_fast_path = ARCHITECTURES[name]
    save_random_model(directory, class_name, settings)
    replace_with_vocab_file(directory)
    replace_with_pickle(directory)
    if name == "RoFormer":
        update_json(directory / "tokenizer_config.json", tokenizer_class="RoFormerTokenizer")
    elif class_name.startswith(("Bert", "Ernie", "Electra")):
        (directory / "tokenizer_config.json").unlink()
    assert ("bert" in read_checkpoint(str(directory), None)[0]) == has_fast_path
    nlp = create_pipeline(directory)
    nlp.initialize()
    assert_same_hidden_states(create_pipeline(directory).from_bytes(nlp.to_bytes()), directory)


@pytest.mark.parametrize("name", ["ERNIE 3.0", "RoFormer"])
def test_layers_keeps_the_lowest_layers(name, directory):
    save_random_model(directory, *ARCHITECTURES[name][:2])
    nlp = create_pipeline(directory, layers=1)
    nlp.initialize()
    assert_same_hidden_states(nlp, directory, num_hidden_layers=1)


@pytest.mark.parametrize("is_zip", [True, False])
def test_layout_of_older_checkpoints_loads(directory, is_zip):
    expected = read_checkpoint(str(directory), None)[1]

    def rename_weights(weights):
        weights["embeddings.position_ids"] = torch.arange(512)[None]
        state = OrderedDict()
        # `Module.state_dict` sets this attribute.
        state._metadata = {"": {"version": 1}}
        for name, tensor in weights.items():
            name = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
            # Conversion from TensorFlow leaves transposed views.
            state[f"bert.{name}"] = tensor.t().contiguous().t()
        state["cls.predictions.decoder.weight"] = state["bert.embeddings.word_embeddings.weight"]
        return state

    replace_with_pickle(directory, rename_weights, is_zip)
    torch.testing.assert_close(read_checkpoint(str(directory), None)[1], expected)


@pytest.mark.parametrize("name", ["XLM-RoBERTa", "MPNet"])
def test_max_positions_excludes_the_padding_offset(name, directory):
    save_random_model(directory, ARCHITECTURES[name][0], {"max_position_embeddings": 34})
    assert read_checkpoint(str(directory), None)[0]["positions"] == 32
