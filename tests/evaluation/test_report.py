import json
import re
from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_bert_crf.cli.printout import format_examples, format_metrics, format_table
from spacy_bert_crf.evaluation.charts import (
    MAX_GRID_SIZE,
    build_axis,
    build_confusion_grid,
    build_transition_grid,
)
from spacy_bert_crf.evaluation.metrics import measure
from spacy_bert_crf.evaluation.predictions import Predictions, predict
from spacy_bert_crf.evaluation.report import render_report
from spacy_bert_crf.evaluation.tables import Table
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import Record
from tests.evaluation.cases import make_sentence

MARKUP = "</script><script>alert(1)</script><!--\"'{{ 7 * 7 }}"
OPTIONAL = {"learning", "transitions", "calibration"}


def render_case(case, *, transitions=None, history=None, title="title"):
    pipes = [("ruler", object()), (title, SimpleNamespace(get_transitions=lambda: transitions))]
    nlp = SimpleNamespace(lang="zh", pipeline=pipes, meta={"learning_curve": history})
    return render_report(nlp, [case], measure(Predictions([case], 1.0)), title=title)


def get_element_ids(page):
    return set(re.findall(r'id="(\w+)"', page))


def test_users_text_stays_text():
    case = make_sentence(
        f"𠮷{MARKUP}", [(0, 1, MARKUP)], [(0, 2, MARKUP + "2")], file="<b>.txt", line=4
    )
    page = render_case(case, title=MARKUP, transitions=([MARKUP], np.zeros((1, 1))))
    assert (page.count("<script"), page.count("</script"), page.count("<!--")) == (2, 2, 0)
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    assert data["sentences"][0]["text"] == case.gold.text
    assert data["sentences"][0]["location"] == "<b>.txt:4"


def test_sections_appear_with_their_data_and_need_no_network():
    entities = [(0, 2, "PER")]
    assert not get_element_ids(render_case(make_sentence("张三", entities, entities))) & OPTIONAL
    page = render_case(
        make_sentence("张三", entities, entities, confidence=[0.9]),
        transitions=(["O", "I-PER"], np.array([[1.25, -np.inf], [0, -2]])),
        history=[{"step": 0, "loss": float("nan"), "ents_p": None, "ents_r": 0, "ents_f": 0}],
    )
    assert get_element_ids(page) >= OPTIONAL
    assert ">1.25<" in page and page.count('class="illegal"') == 1
    assert not re.search(r"https?:|src=|url\(|@import|\bnan\b", page)


@settings(max_examples=60)
@given(st.lists(st.floats(0, 1e9, width=64).map(lambda value: round(value, 6)), min_size=1))
def test_an_axis_covers_its_values(values):
    axis = build_axis("", values)
    assert 2 <= len(axis.ticks) <= 8
    assert all(-1e-6 <= axis.normalize_value(value) <= 1 + 1e-6 for value in values)


def test_confusion_rows_are_gold():
    gold = [(0, 1, "A"), (1, 2, "A"), (2, 3, "B"), (3, 5, "A")]
    case = make_sentence("一二三四五六", gold, [(0, 1, "A"), (1, 2, "B"), (3, 4, "A"), (5, 6, "B")])
    grid = build_confusion_grid(measure(Predictions([case], 1.0)))
    assert grid["names"] == ["A", "B"]
    assert (grid["rows"], grid["spurious"]) == ([[1, 1, 1, 0], [0, 0, 0, 1]], [0, 1])


def test_a_huge_transition_matrix_is_truncated():
    grid = build_transition_grid([str(i) for i in range(400)], np.zeros((400, 400)))
    assert (len(grid["rows"]), len(grid["rows"][0]), grid["total"]) == (
        MAX_GRID_SIZE,
        MAX_GRID_SIZE,
        400,
    )


def test_columns_align_with_chinese_labels():
    table = Table("T", ["", "F1"], [["组织机构", "1.0"], ["PER", "10.0"]])
    assert format_table(table).splitlines() == [
        "T           F1",
        "--------------",
        "组织机构   1.0",
        "PER       10.0",
    ]


def test_the_terminal_is_sent_no_control_characters():
    case = make_sentence("甲\x1b[2J\r" + "长" * 500, [(0, 1, "A\x1b")], [(0, 1, "B\x07")])
    examples = format_examples([make_sentence("无", [], []), case], 1)
    assert examples.splitlines()[1].startswith(r"  [甲 B\x07]\x1b[2J\r长")
    assert examples.endswith("长...") and len(examples) < 200
    assert format_metrics(measure(Predictions([case], 1.0))).replace("\n", "").isprintable()


def test_examples_show_nested_entities():
    case = make_sentence("在北京大学", [], [(1, 3, "LOC"), (1, 5, "ORG"), (3, 5, "TYPE")])
    assert format_examples([case], 1).endswith("在[[北京 LOC][大学 TYPE] ORG]")


def test_report_of_a_trained_pipeline_has_every_section(nlp):
    predictions = predict(nlp, [Record("张三在北京。", (Entity(0, 2, "PER"),))])
    page = render_report(nlp, predictions.sentences, measure(predictions), title="title")
    assert get_element_ids(page) >= OPTIONAL
