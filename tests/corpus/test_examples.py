"""Records as Docs and Examples, and through `.spacy` files."""

import subprocess
import sys

import pytest
import spacy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from spacy.tokens import DocBin, Span
from spacy.training.converters import conll_ner_to_docs
from typer.testing import CliRunner

from spacy_bert_crf.cli import app
from spacy_bert_crf.corpus.convert import convert_file
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.reader import build_reader, to_examples
from spacy_bert_crf.corpus.write import create_blank_pipeline, write_records
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import COMPLETE_LABELS, Record
from spacy_bert_crf.util.errors import UserError

PEOPLE = [{"text": "张三在北京", "ents": [[0, 2, "PER"]]}]


@pytest.fixture(scope="module")
def pipelines():
    return {lang: create_blank_pipeline(lang) for lang in ("zh", "en")}


@st.composite
def generate_record(draw):
    part = st.tuples(
        st.text("ab中。. \n\u3000😀'", min_size=1), st.sampled_from([None, "ORG", "人"])
    )
    text, entities = "a", []
    for words, label in draw(st.lists(part)):
        if label and words == words.strip():
            entities.append(Entity(len(text), len(text + words), label))
        text += words
    return Record(text, tuple(entities))


def get_entities(doc, shift=0):
    return [(ent.start_char + shift, ent.end_char + shift, ent.label_) for ent in doc.ents]


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(generate_record(), st.sampled_from(["zh", "en"]), st.integers(0, 6))
def test_examples_hold_all_the_text_and_exact_spans(pipelines, record, lang, max_length):
    text, actual = "", []
    for example in to_examples(pipelines[lang], [record], max_length=max_length):
        assert example.predicted.text == example.reference.text
        assert not example.predicted.has_annotation("ENT_IOB")
        assert example.reference.has_annotation("ENT_IOB", require_complete=True)
        if lang == "zh" and 0 < max_length < len(example):
            assert [len(ent) for ent in example.reference.ents] == [len(example)]
        actual += get_entities(example.reference, len(text))
        text += example.text
    assert (text, tuple(actual)) == (record.text, record.entities)


@settings(derandomize=True, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck))
@given(generate_record(), st.sampled_from(["zh", "en"]))
def test_a_spacy_file_reads_back_the_same_here_and_in_spacy(
    pipelines, tmp_path, repairs, record, lang
):
    path = tmp_path / "a.spacy"
    write_records([record], path, pipelines[lang], repairs)
    [doc] = DocBin().from_disk(path).get_docs(spacy.vocab.Vocab())
    assert (doc.text, tuple(get_entities(doc))) == (record.text, record.entities)
    assert read_records(path) == [Record(record.text, record.entities, str(path), 1)]


def test_a_span_inside_a_token_splits_only_the_reference(pipelines):
    [example] = to_examples(pipelines["en"], [Record("a Londoner", (Entity(2, 8, "LOC"),))])
    assert [token.text for token in example.predicted] == ["a", "Londoner"]
    assert [token.text for token in example.reference] == ["a", "London", "er"]


@pytest.mark.parametrize(
    ("lang", "max_length", "segments"),
    [
        ("zh", 8, ["他说：“好。”", "你来，我去。", "再见了朋友们"]),
        ("en", 6, ["We met. ", "It was fun, too"]),
    ],
)
def test_long_texts_are_split_at_sentence_ends(pipelines, lang, max_length, segments):
    text = "".join(segments)
    record = Record(text, (), unknown=((0, len(text)),), complete_labels=("PER",))
    examples = list(to_examples(pipelines[lang], [record], max_length=max_length))
    assert [example.text for example in examples] == segments
    for example in examples:
        assert not example.reference.has_annotation("ENT_IOB")
        assert example.reference.user_data[COMPLETE_LABELS] == ("PER",)


def test_text_over_max_length_is_split_or_refused(pipelines, monkeypatch):
    monkeypatch.setattr(pipelines["zh"], "max_length", 10)
    record = Record("好" * 11, (), "a.txt", 3)
    assert len(list(to_examples(pipelines["zh"], [record], max_length=5))) == 3
    with pytest.raises(UserError, match="a.txt:3: one text has 11 characters"):
        list(to_examples(pipelines["zh"], [record]))


