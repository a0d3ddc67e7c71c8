"""The documented table of layouts, and layouts that differ from its examples."""

import json
import random
import re
from contextlib import suppress
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from typer.testing import CliRunner

from spacy_bert_crf.cli import app
from spacy_bert_crf.corpus.formats.detection import FORMATS
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.util.errors import UserError

PAGE = (Path(__file__).parents[2] / "docs/data.md").read_text(encoding="utf-8")
LAYOUTS = re.findall(r"^\| `(\w+)` \| (.+?) \| (.*`) \|$", PAGE.split("\n### ")[0], re.MULTILINE)
TEXT = "李明去北京大学"
EXPECTED = [(TEXT, ["李明/PER", "北京大学/ORG"])]
NESTED = [(TEXT, ["李明/PER", "北京大学/ORG", "北京/LOC"])]
SPAN_OBJECTS = [
    {"start": start, "end": end, "label": label}
    for start, end, label in [(0, 2, "PER"), (3, 7, "ORG"), (3, 5, "LOC")]
]
TAGS = "B-PER I-PER O B-ORG I-ORG I-ORG I-ORG"


def test_documented_table_has_every_text_format():
    assert {format for format, _, _ in LAYOUTS} == FORMATS.keys() - {"spacy", "parquet"}


@pytest.mark.parametrize(("format", "name", "example"), LAYOUTS, ids=range(len(LAYOUTS)))
def test_documented_example_is_detected_and_read(
    format, name, example, write_file, read_entities, tmp_path
):
    for newline, encoding in [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]:
        for file, content in re.findall(r"(?:(\S+): )?`([^`]+)`", example):
            text = (content + "⏎").replace("⏎", newline).replace("⇥", "\t").replace(r"\|", "|")
            write_file(text.encode(encoding), file or "data.txt")
        expected = [("张三来", ["张三/PER"])]
        assert read_entities(tmp_path) == read_entities(tmp_path, format=format) == expected, name


def test_corrupted_examples_give_valid_records_or_user_error(write_file, repairs):
    rng = random.Random(0)
    insertions = ["", "\n", "\t", " ", "null", "[]", "{}", "0", "-1", '""', "[", ",", "|", "1e99"]
    for _, _, example in LAYOUTS * 8:
        text = re.findall("`([^`]+)`", example)[-1].replace("⏎", "\n").replace("⇥", "\t")
        parts = re.findall(r'(?s)"[^"]*"|\[[^\[\]]*\]|\w+|.', text.replace(r"\|", "|"))
        parts[rng.randrange(len(parts))] = rng.choice(insertions + parts)
        with suppress(UserError):
            for record in read_records(write_file("".join(parts)), repairs=repairs):
                assert all(
                    0 <= start < end <= len(record.text) for start, end, _ in record.entities
                )


@pytest.mark.parametrize(
    "spans",
    [
        [["PER", 0, 2], ["ORG", 3, 7]],
        [["T1", "PER", 0, 2, "李明"], ["T2", "ORG", 3, 7, "北京大学"]],
        [["李明", "PER", 0, 1], ["北京大学", "ORG", 3, 6]],
        [[0, 2, "李明", "PER"], [3, 7, "北京大学", "ORG"]],
        [[[0, 2], "PER"], [[3, 7], "ORG"]],
        [["0", "2", "PER"], ["3.0", "7", "ORG"]],
        [["李明", "PER"], ["ORG", "北京大学"]],
        [{"pos": [0, 2], "type": "PER"}, {"pos": [3, 7], "type": "ORG"}],
        [
            {"span": {"begin": 0, "end": 2}, "obj": "PER"},
            {"span": {"begin": 3, "end": 7}, "obj": "ORG"},
        ],
        [
            {"label": ["PER"], "points": [{"start": 0, "end": 1, "text": "李明"}]},
            {"label": ["ORG"], "points": [{"start": 3, "end": 6, "text": "北京大学"}]},
        ],
        [
            {"offset": "0", "mention": "李明", "type": "PER"},
            {"offset": "3", "mention": "北京大学", "type": "ORG"},
        ],
        [
            {"起始位置": 1, "结束位置": 2, "实体": "李明", "类型": "PER"},
            {"起始位置": 4, "结束位置": 7, "实体": "北京大学", "类型": "ORG"},
        ],
        [
            {"offset": [0, 1], "type": "PER", "text": "李明"},
            {"offset": [3, 4, 5, 6], "type": "ORG", "text": "北京大学"},
        ],
        [{"name": "李明", "type": "PER"}, {"name": "北京大学", "type": "ORG"}],
        {"start": [0, 3], "end": [2, 7], "label": ["PER", "ORG"]},
        {"PER": [[0, 2]], "ORG": [[3, 7]]},
        {"0;2": "PER", "3;7": "ORG"},
        {"PER": "李明", "ORG": ["北京大学"]},
        {"entities": [[0, 2, "PER"], [3, 7, "ORG"]]},
    ],
)
def test_span_shapes_give_same_entities(read_entities, spans):
    assert read_entities([{"Text": TEXT, "annotations": spans}]) == EXPECTED


ROW = {"text": TEXT, "entities": [[0, 2, "PER"], [3, 7, "ORG"]]}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"rasa_nlu_data": {"common_examples": [ROW]}}),
        json.dumps({"classes": [], "annotations": [[TEXT, {"entities": ROW["entities"]}], None]}),
        json.dumps({"a1": ROW}),
        f"```json\n{json.dumps([ROW], indent=1)}\n```",
        repr(ROW),
        repr([(TEXT, {"entities": [(0, 2, "PER"), (3, 7, "ORG")]})]),
        json.dumps([TEXT, [0, 2, "PER"], [3, 7, "ORG"]]),
        json.dumps([list(zip(TEXT, TAGS.split()))]),
        f"id\ttext\tBIO_anno\n1\t{TEXT}\t{TAGS}",
        "zh:李明\tB-PER\nzh:去\tO\nzh:北京大学\tB-ORG",
        json.dumps({"text": TEXT, "labels": TAGS}),
        f"text,labels\n{TEXT},{TAGS}",
        f'tokens,ner_tags\n"{list(TEXT)}",{repr(TAGS.split()).replace(",", "")}',
        f"text\tlabel\n{TEXT}\t{json.dumps(ROW['entities'])}",
        f"{TEXT}\t0 2 PER\t3 7 ORG",
        f"{TEXT}\t{ROW['entities']}",
        f"Report\n\n文本;实体;类型\n{TEXT};李明;PER\n{TEXT};北京大学;ORG",
        f"sentence,text,start,end,label\n{TEXT},李明,0,1,PER\n,北京大学,3,6,ORG",
        '<DOC ID="1">\n<NAME TYPE="PER">李明</NAME> 去 <NAME TYPE="ORG">北京 大学</NAME>\n</DOC>',
        '## intent:go\n- [李明](PER:ming)去[北京大学]{"entity": "ORG"}\n## synonym:ming\n- 小明',
        "id,text\n1,{{PER:李明}}去{{ORG:北京大学}}",
        "IMGID:7\n李明 B-PER\n去 0\n北京大学 B-ORG",
        "word\tgold\tpred\n李明\tB-PER\tB-LOC\n去\tO\tB-LOC\n北京大学\tB-ORG\tB-ORG",
        "李明 B-PER B-PER\n去 O B-LOC\n北京大学 B-ORG B-ORG",
        "字,标注\n李明,B-PER\n去,\n北京,B-ORG\n\n大学,I-ORG",
        "李 B-PER\n明 I-per\n去 O\n北京大学 B-ORG",
        "李 B-PER\n明 I\n去 O\n北京 B-ORG\n大学 I",
        "<PER>李明</PER><font color=red>去</font><ORG>北京大学</ORG>",
    ],
    ids=range(28),
)
def test_file_shapes_give_same_entities(read_entities, content):
    assert read_entities(content) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        "{{PER:李明}}去{{ORG:{{LOC:北京}}大学}}",
        "<PER>李明</PER>去<ORG><LOC>北京</LOC>大学</ORG>",
        "[@李明#PER*]去[@[@北京#LOC*]大学#ORG*]",
        "李明 B-PER\n去 O\n北京 B-ORG|B-LOC\n大学 I-ORG",
        "李明 O B-PER\n去 O O\n北京 B-LOC B-ORG\n大学 O I-ORG",
        "李明 B-PER O\n去 O O\n北京 B-LOC B-ORG\n大学 O I-ORG",
        [
            {
                "tokens": ["李明", "去", "北京", "大学"],
                "ner_tags": ["B-PER", "O", "B-ORG", "I-ORG"],
                "nested_ner_tags": ["O", "O", "B-LOC", "O"],
            }
        ],
        [{"text": TEXT, "ents": SPAN_OBJECTS[:2], "spans": {"sc": SPAN_OBJECTS}}],
        f"{TEXT}|||0 1 PER|||3 4 LOC|||3 6 ORG|||",
    ],
)
def test_nested_layouts_keep_inner_entities(read_entities, content):
    assert read_entities(content) == NESTED


def test_layered_columns_keep_the_innermost_layer(read_entities):
    rows = "Ann B-PER O\nmet O O\nBo B-PER B-PER\n's O I-PER\nson O I-PER\n\nHe B-PER O\nran O O"
    assert read_entities(rows) == [
        ("Ann met Bo's son", ["Ann/PER", "Bo's son/PER", "Bo/PER"]),
        ("He ran", ["He/PER"]),
    ]


@pytest.mark.parametrize(
    ("row", "option"),
    [
        ({"body": TEXT, "regions": SPAN_OBJECTS}, "--fields"),
        ({"text": TEXT, "entities": [{"start_idx": 0, "end_idx": 1, "type": "X"}]}, "--offsets"),
        ({"tokens": ["李", "去"], "ner_tags": [1, 0]}, "--tag-names"),
    ],
)
def test_refusal_tells_other_commands_to_convert_first(read_entities, row, option):
    with pytest.raises(UserError, match=f"lacks {option}, first run `spacy-bert-crf convert"):
        read_entities([row])


def test_multiline_json_wrapper_and_unrelated_fields_are_accepted(read_entities):
    rows = f"{json.dumps(ROW)},\n{json.dumps({'text': '好', 'label': [], 'name': 'a.txt'})}"
    assert read_entities(f'{{"data": [\n{rows}\n]}}') == [*EXPECTED, ("好", [])]


def test_markup_keeps_literal_brackets_and_unescapes_xml(read_entities):
    assert read_entities("[1] see [Oslo](city)") == [("[1] see Oslo", ["Oslo/city"])]
    assert read_entities("<ORG>AT&amp;T</ORG> &lt;3") == [("AT&T <3", ["AT&T/ORG"])]


def test_discontinuous_token_indices_give_fragments(read_entities, get_repair_lines):
    row = {"sentence": ["left", "and", "right", "arm"], "ner": [{"index": [0, 3], "type": "X"}]}
    assert read_entities([row]) == [("left and right arm", ["left/X", "arm/X"])]
    assert get_repair_lines("discontinuous") == [1]


def test_mentions_match_outside_words_and_longer_mentions(read_entities):
    text = "北京大学在北京, Annie and Ann"
    row = {"text": text, "label": {"ORG": ["北京大学"], "LOC": ["北京"], "PER": ["Ann"]}}
    assert read_entities([row]) == [(text, ["北京大学/ORG", "北京/LOC", "Ann/PER"])]


def test_uie_rows_merge_without_relation_prompts(read_entities):
    rows = [
        {"content": TEXT, "prompt": prompt, "result_list": [{"start": start, "end": end}]}
        for prompt, start, end in [("ORG", 3, 7), ("李明的学校", 3, 7), ("PER", 0, 2)]
    ]
    assert read_entities(rows) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        "7,好,O\n7,。,O\n7,来,O\n8,去,O\n\n8,吧,O",
        "句子编号\t字\t标签\n1\t好\tO\n\t。\tO\n\t来\tO\n2\t去\tO\n\t吧\tO",
    ],
)
def test_sentence_ids_delimit_sentences(read_entities, content):
    assert read_entities(content) == [("好。来", []), ("去吧", [])]


def test_file_without_boundaries_is_split_outside_entities(read_entities):
    tags = ["O", "O", "O", "O", "B-W", "I-W", "I-W", "O"]
    content = "".join(map("{} {}\n".format, "“好。”天！啊。", tags))
    assert read_entities(content) == [("“好。”", []), ("天！啊。", ["天！啊/W"])]


@pytest.mark.parametrize("lang", ["zh", "en"])
def test_no_space_is_inserted_into_chinese_text(read_entities, lang):
    content = "南区 O\nB B-X\n27 I-X\n栋 I-X\niPad O\n9 O\n出售 O"
    assert read_entities(content, lang=lang) == [("南区B27栋iPad9出售", ["B27栋/X"])]


@pytest.mark.parametrize(
    "rows",
    [
        [
            ["Title"],
            [],
            ["text", "start", "end", "label"],
            [TEXT, 0, 2, "PER"],
            [TEXT, 3, 7, "ORG"],
        ],
        [["token", "tag"], *map(list, zip(TEXT, TAGS.split()))],
        [*map(list, zip(TEXT, TAGS.split()))],
        [["<PER>李明</PER>去<ORG>北京大学</ORG>"]],
    ],
)
def test_workbook_gives_same_entities(read_entities, tmp_path, rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert read_entities(tmp_path / "a.xlsx") == EXPECTED


def test_parquet_takes_tag_names_from_metadata(read_entities, tmp_path):
    features = {"ner_tags": {"feature": {"names": ["O", "B-PER", "B-ORG"]}}}
    table = pyarrow.table(
        {"tokens": [["李明", "去", "北京大学"]], "ner_tags": [[1, 0, 2]]},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert read_entities(tmp_path / "a.parquet") == EXPECTED


def test_fields_option_maps_unknown_names(write_file, read_entities, tmp_path):
    spans = [{"s": 0, "e": 2, "kind": "PER"}, {"s": 3, "e": 7, "kind": "ORG"}]
    path = write_file([{"body": TEXT, "regions": spans}])
    with pytest.raises(UserError, match="body.*regions.*--fields"):
        read_records(path)
    fields = "text=body,spans=regions,start=s,end=e,label=kind"
    arguments = ["convert", str(path), str(tmp_path / "a.spacy"), "--fields", fields]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert read_entities(tmp_path / "a.spacy") == EXPECTED
    columns = "x 李明 B-A B-PER\nx 去 O O\nx 北京大学 B-B B-ORG"
    assert read_entities(columns, fields={"tokens": "2", "tags": "4"}) == EXPECTED
    with pytest.raises(UserError, match="unknown role 'txt'"):
        read_records(path, fields={"txt": "body"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("-DOCSTART- -X- O\n李明昨天下午去了北京大学 -X- _ B-PER", "whole clause.*JSON"),
        ("/data/upload/3/ab-c.txt -X- _ O", "uploaded file"),
        ([{"data": {"text": "https://a.example/1.txt"}, "annotations": [{}]}], "uploaded file"),
        ([{"text": TEXT, "entities": [{"entity": "李明", "start": 0, "end": 2}]}], "label=NAME"),
        (
            [{"text": TEXT, "entities": [{"text": "李明", "type": "X", "s": 0, "e": 2}]}],
            "start=NAME",
        ),
        ([{"text": TEXT, "label": {"sentiment": "positive"}}], "not in the text"),
        ([{"text": "中" * 40, "ents": [[0, end, "X"] for end in range(1, 35)]}], "more than 32"),
        ("text,label\n很好,positive\n很差,negative", "no known labelled format"),
        ("token,prediction\n李,B-PER\n去,O", "no known labelled format"),
        ("{{PER:李明}}去\n{{ORG:北京大学", ":2: the delimiter"),
        ("<A>李<B>明</A>去</B>", "the delimiter '<B>'"),
        ([{"text": TEXT, "label": ["sports"]}], "no labels among"),
        ([{"text": TEXT, "tags": [], "ner_spans": SPAN_OBJECTS}], "ner_spans.*--fields"),
        ([{"title": TEXT, "source": "newswire", "entities": SPAN_OBJECTS}], "text=NAME"),
    ],
    ids=range(14),
)
def test_unreadable_layout_is_refused_with_its_cause(read_entities, content, message):
    with pytest.raises(UserError, match=message):
        read_entities(content)
