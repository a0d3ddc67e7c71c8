import re

import pytest
from typer.testing import CliRunner

from spacy_bert_crf.cli import app
from spacy_bert_crf.corpus.check import check_files
from spacy_bert_crf.corpus.findings import find_problems
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import Record


def make_record(text, label="PER", **fields):
    return Record(text, (Entity(0, 1, label),) if label else (), **fields)


TRAIN = [make_record(f"张{i}") for i in range(20)]


@pytest.mark.parametrize(
    ("extra", "dev", "kinds"),
    [
        ([], [make_record("李")], []),
        ([], [make_record("张0")], ["shared"]),
        ([make_record("张0", None)], [make_record("李")], ["conflict"]),
        ([make_record("张0", None, unknown=((0, 2),))], [make_record("李")], []),
        ([], [make_record("李"), make_record("京", "LOC")], ["missing-label"]),
        ([], [make_record("李", None)], ["no-entities"]),
        (
            [make_record("王", "per")],
            [make_record("李")],
            ["unscored-label", "rare-label", "imbalance", "label-case"],
        ),
        (
            [make_record("王\ufffd")],
            [make_record("李 " * 9)],
            ["invalid-characters", "spaced-characters"],
        ),
    ],
)
def test_only_the_expected_problems_are_detected(extra, dev, kinds):
    assert [
        finding.kind for finding in find_problems({"train": TRAIN + extra, "dev": dev})
    ] == kinds


def test_the_report_gives_statistics_and_the_locations_of_leaks(write_file):
    rows = [
        {"text": text, "ents": [[0, 2, "PER"]]} for text in ("张三来", "张三来", "李四\x1b[2J走")
    ]
    train, dev = write_file(rows[:1], "train"), write_file(rows, "dev")
    result = CliRunner().invoke(app, ["check", str(train), str(dev)])
    assert result.exit_code == 0
    assert re.search(r" 1 +3  texts\n", result.output)
    assert re.search(r" 3 +7  characters in the longest text", result.output)
    assert re.search(r" 1 100% +3 100%  PER", result.output)
    assert "characters in dev that train lacks: 7 " in result.output
    assert (
        f"1 dev texts are also in train (2 counting repeats)\n  {dev}:1, {dev}:2" in result.output
    )
    assert "\x1b" not in check_files(train, dev)


def test_characters_that_the_encoder_lacks_are_listed(write_file, tmp_path):
    write_file(
        "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "张", "a"]), "bert/vocab.txt"
    )
    write_file(
        '{"tokenizer_class": "BertTokenizer", "do_lower_case": false}', "bert/tokenizer_config.json"
    )
    report = check_files(
        write_file("张 B-PER\n𠮷 I-PER\nＡ O\na O\n"), transformer=str(tmp_path / "bert")
    )
    assert "bert: 1 (25.00% of the text) 𠮷\n" in report
