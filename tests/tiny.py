"""A toy corpus, and BERTs small enough to learn it in seconds."""

import json
import random
import string
from functools import partial
from pathlib import Path

from spacy.training import Example

CONFIGS = Path(__file__).parents[1] / "configs"
NAMES = {
    "PER": ["张三", "李四", "王伟", "李娜", "赵敏", "欧阳修"],
    "LOC": ["北京", "上海", "杭州市", "美"],
    "ORG": ["华为", "北京大学", "IBM"],
}
TEMPLATES = [
    "PER 在 LOC 。",
    "PER 去 ORG 工作。",
    "ORG 位于 LOC",
    "今天天气很好。",
    "。。 ORG 。。",
    "增长7.7%的 ORG",
    "PER 和 PER 于2024年到 LOC 。",
]
FAST_OVERRIDES = {
    "training.optimizer.transformer_rate": 0.002,
    "training.optimizer.head_rate": 0.01,
    "training.batcher.tokens": 120,
    "vars.precision": "float32",
}


def generate_sentences(count, seed):
    rng = random.Random(seed)
    for _ in range(count):
        text, ents = "", []
        for part in rng.choice(TEMPLATES).split():
            word = rng.choice(NAMES.get(part, [part]))
            if part in NAMES:
                ents.append({"start": len(text), "end": len(text) + len(word), "label": part})
            text += word
        yield {"text": text, "ents": ents}


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def make_examples(nlp, count=8, seed=5):
    return [
        Example.from_dict(
            nlp.make_doc(row["text"]), {"entities": [tuple(e.values()) for e in row["ents"]]}
        )
        for row in generate_sentences(count, seed)
    ]


def save_encoder(directory, kind="bert", **settings):
    import torch
    from transformers import AutoConfig, AutoModel, BertTokenizer

    text = "".join([*TEMPLATES, *sum(NAMES.values(), []), string.printable, "，·"]).lower()
    characters = sorted(set("".join(text.split())))
    wordpieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, "2024", "paris"]
    wordpieces += [f"##{character}" for character in string.ascii_lowercase + string.digits]
    vocab = {wordpiece: i for i, wordpiece in enumerate(wordpieces)}
    BertTokenizer(vocab=vocab, do_lower_case=False).save_pretrained(directory)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes["hidden_dim" if kind == "distilbert" else "intermediate_size"] = 64
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, vocab_size=len(wordpieces), **sizes | settings)
    AutoModel.from_config(config).save_pretrained(directory)
    (directory / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": "BertTokenizer", "do_lower_case": False})
    )
    return str(directory)


def load_encoder(name, frozen=0.0):
    from spacy_bert_crf.layers.encoder import Encoder
    from spacy_bert_crf.models.pretrained import read_checkpoint
    from spacy_bert_crf.models.shim import TorchShim

    shim = TorchShim(partial(Encoder, window=96, precision="float32", frozen=frozen), "bert")
    shim.build(*read_checkpoint(name, None))
    return shim.module


def get_entities(doc):
    return [(ent.text, ent.label_) for ent in doc.ents]


def get_scored_entities(doc):
    return [(e.start_char, e.end_char, e.label_, round(e._.confidence, 3)) for e in doc.ents]
