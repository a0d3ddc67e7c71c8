"""Formats that give spans by their offsets."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.util.errors import UserError

TEXT = "😀😀张三在北京市里"


def count_utf16_units(text):
    return len(text.encode("utf-16-le")) // 2


def make_task(*annotations, text=TEXT):
    return {"data": {"text": text}, "annotations": list(annotations)}


def make_annotation(start, end, quoted, **fields):
    value = {"start": start, "end": end, "text": quoted, "labels": ["X"]}
    return {"result": [{"type": "labels", "value": value}], **fields}


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.text("中😀𠮷"), st.text("中😀𠮷", min_size=1), st.text("中😀"))
def test_each_tool_is_read_in_its_own_units(read_entities, before, name, after):
    text = before + name + after
    script = [len(before), len(before + name)]
    browser = [count_utf16_units(before), count_utf16_units(before + name)]
    for row in (
        {"text": text, "label": [[*browser, "X"]]},
        {"text": text, "entities": [[*script, "X"]]},
        {"text": text, "spans": [{"start": script[0], "end": script[1], "label": "X"}]},
        make_task(make_annotation(*script, name), text=text),
        make_task(make_annotation(*browser, name), text=text),
    ):
        assert read_entities([row]) == [(text, [f"{name}/X"])]


def test_character_offsets_in_doccano_layout_are_inferred_or_specified(
    read_entities, get_repair_lines
):
    ambiguous = {"text": TEXT, "label": [[2, 4, "X"]]}
    decisive = {"text": "😀 Alice left", "label": [[2, 7, "X"]]}
    assert read_entities([ambiguous, decisive])[0] == (TEXT, ["张三/X"])
    assert read_entities([ambiguous], format="json-characters") == [(TEXT, ["张三/X"])]
    assert not get_repair_lines("utf-16")
    assert read_entities([{"text": TEXT, "label": [[4, 6, "X"]]}]) == [(TEXT, ["张三/X"])]
    assert get_repair_lines("utf-16") == [1]


def test_spans_are_trimmed_and_nested_spans_are_kept(read_entities, get_repair_lines):
    spans = [[0, 4, "PER"], [4, 6, "LOC"], [4, 8, "ORG"], [4, 8, "ORG"], [3, 4, "PER"]]
    assert read_entities([{"text": " 张三 北京大学", "label": spans}])[0][1] == [
        "张三/PER",
        "北京大学/ORG",
        "北京/LOC",
    ]
    assert [get_repair_lines(kind) for kind in ("trimmed", "repeated", "blank")] == [[1]] * 3


def test_unaccepted_rows_are_skipped(read_entities, get_repair_lines):
    rows = [{"text": answer, "answer": answer} for answer in ("reject", "accept", "ignore")]
    assert read_entities([*rows, {"text": "unseen"}, {"text": " ", "spans": []}]) == [
        ("accept", [])
    ]
    assert (
        get_repair_lines("rejected"),
        get_repair_lines("no field"),
        get_repair_lines("empty"),
    ) == ([1, 3], [4], [5])


def test_binary_answer_leaves_other_text_unknown(write_file):
    span = {"start": 0, "end": 2, "label": "PER"}
    row = {"text": "张三在北京", "spans": [span], "answer": "accept", "_view_id": "ner"}
    assert read_records(write_file([row]))[0].unknown == ((0, 5),)


def test_label_studio_gives_one_finished_annotation_a_task(read_entities, get_repair_lines):
    name, location = make_annotation(2, 4, "张三"), make_annotation(5, 7, "北京")
    actual = read_entities(
        [
            make_task(name, location | {"was_cancelled": True}),
            make_task(name | {"ground_truth": True}, location),
            make_task() | {"predictions": [name]},
        ]
    )
    assert actual == [(TEXT, ["张三/X"])] * 2
    assert (get_repair_lines("more than once"), get_repair_lines("no finished")) == ([2], [3])


def test_label_studios_short_export_names_its_own_field(read_entities):
    span = {"start": 2, "end": 4, "text": "张三", "labels": ["X"]}
    rows = [{"text": TEXT, "annotation_id": 1, "mine": [span]}, {"text": "好", "annotation_id": 2}]
    assert read_entities(rows) == [(TEXT, ["张三/X"]), ("好", [])]


def test_both_of_label_studios_exports_give_a_tasks_newest_annotation(
    read_entities, get_repair_lines
):
    new = make_annotation(2, 4, "张三", created_at="2024-02-01T09:00:00.000000Z")
    old = make_annotation(5, 7, "北京", created_at="2024-01-31T10:00:00.000000Z")

    def make_short_row(task_id, annotation):
        fields = {"id": task_id, "annotation_id": 9, "created_at": annotation["created_at"]}
        return {"text": TEXT, "label": [annotation["result"][0]["value"]], **fields}

    actual = read_entities(
        [
            make_task(new, old),
            make_short_row(1, new),
            make_short_row(1, old),
            make_short_row(2, old),
        ]
    )
    assert [entities for _, entities in actual] == [["张三/X"], ["张三/X"], ["北京/X"]]
    assert sorted(get_repair_lines("more than once")) == [1, 2]


def test_a_doccano_member_file_does_not_override_another_members_labels(
    read_entities, write_file, get_repair_lines, tmp_path
):
    texts = ["张三", "北京", "好"]
    for member, labeled_text in [("ann", "张三"), ("bob", "北京")]:
        rows = [{"text": text, "label": [[0, 2, "X"]] * (text == labeled_text)} for text in texts]
        write_file(rows, f"{member}.jsonl")
    assert read_entities(tmp_path) == [
        ("张三", ["张三/X"]),
        ("好", []),
        ("北京", ["北京/X"]),
        ("好", []),
    ]
    assert get_repair_lines("blank copies") == [2, 1]


def test_spans_that_are_only_names_leave_the_tags_to_be_read(read_entities):
    row = {"tokens": ["张", "三"], "ner_tags": [1, 2], "spans": ["PER: 张 三"]}
    assert read_entities([row], tag_names=["O", "B-PER", "I-PER"]) == [("张三", ["张三/PER"])]


def test_brat_ids_may_have_more_letters_and_a_suffix(read_entities, write_file):
    write_file("T1\tPER 0 2\t张三\nAT1\tSure T1\nN1_b\tReference T1 W:1\t张三\n", "a.ann")
    assert read_entities(write_file("张三来了", "a.txt")) == [("张三来了", ["张三/PER"])]


def test_an_unpaired_surrogate_is_replaced(read_entities, get_repair_lines):
    assert read_entities([{"text": "\ud83d张", "ents": [[1, 2, "X"]]}]) == [("\ufffd张", ["张/X"])]
    assert get_repair_lines("unpaired surrogate") == [1]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("start", [3, 4])
def test_brat_offsets_accept_either_newline_width(read_entities, write_file, newline, start):
    write_file(f"T1\tLOC {start} {start + 2}\t北京\n", "a.ann")
    assert read_entities(write_file(f"你好{newline}北京市里", "a.txt")) == [
        ("你好\n北京市里", ["北京/LOC"])
    ]


def test_brat_fragments_join_only_across_whitespace(
    read_entities, write_file, get_repair_lines, tmp_path
):
    write_file("T1\tLOC 0 3;4 8\tNew York\nT2\tX 9 13;24 27\tleft arm\n", "a.ann")
    write_file("New\nYork left and right arm", "a.txt")
    write_file("not yet labelled", "b.txt")
    assert read_entities(tmp_path)[0][1] == ["New\nYork/LOC", "left/X", "arm/X"]
    assert (get_repair_lines("discontinuous"), get_repair_lines("no annotation file")) == ([2], [0])


@pytest.mark.parametrize(
    ("standoff", "message"),
    [("\nT1\tPER 0 2\t李四\n", "a.ann:2: .*quotes '李四'"), ("T1\tPER 0\n", "a.ann:1: found")],
)
def test_brat_errors_point_into_the_ann_file(read_entities, write_file, standoff, message):
    path = write_file(standoff, "a.ann")
    with pytest.raises(UserError, match="needs a .txt"):
        read_entities(path)
    with pytest.raises(UserError, match=message):
        read_entities(write_file("张三在北京", "a.txt"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('{"text": "张三", "label": [[0, 9, "X"]]}', "0-9 does not fit a text of 2"),
        ('{"text": "张三", "label": [[2, 1, "X"]]}', "2-1 does not fit"),
        ('{"text": "张三", "label": [[-1, 1, "X"]]}', "does not fit"),
        ('{"text": "张三", "label": {"X": {"三": [[0, 0]]}}}', "covers '张', but .* quotes '三'"),
        ('{"text": "张三", "label": [[0, true, "X"]]}', "is not a span"),
        ('{"text": "张三", "label": [[0, 1, ""]]}', "is not a label"),
        ('{"text": "张三", "label": [[0, 1, 7]]}', "--tag-names"),
        ('{"text": null, "label": []}', "has no text"),
        ('{"text": "张三", "label": [', "is not JSON"),
        ('{"text": ' + "[" * 100_000, "nests too deeply"),
        ("7", "JSON object"),
    ],
    ids=range(11),
)
def test_malformed_rows_name_the_line_and_cause(read_entities, row, message):
    with pytest.raises(UserError, match=f"data.txt:3: .*{message}"):
        read_entities('{"text": "好", "label": []}\n\n' + row)


def test_truncated_or_unlabeled_list_is_refused(read_entities):
    with pytest.raises(UserError, match="ends before its list"):
        read_entities('[{"text": "好", "label": []},')
    with pytest.raises(UserError, match="no labels among the fields"):
        read_entities([{"text": "好", "label": "positive"}])


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_json_of_any_shape_gives_records_or_user_error(read_entities, data):
    keys = "text data label ents tokens tags annotations result value start end labels answer type"
    key = st.sampled_from(keys.split())
    leaves = st.none() | st.integers(-1, 3) | st.floats() | st.sampled_from(["张三", "O", "", True])
    value = st.recursive(leaves, lambda v: st.lists(v, max_size=3) | st.dictionaries(key, v))
    try:
        assert read_entities(
            [{"text": "张三"} | data.draw(st.dictionaries(key, value, max_size=3))]
        )
    except UserError as error:
        assert "data.txt" in str(error)
