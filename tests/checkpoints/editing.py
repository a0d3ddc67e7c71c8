"""Modifications of a checkpoint directory."""

import json

import torch
from safetensors.torch import load_file


def update_json(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | settings))


def replace_with_vocab_file(directory, edit=lambda wordpieces: wordpieces):
    """Leave vocab.txt as the only vocabulary, as most Chinese checkpoints do."""
    path = directory / "tokenizer.json"
    vocab = json.loads(path.read_bytes())["model"]["vocab"]
    lines = [f"{wordpiece}\n" for wordpiece in edit(sorted(vocab, key=vocab.get))]
    (directory / "vocab.txt").write_text("".join(lines), encoding="utf-8")
    path.unlink()


def replace_with_pickle(directory, edit=lambda weights: weights, is_zip=True):
    path = directory / "model.safetensors"
    weights = edit({name: tensor.clone() for name, tensor in load_file(path).items()})
    torch.save(weights, directory / "pytorch_model.bin", _use_new_zipfile_serialization=is_zip)
    path.unlink()
