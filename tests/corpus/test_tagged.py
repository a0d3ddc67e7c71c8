"""Formats with one tag a token."""

from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.parse import TagSet
from spacy_bert_crf.util.errors import UserError

LETTERS = {"BIO": "BIIB", "BMES": "BMES", "BIOES": "BIES", "BILUO": "BILU", "IOB1": "IIII"}
RUNS = st.lists(
    st.tuples(
        st.integers(1, 4), st.sampled_from([None, "PER", "GPE.NAM", "creative-work", "人名"])
    ),
    min_size=1,
)


def encode_runs(runs, scheme):
    """Tags written out without the code under test, and the entities that they hold."""
    first, middle, last, single = LETTERS[scheme]
    tags, entities, previous = [], [], None
    for length, label in runs:
        prefixes = [single] if length == 1 else [first, *middle * (length - 2), last]
        if scheme == "IOB1" and label == previous:
            prefixes[0] = "B"
        if label:
            entities.append(Entity(len(tags), len(tags) + length, label))
        tags += [f"{prefix}-{label}" if label else "O" for prefix in prefixes]
        previous = label
    return tags, entities


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(RUNS, st.sampled_from(list(LETTERS)), st.data())
def test_spans_survive_every_scheme(write_file, repairs, runs, scheme, data):
    tags, entities = encode_runs(runs, scheme)
    text = "中" + data.draw(
        st.text('国#"|/O,;1[{😀', min_size=len(tags) - 1, max_size=len(tags) - 1)
    )
    [record] = read_records(write_file("".join(map("{} {}\n".format, text, tags))), repairs=repairs)
    assert (record.text, list(record.entities), repairs.counts) == (text, entities, {})


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["O", *(f"{p}-{label}" for p in "BIMES" for label in "XY")])))
def test_no_tagged_token_is_lost_however_ill_formed_the_tags(tags):
    entities = TagSet(Counter(tags)).parse_tags(tags).entities
    labeled = [(i, label) for start, end, label in entities for i in range(start, end)]
    assert labeled == [(i, tag[2:]) for i, tag in enumerate(tags) if tag != "O"]


def test_ill_formed_tags_are_repaired_and_their_lines_shown(read_entities, get_repair_lines):
    actual = read_entities("张 B-PER\n三 E-PER\n\n北 M-LOC\n京 E-LOC\n李 B-PER\n来 O\n")
    assert actual[1] == ("北京李来", ["北京/LOC", "李/PER"])
    assert (get_repair_lines("stray"), get_repair_lines("no end tag")) == ([4], [6])


def test_repairs_are_logged_with_a_count_file_and_line(write_file, caplog):
    path = write_file("张 B-PER\n来 O\n京 I-LOC\n")
    read_records(path)
    assert f"(1): {path}:3" in caplog.text


@pytest.mark.parametrize("line", ["  O", " \tO", "\tO", "\u3000 O", "\xa0\tO", "# O", "#\tO"])
def test_whitespace_and_hash_are_tokens(read_entities, line):
    token = line[0].replace("\t", " ")
    assert read_entities(f"# a comment\n王 S-PER\n{line}\n李 S-PER\n") == [
        (f"王{token}李", ["王/PER", "李/PER"])
    ]


def test_a_hashtag_can_open_a_sentence(read_entities):
    assert read_entities("#NYC\tB-LOC\nrocks\tO\n", lang="en") == [("#NYC rocks", ["#NYC/LOC"])]


@pytest.mark.parametrize("lang", ["zh", "en"])
@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("我 在 I B M 工 作", "我在IBM工作"),
        ('He said , " I do n\'t ( yet ) owe $ 5 . "', 'He said, "I don\'t (yet) owe $5."'),
        ("It 's in the U.S. .", "It's in the U.S. ."),
    ],
)
def test_text_gets_natural_spacing(read_entities, lang, tokens, text):
    assert read_entities("".join(f"{token} O\n" for token in tokens.split()), lang=lang) == [
        (text, [])
    ]


def test_chinese_text_has_only_the_spaces_that_its_file_gives(read_entities):
    rows = "住在 O\nNew B-LOC\nYork I-LOC\n的 O\n"
    assert read_entities(rows) == [("住在NewYork的", ["NewYork/LOC"])]
    assert read_entities(f"# text = 住在New York的\n{rows}") == [
        ("住在New York的", ["New York/LOC"])
    ]


def test_slash_tags_without_prefixes_are_io_except_on_chinese_words(read_entities):
    assert read_entities("New/LOC York/LOC won/O") == [("New York won", ["New York/LOC"])]
    assert read_entities("中国/LOC 美国/LOC 会谈/O") == [("中国美国会谈", ["中国/LOC", "美国/LOC"])]


def test_prefixed_o_is_a_label_only_beside_a_plain_o(read_entities):
    assert read_entities("李 B-PER\n去 B-O\n了 I-O") == [("李去了", ["李/PER"])]
    assert read_entities("李 B-PER\n读 O\n书 B-O") == [("李读书", ["李/PER", "书/O"])]


def test_a_text_comment_gives_the_spacing_unless_it_disagrees(read_entities, get_repair_lines):
    rows = "1\tself\tO\n2\t-\tO\n3\tmade\tO\n\n"
    actual = read_entities(f"# text = self-made\n{rows}# text = other\n{rows}")
    assert [text for text, _ in actual] == ["self-made", "self - made"]
    assert get_repair_lines("do not match") == [7]


def test_a_table_may_number_its_sentences(read_entities):
    table = "Sentence #,Word,POS,Tag\nSentence: 1,Ann,NNP,B-per\n,ran,VBD,O\nSentence: 2,Go,VB,O\n"
    assert read_entities(table) == [("Ann ran", ["Ann/per"]), ("Go", [])]


def test_dash_tag_is_unknown(write_file):
    [record] = read_records(write_file("张 U-PER\n来 O\n京 -\n"))
    assert record.unknown == ((2, 3),)


def test_parts_of_speech_give_names_and_compounds(read_entities, get_repair_lines):
    line = (
        "19980101-01-001-001/m 江/nr 泽民/nr 李/nr 鹏/nr 到/v [中央/n 北京/ns 电台/n]nt [/w 1/2/m\n"
    )
    assert read_entities(line) == [
        ("江泽民李鹏到中央北京电台[1/2", ["江泽民/nr", "李鹏/nr", "中央北京电台/nt", "北京/ns"])
    ]


@pytest.mark.parametrize(
    "content", ["张 1\n三 2\n来 0\n", [{"tokens": ["张", "三", "来"], "ner_tags": [1, 2, 0]}]]
)
def test_integer_tags_need_names(read_entities, content):
    assert read_entities(content, tag_names=["O", "B-PER", "I-PER"]) == [("张三来", ["张三/PER"])]
    with pytest.raises(UserError, match=":1: .*integer.*--tag-names"):
        read_entities(content)
    with pytest.raises(UserError, match="only 0 to 1"):
        read_entities(content, tag_names=["O", "B-PER"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("张 B-PER\n三\n来 O\n", ":2: found '三' where"),
        ("张 B-PER\n#三\n来 O\n", ":2: found '#三' where"),
        ("张 B-PER\n三 X-PER\n来 O\n", ":2: 'X-PER' is not a tag"),
        ("张 B-PER\n三 O\n来 0\n", ":3: '0' is not a tag"),
        ("张/PER 来/o 了/o\n他/o 来\n", ":2: '来' has no tag"),
        ("电台/n]nt 报道/v\n", ":1: .* closes a compound"),
        ("The/DT cat/NN\n", "parts of speech"),
        ("a|X|O b|X|O c|X|O\nd|O\n", ":2: 'd|O' lacks a field"),
        ("张 三 来\tB-PER I-PER\n", ":1: 3 tokens but 2 tags"),
        ("张 B-PER\n三 \x1b[2J\n", r"'\\x1b\[2J' is not a tag"),
        ("\n\n", "found no labelled text"),
    ],
)
def test_malformed_input_names_the_line_and_cause(read_entities, content, message):
    with pytest.raises(UserError, match=message):
        read_entities(content)


def test_parallel_files_need_equal_line_counts(read_entities, write_file):
    write_file("O O\n", "train.tags")
    with pytest.raises(UserError, match="2 sentences, but .*train.tags has 1"):
        read_entities(write_file("你 好\n再 见\n", "train.words"))
