"""Offset conventions, invalid rows and unfinished annotation."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.util.errors import UserError

UNIT_LENGTHS = {
    "characters": len,
    "utf-16": lambda text: len(text.encode("utf-16-le")) // 2,
    "crlf-as-one": lambda text: len(text.replace("\r\n", "\n")),
    "utf-8": lambda text: len(text.encode()),
    "one-based": lambda text: len(text) + 1,
}


def make_row(text, start, end, keys=("start_idx", "end_idx"), **span):
    return {"text": text, "entities": [{keys[0]: start, keys[1]: end, "type": "X", **span}]}


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from(["中", "😀", "\r\n", "a "])).map("".join),
    st.sampled_from(["张", "张三", "李𠮷"]),
    st.sampled_from(list(UNIT_LENGTHS)),
    st.booleans(),
)
def test_mention_or_option_settles_any_convention(read_entities, prefix, name, unit, is_inclusive):
    text, measure_length = f"{prefix}{name}来了", UNIT_LENGTHS[unit]
    offsets = (measure_length(prefix), measure_length(prefix + name) - is_inclusive)
    option = f"{unit},{'inclusive' if is_inclusive else 'exclusive'}"
    assert read_entities([make_row(text, *offsets, entity=name)]) == [(text, [f"{name}/X"])]
    assert read_entities([make_row(text, *offsets)], offsets=option) == [(text, [f"{name}/X"])]


@pytest.mark.parametrize("keys", [("start", "end"), ("start_idx", "end_idx")])
@pytest.mark.parametrize(
    ("evidence", "mention"),
    [
        ([("去沪吧", 1, 1)], "张三来"),
        ([("去北京", 1, 3)], "张三"),
        ([(f"{name} left", 0, 3) for name in ("Anna", "Mira", "Omar")], "张三来"),
        ([(f"去南{last}，好", 1, 2) for last in "京昌宁通阳充平安"], "张三来"),
        ([(f"去南{last}，好", 1, 3) for last in "京昌宁"], "张三"),
    ],
)
def test_other_rows_decide_the_ends(read_entities, keys, evidence, mention):
    rows = [make_row(*arguments, keys) for arguments in [("张三来过吗", 0, 2), *evidence]]
    assert read_entities(rows)[0][1] == [f"{mention}/X"]


def test_undecided_ends_are_refused_unless_the_layout_has_a_default(read_entities):
    with pytest.raises(UserError, match="'张三' or '张三来'.*--offsets exclusive"):
        read_entities([make_row("张三来过吗", 0, 2)])
    rows = [make_row(f"{name}三来。", 0, 2, ("start", "end")) for name in "张王李赵刘陈杨黄周吴"]
    assert read_entities(rows)[0][1] == ["张三/X"]
    with pytest.raises(UserError, match="unknown value 'bytes'"):
        read_entities(rows, offsets="bytes")


@pytest.mark.parametrize("offsets", [(4, 6), (13, 21)])
def test_offsets_count_tokens_or_characters(read_entities, offsets):
    text = 'She said "in New York"'
    tokens = ["she", "said", "``", "in", "new", "york", "''"]
    row = make_row(text, *offsets, ("start", "end")) | {"tokens": tokens}
    assert read_entities([row]) == [(text, ["New York/X"])]


def test_doccano_slot_filling_counts_utf16_units(read_entities):
    text = "😀😀张三在北京市里"
    assert read_entities([{"text": text, "cats": [], "entities": [[4, 6, "X"]]}])[0][1] == [
        "张三/X"
    ]
    assert read_entities([{"text": text, "cats": {}, "entities": [[2, 4, "X"]]}])[0][1] == [
        "张三/X"
    ]


def test_doccano_grapheme_offsets_are_inferred(read_entities):
    text = "👩\u200d🔬\r\n\r\nAnna left early"
    assert read_entities([{"text": text, "label": [[3, 7, "X"]]}])[0][1] == ["Anna/X"]


@pytest.mark.parametrize(
    ("valid", "invalid"),
    [
        (json.dumps(make_row("张三来", 0, 2, entity="张三")), json.dumps(make_row("李", 5, 9))),
        ('{"text": "张三来", "label": [[0, 2, "X"]]}', '{"text": "李四", "lab'),
        ("张三 B-X\n来 O\n", "李 B-X\n四\n"),
        ("张三 B-X\n来 O\n", "李 B-X\n四 Q-X\n"),
        ("张三/X 来/o", "李四/X 来"),
        ("{{X:张三}}来", "{{X:李四"),
        ("张三来|||0 1 X|||", "李四|||0 9 X|||"),
    ],
    ids=range(7),
)
def test_few_invalid_rows_are_skipped_and_many_are_refused(read_entities, repairs, valid, invalid):
    rows = [valid] * 30 + [invalid] * 2 + [valid] * 30
    assert read_entities("\n".join(rows)) == [("张三来", ["张三/X"])] * 60
    assert [count for key, count in repairs.counts.items() if "invalid rows" in key] == [2]
    with pytest.raises(UserError, match="8 of 68 rows are invalid"):
        read_entities("\n".join(rows + [invalid] * 6))


def test_invalid_span_in_long_document_is_left_unknown(write_file, repairs):
    spans = [f"T{i}\tX {i * 30} {i * 30 + 2}\t{'张三' if i else '李四'}\n" for i in range(25)]
    write_file("".join(spans), "a.ann")
    [record] = read_records(write_file(f"张三{'来' * 28}" * 25, "a.txt"), repairs=repairs)
    assert (len(record.entities), record.unknown) == (24, ((0, 12),))


def make_doccano_rows(pattern):
    return [
        {"id": index, "text": f"张三{index}", "label": [[0, 2, "X"]] * (symbol == "x")}
        for index, symbol in enumerate(pattern)
    ]


@pytest.mark.parametrize(
    ("pattern", "kept_count"),
    [
        ("xxxx.xxx......", 8),
        ("......xxxx.xxx", 8),
        ("x..x...x....", 12),
        ("xxxx.", 5),
        ("xxxx" + "." * 30 + "x", 5),
    ],
)
def test_improbable_run_of_empty_doccano_rows_is_skipped(
    read_entities, get_repair_lines, pattern, kept_count
):
    assert len(read_entities(make_doccano_rows(pattern))) == kept_count
    assert get_repair_lines("never annotated")
    assert len(read_entities(make_doccano_rows(pattern), keep_empty=True)) == len(pattern)


def test_inner_run_in_a_large_export_is_kept(read_entities):
    pattern = "x" * 100 + "." * 30 + "x" * 100
    assert len(read_entities(make_doccano_rows(pattern))) == len(pattern)


def test_improbable_final_run_in_another_format_is_reported(read_entities, get_repair_lines):
    rows = [{"text": "张三", "entities": [[0, 2, "X"]] * (index < 5)} for index in range(9)]
    assert len(read_entities(rows)) == 9
    assert get_repair_lines("final texts") == [6, 7, 8, 9]


def test_short_labels_that_differ_in_case_stay_distinct(read_entities):
    row = {"text": "张三李四", "ents": [[0, 1, "nt"], [1, 2, "NT"], [2, 3, "p"], [3, 4, "P"]]}
    assert read_entities([row]) == [("张三李四", ["张/nt", "三/NT", "李/p", "四/P"])]


def test_unopened_brat_documents_are_skipped(write_file, read_entities, tmp_path):
    for index in range(9):
        write_file(f"张三{index}", f"{index}.txt")
        write_file("T1\tX 0 2\t张三" * (index < 4), f"{index}.ann")
    assert [text for text, _ in read_entities(tmp_path)] == [f"张三{index}" for index in range(4)]


def test_label_variants_are_merged(read_entities, get_repair_lines):
    labels = ["PER", "PER", "per", "ＰＥＲ", "PER."]
    rows = [{"text": "张三", "ents": [[0, 2, label]]} for label in labels]
    assert read_entities(rows) == [("张三", ["张三/PER"])] * 5
    assert get_repair_lines("read as PER") == [3, 4, 5]
