import csv
import datetime
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_bert_crf.io.source import open_source
from spacy_bert_crf.io.table import read_delimited
from spacy_bert_crf.io.text import read_lines
from spacy_bert_crf.util.errors import UserError


def parse_table(text):
    lines = read_lines(io.BytesIO(text.encode()), "in")
    table = read_delimited(lines, "in", lambda cells: "text" in cells)
    return table.header, [row.cells for row in table.rows if not row.is_empty]


def read_rows(path, content, **options):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(open_source(path, **options).read_rows())


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text('张a ,;"\n', max_size=8), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["", "Sheet 1\r\n\r\n", "sep=;\r\n", "text\r\n", '"Notes\r\n']),
)
def test_csv_round_trip(texts, delimiter, title):
    rows, buffer = [[str(index), text] for index, text in enumerate(texts)], io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("id", "text"), *rows])
    assert parse_table(title + buffer.getvalue()) == (["id", "text"], rows)


@pytest.mark.parametrize(
    "texts",
    [
        ['"促销"期间', "甲", '乙"'],
        ['"他说', "甲", '买了27"', "乙"],
        ['"他说', *["甲"] * 500],
        ['"甲', '"乙', '"丙', '丁"'],
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_stray_quote_in_a_tsv_consumes_no_row(texts, step):
    header, *rows = (row[::step] for row in [["id", "text"], *(["7", text] for text in texts)])
    assert parse_table("\n".join(map("\t".join, [header, *rows]))) == (header, rows)


def test_valid_quoting_after_a_stray_quote():
    _, rows = parse_table('id,text\n1,"a\n2,b\n3,"c,\nd"\n4,e')
    assert rows == [["1", '"a'], ["2", "b"], ["3", "c,\nd"], ["4", "e"]]


@pytest.mark.parametrize(
    ("text", "header", "rows"),
    [
        ('text\na,b\n"c,d"\n', ["text"], [["a,b"], ["c,d"]]),
        ("text\nsee, text\nb\n", ["text"], [["see, text"], ["b"]]),
        (",text\n0,text\n1,b\n", ["", "text"], [["0", "text"], ["1", "b"]]),
        ("text,\n,\nid,text\n1,a\n", ["id", "text"], [["1", "a"]]),
        ('id, text\n1, "a, b"\n   \n', ["id", "text"], [["1", "a, b"]]),
        ("北京;LOC\n张三;PER\n", [], [["北京", "LOC"], ["张三", "PER"]]),
        ("Acme, Inc.\tORG\nBob\tPER\n", [], [["Acme, Inc.", "ORG"], ["Bob", "PER"]]),
    ],
)
def test_header_and_delimiter_detection(text, header, rows):
    assert parse_table(text) == (header, rows)


def test_invalid_rows_have_their_line_number(tmp_path):
    long_text = "长" * 200_000
    content = f'id,Text\n1,"a\r\nb"\n2,c,d\n,\n3,"{long_text}"\n4\n'
    rows = read_rows(tmp_path / "in.csv", content)
    assert [(row.line, row.text) for row in rows] == [(2, "a\nb"), (4, ""), (6, long_text), (7, "")]
    assert "3 cells" in rows[1].error and rows[1].fields == {"raw": "2,c,d"}
    assert rows[3].error == "the field 'text' is missing"


def test_a_text_column_makes_a_txt_file_a_table(tmp_path):
    [row] = read_rows(
        tmp_path / "in.txt", "编号\t内容\r\n1\t李四\r\n".encode("utf-16"), column="内容"
    )
    assert (row.text, row.fields["编号"]) == ("李四", "1")
    with pytest.raises(UserError, match="no column is named 'body'"):
        read_rows(tmp_path / "in.txt", "李四\n", column="body")


def test_workbook(tmp_path, caplog):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    rows = [[], ["text"], ["id", "text", "day"], [7, "甲\n乙", datetime.date(2024, 1, 2)], []]
    for row in [*rows, [0.1 + 0.2, 13800138000]]:
        workbook.active.append(row)
    workbook.create_sheet("empty")
    workbook.create_sheet("notes").append(["author"])
    workbook.create_sheet("more").append(["text"])
    workbook["more"].append(["丙"])
    workbook.copy_worksheet(workbook["more"]).sheet_state = "hidden"
    workbook.save(buffer)
    rows = read_rows(tmp_path / "in.xlsx", buffer.getvalue())
    assert [(row.file.rpartition(".")[2], row.line, row.text, row.fields) for row in rows] == [
        ("xlsx[Sheet]", 4, "甲\n乙", {"id": "7", "day": "2024-01-02"}),
        ("xlsx[Sheet]", 6, "13800138000", {"id": "0.3", "day": ""}),
        ("xlsx[more]", 2, "丙", {}),
    ]
    assert "[notes]: skipped" in caplog.text
