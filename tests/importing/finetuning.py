"""Tiny token classifiers that transformers fine-tunes, on each word's first wordpiece."""

import random
import string

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    AutoConfig,
    AutoModelForTokenClassification,
    BertTokenizer,
    RobertaTokenizer,
    XLMRobertaTokenizer,
)

NAMES = {
    "PER": ["Ada", "Alan Turing", "Grace Brewster Hopper"],
    "LOC": ["Paris", "New York", "Oslo"],
}
TEMPLATES = ["PER lives in LOC .", "LOC , said PER", "we met PER PER today", "it rains ."]
# The prefixes of an entity's first, middle, last and only token.
PREFIXES = {
    **{"BIO": "BIIB", "IOB1": "IIII", "IO": "IIII", "BIOES": "BIES"},
    **{"BILOU": "BILU", "BMES": "BMES", "BIOS": "BIIS", "IOE": "IIEE"},
}


def generate_english(count, seed):
    """Yield words and their (start, end, label) entities."""
    rng = random.Random(seed)
    for _ in range(count):
        words, entities = [], []
        for part in rng.choice(TEMPLATES).split():
            name = rng.choice(NAMES.get(part, [part])).split()
            if part in NAMES:
                entities.append((len(words), len(words) + len(name), part))
            words += name
        yield words, entities


def encode_tags(length, entities, scheme):
    tags = ["O"] * length
    first, middle, last, single = PREFIXES[scheme]
    for start, end, label in entities:
        prefixes = single if end - start == 1 else first + middle * (end - start - 2) + last
        if scheme == "IOB1" and start and tags[start - 1].endswith(label):
            prefixes = "B" + prefixes[1:]
        tags[start:end] = [f"{prefix}-{label}" for prefix in prefixes]
    return tags


def create_tokenizer(model_type):
    """Return a tokenizer that splits every name into several wordpieces."""
    words = ["lives", "in", "said", "we", "met", "today", "it", "rains"]
    characters = [*string.ascii_letters, ",", "."]
    if model_type == "roberta":
        trained = ByteLevelBPETokenizer(add_prefix_space=True)
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        initials = [word[:2] for names in NAMES.values() for word in " ".join(names).split()]
        trained.train_from_iterator(
            words + initials, min_frequency=1, special_tokens=specials, show_progress=False
        )
        return RobertaTokenizer(tokenizer_object=trained._tokenizer, add_prefix_space=True)
    if model_type == "xlm-roberta":
        initials = [f"▁{word}" for word in ["", *words, *characters]]
        wordpieces = ["<s>", "<pad>", "</s>", "<unk>", *initials, *characters, "<mask>"]
        return XLMRobertaTokenizer(vocab=[(wordpiece, -1.0) for wordpiece in wordpieces])
    wordpieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *characters]
    wordpieces += [f"##{letter}" for letter in string.ascii_lowercase]
    return BertTokenizer(vocab={w: i for i, w in enumerate(wordpieces)}, do_lower_case=False)


def finetune(directory, tokenizer, sentences, scheme="BIO", model_type="bert", step_count=50):
    """Train on (words, entities) pairs, with the tags that occur in a shuffled order."""
    sentences = list({" ".join(words): (words, entities) for words, entities in sentences}.values())
    tags = [encode_tags(len(words), entities, scheme) for words, entities in sentences]
    names = sorted({tag for row in tags for tag in row})
    random.Random(0).shuffle(names)
    batch = tokenizer(
        [words for words, _ in sentences],
        is_split_into_words=True,
        padding=True,
        return_tensors="pt",
    )
    labels = torch.full_like(batch.input_ids, -100)
    for row, row_tags in enumerate(tags):
        for index, tag in enumerate(row_tags):
            labels[row, batch.word_to_tokens(row, index).start] = names.index(tag)
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        id2label=dict(enumerate(names)),
        **{"hidden_size": 32, "intermediate_size": 64, "embedding_size": 32},
        **{"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 66},
    )
    # Evaluation mode disables dropout, which only slows the memorization of these few names.
    model = AutoModelForTokenClassification.from_config(config).eval()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(step_count):
        model(batch.input_ids, batch.attention_mask, labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory
