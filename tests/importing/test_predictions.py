"""An imported pipeline predicts what its checkpoint was trained to."""

import itertools

import pytest
import spacy
import torch
import transformers

from spacy_bert_crf.importing.checkpoint import import_checkpoint
from tests import tiny
from tests.importing.finetuning import PREFIXES, create_tokenizer, finetune, generate_english

SENTENCES = list(generate_english(40, 0))
FLOAT32 = {"components.transformer.model.precision": "float32"}


def import_and_load(checkpoint, tmp_path, **options):
    import_checkpoint(checkpoint, tmp_path / "pipeline", **options)
    return spacy.load(tmp_path / "pipeline", config=FLOAT32)


def get_spans(doc):
    return [(ent.start_char, ent.end_char, ent.label_) for ent in doc.ents]


def assert_gold_entities(nlp, sentences):
    for words, expected in sentences:
        assert [(e.start, e.end, e.label_) for e in nlp(" ".join(words)).ents] == expected


@pytest.mark.parametrize("scheme", PREFIXES)
def test_every_scheme_gives_the_gold_entities(scheme, tmp_path):
    # IO cannot separate adjacent entities.
    sentences = [pair for pair in SENTENCES if scheme != "IO" or "met" not in pair[0]]
    finetune(tmp_path / "hf", create_tokenizer("bert"), sentences, scheme)
    nlp = import_and_load(tmp_path / "hf", tmp_path)
    expected_scheme = {"BILOU": "BIOES", "BMES": "BIOES"}.get(scheme, scheme)
    assert nlp.meta["imported"]["scheme"] == expected_scheme
    assert_gold_entities(nlp, sentences)


@pytest.mark.parametrize("model_type", ["roberta", "xlm-roberta", "albert"])
def test_other_tokenizers_and_encoders(model_type, tmp_path):
    finetune(tmp_path / "hf", create_tokenizer(model_type), SENTENCES, model_type=model_type)
    nlp = import_and_load(tmp_path / "hf", tmp_path)
    assert_gold_entities(nlp, SENTENCES)
    assert tiny.get_entities(nlp("Paris, said Ada")) == [("Paris", "LOC"), ("Ada", "PER")]


@pytest.mark.parametrize("characters", [False, True])
def test_chinese(characters, tiny_bert, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_bert, do_lower_case=True)
    rows = list(tiny.generate_sentences(60, 0))
    sentences = []
    for row in rows:
        encoding = tokenizer(row["text"], add_special_tokens=False)
        word_indices = dict.fromkeys(encoding.word_ids())
        spans = [encoding.word_to_chars(index) for index in word_indices]
        if characters:
            spans = [(index, index + 1) for index in range(len(row["text"]))]
        starts, ends = map(list, zip(*spans))
        entities = [
            (starts.index(e["start"]), ends.index(e["end"]) + 1, e["label"]) for e in row["ents"]
        ]
        sentences.append(([row["text"][start:end] for start, end in spans], entities))
    finetune(tmp_path / "hf", tokenizer, sentences, "BMES" if characters else "BIO")
    nlp = import_and_load(tmp_path / "hf", tmp_path, characters=characters)
    assert nlp.lang == "zh"
    for row in rows:
        assert get_spans(nlp(row["text"])) == [tuple(e.values()) for e in row["ents"]]


def test_spans_match_the_pipeline_of_transformers(english_checkpoint, tmp_path):
    nlp = import_and_load(english_checkpoint, tmp_path)
    reference = transformers.pipeline(
        "token-classification", str(english_checkpoint), aggregation_strategy="first", device="cpu"
    )
    for words, _ in SENTENCES[:12]:
        text = "  \n".join(words).replace("  \n,", ",")
        expected = [(e["start"], e["end"], e["entity_group"]) for e in reference(text)]
        assert get_spans(nlp(text)) == expected


def test_confidence_is_the_softmax_conditioned_on_legal_sequences(tmp_path):
    tokenizer = create_tokenizer("bert")
    finetune(tmp_path / "hf", tokenizer, SENTENCES, step_count=12)
    nlp = import_and_load(tmp_path / "hf", tmp_path)
    model = transformers.AutoModelForTokenClassification.from_pretrained(tmp_path / "hf")
    text, names = "Alan Turing in Oslo", model.config.id2label
    encoding = tokenizer(text, return_tensors="pt")
    first_indices = [encoding.word_to_tokens(index).start for index in range(4)]
    softmax = model(**encoding).logits[0, first_indices].softmax(dim=-1).detach()
    weights = {}
    for path in itertools.product(names, repeat=4):
        tags = ("O", *map(names.get, path), "O")
        if all(b[0] != "I" or a[2:] == b[2:] for a, b in itertools.pairwise(tags)):
            weights[tags[1:]] = softmax[torch.arange(4), list(path)].prod().item()
    assert (ents := nlp(text).ents)
    for ent in ents:
        inside = f"I-{ent.label_}"
        span_tags = (f"B-{ent.label_}", *[inside] * (len(ent) - 1))
        weight = sum(
            weight
            for tags, weight in weights.items()
            if tags[ent.start : ent.end] == span_tags and tags[ent.end] != inside
        )
        assert ent._.confidence == pytest.approx(weight / sum(weights.values()), abs=1e-4)
        assert ent._.confidence < 0.99


def test_text_longer_than_the_position_embeddings(english_checkpoint, tmp_path):
    nlp = import_and_load(english_checkpoint, tmp_path)
    actual = tiny.get_entities(nlp("Ada lives in Paris. " * 300))
    assert [text for text, _ in actual].count("Paris") == 300


@pytest.mark.parametrize("text", ["", " \n", "\x00", "\u200b", "[SEP] 😀 北京", "a" * 5000])
def test_unusual_text_is_unchanged(english_checkpoint, tmp_path, text):
    assert import_checkpoint(english_checkpoint, tmp_path / "pipeline")(text).text == text