def test_a_directory_of_full_and_partial_files_is_one_corpus(pipelines, write_file, tmp_path):
    source = str(write_file(PEOPLE))
    for name, options in [("a", []), ("b", ["--partial"]), ("c", ["--only-labels", "PER, ORG"])]:
        output = str(tmp_path / "all" / f"{name}.spacy")
        result = CliRunner().invoke(app, ["convert", source, output, *options])
        assert "1 texts, 1 entities" in result.output
    make = spacy.registry.get("readers", "spacy-bert-crf.Corpus.v1")
    docs = [example.reference for example in make(str(tmp_path / "all"))(pipelines["zh"])]
    assert [[t.ent_iob_ for t in doc] for doc in docs] == [
        list("BIOOO"),
        *[["B", "I", "", "", ""]] * 2,
    ]
    assert [doc.user_data.get(COMPLETE_LABELS) for doc in docs] == [None, (), ("ORG", "PER")]
    assert [r.unknown for r in read_records(tmp_path / "all")] == [(), ((0, 5),), ((0, 5),)]


def test_the_reader_reads_once_and_gives_fresh_examples(pipelines, write_file):
    path = write_file(PEOPLE * 3)
    reader = build_reader(str(path), limit=2, augmenter=lambda nlp, example: [example] * 2)
    first = list(reader(pipelines["zh"]))
    path.unlink()
    second = list(reader(pipelines["zh"]))
    assert len(first) == len(second) == 4
    assert first[0].predicted is not second[0].predicted
    with pytest.raises(UserError, match="--paths.train"):
        list(build_reader(None)(pipelines["zh"]))


def test_spacys_own_files_are_read_with_their_missing_tags(pipelines, write_file):
    doc = pipelines["en"]("Ann met Bob in Rome")
    with pytest.raises(UserError, match="no Doc has any entity annotation"):
        read_records(write_file(DocBin(docs=[doc]).to_bytes()))
    doc.set_ents([Span(doc, 0, 1, "PERSON")], missing=[doc[2:3]], blocked=[doc[4:]])
    data = DocBin(docs=[doc]).to_bytes()
    [record] = read_records(write_file(data))
    assert (record.entities, record.unknown) == (((0, 3, "PERSON"),), ((8, 12),))
    with pytest.raises(UserError, match="cannot be read as a .spacy file"):
        read_records(write_file(data[:-20], "truncated.spacy"))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("在 O\n北 B-LOC\n京 I-LOC", ("在北京", ["北京/LOC"])),
        ("In O\nRome B-LOC\n. O", ("In Rome.", ["Rome/LOC"])),
    ],
)
def test_spacy_converts_output_gets_natural_spacing(read_entities, columns, expected):
    docs = conll_ner_to_docs(columns, n_sents=0, no_print=True)
    assert read_entities(DocBin(docs=docs).to_bytes()) == [expected]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ([*PEOPLE, {"text": "", "ents": [[0, 2, "PER"]]}], {}, ":2: the span"),
        (PEOPLE, {"only_labels": ["LOC"]}, ":1: found the label 'PER'"),
        (PEOPLE, {"only_labels": ["PER"], "partial": True}, "one of them"),
        (PEOPLE, {"lang": "nonsense"}, "--lang"),
        ("", {}, "no labelled text"),
    ],
)
def test_a_failed_conversion_leaves_the_old_output(write_file, tmp_path, content, options, message):
    convert_file(write_file(PEOPLE), output := tmp_path / "out.spacy")
    earlier_output = output.read_bytes()
    with pytest.raises(UserError, match=message):
        convert_file(write_file(content), output, **options)
    assert output.read_bytes() == earlier_output
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("name", ["a.spacy", "a.jsonl"])
def test_convert_will_not_overwrite_its_input(write_file, name):
    path = write_file(PEOPLE, name)
    with pytest.raises(UserError, match="output"):
        convert_file(path, path)


def test_reading_text_imports_neither_spacy_nor_torch(write_file):
    code = (
        "import sys; from spacy_bert_crf.corpus import check, fetch, read;"
        "read.read_records(sys.argv[1]); print({'spacy', 'torch'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, write_file(PEOPLE)]).strip()
        == b"set()"
    )
