"""Checkpoints that transformers would load into a wrong model are refused."""

from pathlib import Path

import pytest
import torch

from spacy_bert_crf.models.pretrained import read_checkpoint
from spacy_bert_crf.util.errors import UserError
from tests.checkpoints.editing import replace_with_pickle, replace_with_vocab_file, update_json


def assert_refused(directory, message, layers=None):
    with pytest.raises(UserError, match=message):
        read_checkpoint(str(directory), layers)


@pytest.mark.parametrize("layers", [None, 1])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_hidden_layers": 3}, r"encoder\.layer\.2\..* is missing"),
        ({"num_hidden_layers": 1}, r"no layer for weight encoder\.layer\.1"),
        ({"intermediate_size": 48}, r"shape \[64\], but config.json implies \[48\]"),
        ({"vocab_size": 21128}, "word_embeddings.weight has shape"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type 'relative_key'"),
        ({"position_embedding_type": "relative_key_query"}, "position_embedding_type"),
        ({"use_relative_position": True}, "use_relative_position True"),
        ({"auto_map": {"AutoModel": "modeling.Model"}}, "remote code"),
        ({"model_type": "nezha2"}, "model_type 'nezha2'"),
        ({"model_type": "t5"}, "encoder-decoder"),
    ],
)
def test_config_that_does_not_match_is_refused(directory, settings, message, layers):
    update_json(directory / "config.json", **settings)
    assert_refused(directory, message, layers)


@pytest.mark.parametrize(
    ("filename", "message"),
    [
        ("tokenizer.json", "no vocabulary.*vocab.txt"),
        ("model.safetensors", "model.safetensors"),
        ("config.json", "config.json is missing"),
    ],
)
def test_missing_file_is_named(directory, filename, message):
    (directory / filename).unlink()
    assert_refused(directory, message)


@pytest.mark.parametrize("filename", ["tokenizer.json", "model.safetensors", "config.json"])
def test_truncated_file_is_refused(directory, filename):
    path = directory / filename
    path.write_bytes(path.read_bytes()[:100])
    assert_refused(directory, "cannot load checkpoint")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda wordpieces: [*wordpieces, "新"], "embedding matrix has"),
        (lambda wordpieces: wordpieces[: len(wordpieces) * 2 // 3], "embedding matrix has"),
        (lambda wordpieces: wordpieces[:5], "no vocabulary"),
        (lambda wordpieces: [w for w in wordpieces if w != "[UNK]"], "lacks the unk_token"),
    ],
)
def test_vocabulary_of_another_model_is_refused(directory, edit, message):
    replace_with_vocab_file(directory, edit)
    assert_refused(directory, message)


def test_padded_embedding_matrix_is_accepted(directory):
    replace_with_vocab_file(directory, lambda wordpieces: wordpieces[:-3])
    assert read_checkpoint(str(directory), None)[0]["unknown"] == 1


@pytest.mark.parametrize("has_tokenizer_json", [True, False])
def test_roberta_tokenizer_on_a_bert_vocabulary_is_refused(directory, has_tokenizer_json):
    if not has_tokenizer_json:
        replace_with_vocab_file(directory)
    update_json(directory / "tokenizer_config.json", tokenizer_class="RobertaTokenizer")
    assert_refused(directory, '"tokenizer_class": "BertTokenizer"')


def test_roberta_config_on_bert_weights_is_refused(directory):
    replace_with_pickle(directory, lambda weights: {f"bert.{k}": v for k, v in weights.items()})
    update_json(directory / "config.json", model_type="roberta")
    assert_refused(directory, '"model_type": "bert"')


def test_task_embeddings_that_the_config_omits_are_refused(directory):
    extra = {"embeddings.task_type_embeddings.weight": torch.ones(3, 32)}
    replace_with_pickle(directory, lambda weights: weights | extra)
    assert_refused(directory, "no layer for weight embeddings.task_type_embeddings")


def test_tokenizer_with_remote_code_is_refused(directory):
    auto_map = {"AutoTokenizer": ["tokenization.Tokenizer", None]}
    update_json(directory / "tokenizer_config.json", auto_map=auto_map)
    assert_refused(directory, "remote code")


@pytest.mark.parametrize("is_zip", [True, False])
def test_pickled_object_is_refused_and_not_executed(directory, is_zip):
    marker = directory / "executed"

    class MarkerWriter:
        def __reduce__(self):
            return Path.touch, (marker,)

    replace_with_pickle(
        directory, lambda weights: weights | {"extra": MarkerWriter()}, is_zip=is_zip
    )
    assert_refused(directory, "pickle execution")
    assert not marker.exists()


@pytest.mark.parametrize("layers", [-1, 3])
def test_layers_out_of_range_is_refused(directory, layers):
    assert_refused(directory, rf"layers must be in \[0, 2\], got {layers}", layers)


def test_missing_directory_is_refused(tmp_path):
    assert_refused(tmp_path / "missing", "no such directory")
