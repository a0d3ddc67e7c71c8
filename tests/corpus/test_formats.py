"""One small corpus in every format, saved in every ordinary variant, and then damaged."""

import json
import random
import re
import zipfile

import pytest

from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.repairs import Repairs
from spacy_bert_crf.util.errors import UserError

TEXTS = ["张三在北京市", "他来了"]
TAGS = ["B-PER I-PER O B-LOC I-LOC I-LOC", "O O O"]
SPANS = [[(0, 2, "PER"), (3, 6, "LOC")], []]
EXPECTED = [("张三在北京市", ["张三/PER", "北京市/LOC"]), ("他来了", [])]


def format_tagged(template, separator, end, tags=TAGS):
    rows = [enumerate(zip(text, names.split()), 1) for text, names in zip(TEXTS, tags)]
    return "".join(
        separator.join(template.format(c, tag, i) for i, (c, tag) in row) + end for row in rows
    )


def make_rows(make_row):
    return [
        make_row(text, [(*s, text[s[0] : s[1]]) for s in spans])
        for text, spans in zip(TEXTS, SPANS)
    ]


def to_jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def make_objects(spans, *keys):
    return [dict(zip(keys, span)) for span in spans]


def make_task(text, spans):
    values = [{"start": s, "end": e, "labels": [name], "text": q} for s, e, name, q in spans]
    result = [{"type": "labels", "value": value} for value in values]
    return {"data": {"text": text}, "annotations": [{"result": result}]}


def make_cluener_row(text, spans):
    return {"text": text, "label": {name: {q: [[s, e - 1]]} for s, e, name, q in spans}}


FILES = {
    "bio": format_tagged("{0} {1}", "\n", "\n\n"),
    "bmes": format_tagged("{0} {1}", "\n", "\n\n", ["B_PER E_PER O B_LOC M_LOC E_LOC", "O O O"]),
    "iob1": format_tagged("{0} {1}", "\n", "\n\n", ["I-PER I-PER O I-LOC I-LOC I-LOC", "O O O"]),
    "io": format_tagged("{0} {1}", "\n", "\n\n", ["PER PER O LOC LOC LOC", "O O O"]),
    "conll": "-DOCSTART- -X- -X- O\n\n" + format_tagged("{0} NN I-NP {1}", "\n", "\n\n"),
    "numbered": "# sent_id = 1\n" + format_tagged("{2}\t{0}\t{1}\t-\t-", "\n", "\n\n"),
    "positions": format_tagged("{0}0\t{1}", "\n", "\n\n"),
    "tag first": format_tagged("{1}\t{0}", "\n", "\n\n"),
    "header": "token\tlabel\n" + format_tagged("{0}\t{1}", "\n", "\n\n"),
    "csv": "字,标签\n" + format_tagged("{0}, {1}", "\n", "\n,\n"),
    "quoted": format_tagged('"{0}"\t"{1}"', "\n", "\n\n"),
    "bars": format_tagged("{0}|X|{1}", " ", "\n"),
    "slashes": format_tagged("{0}/{1}", " ", "\n"),
    "inline": "张三/PER 在/o 北京市/LOC\n他来了/o\n",
    "tabbed": "".join(f"{' '.join(text)}\t{tags}\n" for text, tags in zip(TEXTS, TAGS)),
    "tokens": to_jsonl({"tokens": list(t), "tags": g.split()} for t, g in zip(TEXTS, TAGS)),
    "doccano": to_jsonl(make_rows(lambda t, spans: {"text": t, "label": [s[:3] for s in spans]})),
    "relations": to_jsonl(
        make_rows(
            lambda t, s: {
                "text": t,
                "entities": make_objects(s, "start_offset", "end_offset", "label"),
            }
        )
    ),
    "prodigy": to_jsonl(
        make_rows(
            lambda t, s: {
                "text": t,
                "spans": make_objects(s, "start", "end", "label"),
                "answer": "accept",
            }
        )
    ),
    "ents": to_jsonl(
        make_rows(
            lambda t, s: {"text": t, "ents": make_objects(s, "start", "end", "label", "text")}
        )
    ),
    "pairs": to_jsonl([make_rows(lambda t, spans: [t, {"entities": [s[:3] for s in spans]}])]),
    "label studio": json.dumps(make_rows(make_task), ensure_ascii=False, indent=1),
    "cluener": to_jsonl(make_rows(make_cluener_row)),
}
DIRECTORIES = {
    **{name: {"data.txt": text} for name, text in FILES.items()},
    "parallel": {
        "sentences.txt": format_tagged("{0}", " ", "\n"),
        "tags.txt": format_tagged("{1}", " ", "\n"),
    },
    "unnamed parallel": {"b": "\n".join(TEXTS), "a": "\n".join(TAGS)},
    "brat": {
        "1.txt": TEXTS[0] + "\n",
        "1.ann": "T1\tPER 0 2\t张三\nT2\tLOC 3 6\t北京市\nR1\tIn Arg1:T1 Arg2:T2\n",
        "2.txt": TEXTS[1],
        "2.ann": "",
        "annotation.conf": "[entities]",
    },
}
VARIANTS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gbk": lambda text: text.encode("gbk"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: (text.replace("\n\n", "\n\n \n\n") + "\n\n").encode(),
    "double-spaced": lambda text: text.replace("\n", "\n\n").encode(),
    "trailing spaces": lambda text: text.replace("\n", " \n").encode(),
    "lower case": lambda text: re.sub(r"\b[BIME][-_]", lambda m: m[0].lower(), text).encode(),
}


@pytest.mark.parametrize("name", DIRECTORIES)
def test_every_format_saved_in_every_variant_gives_same_records(
    name, write_file, read_entities, tmp_path
):
    for variant, encode in VARIANTS.items():
        for file, text in DIRECTORIES[name].items():
            write_file(encode(text), f"{variant}/{file}")
        assert read_entities(tmp_path / variant) == EXPECTED, variant


@pytest.mark.parametrize("name", ["bio", "conll", "numbered", "header", "bars", "inline"])
@pytest.mark.parametrize("blank", [" ", "\t", "   "])
def test_tabs_and_spaces_give_same_records(name, blank, read_entities):
    assert read_entities(re.sub("[ \t]", blank, FILES[name])) == EXPECTED


@pytest.mark.parametrize("name", DIRECTORIES)
def test_a_damaged_file_gives_valid_records_or_user_error(name, write_file, tmp_path):
    rng = random.Random(name)
    insertions = [
        b"",
        b"\n",
        b"\t",
        b" ",
        b"null",
        b"[",
        b"]",
        b"{}",
        b"-1",
        b"/",
        b"|",
        b"\0",
        b'"',
    ]
    outcomes = set()
    for _ in range(60):
        for file, text in DIRECTORIES[name].items():
            data = bytearray(text.encode())
            for _ in range(rng.randrange(3)):
                offset = rng.randint(0, len(data))
                data[offset : offset + rng.choice([0, 1, 3, 40])] = rng.choice(insertions)
            write_file(bytes(data), file)
        try:
            records = read_records(tmp_path, repairs=Repairs())
        except UserError as error:
            outcomes.add("error")
            assert str(tmp_path) in str(error)
            continue
        outcomes.add("records")
        for record in records:
            assert all(0 <= start < end <= len(record.text) for start, end, _ in record.entities)
    assert outcomes == {"error", "records"}


@pytest.mark.parametrize("given", ["sentences.txt", "tags.txt", "1.txt", "1.ann"])
def test_either_file_of_a_pair_finds_the_other(given, write_file, read_entities, tmp_path):
    for file, text in (DIRECTORIES["parallel"] | DIRECTORIES["brat"]).items():
        write_file(text, file)
    assert read_entities(tmp_path / given) == (EXPECTED[:1] if given[0] == "1" else EXPECTED)


def test_a_directory_may_mix_formats_and_hold_a_readme(
    write_file, read_entities, get_repair_lines, tmp_path
):
    for file, text in [("a", FILES["bio"]), ("b/c", FILES["ents"]), ("README", "hi"), (".x", "?")]:
        write_file(text, file)
    assert read_entities(tmp_path) == EXPECTED * 2
    assert get_repair_lines("contain no data") == [0]


def test_an_unreadable_file_in_a_directory_is_an_error(write_file, read_entities, tmp_path):
    write_file(FILES["bio"], "a.txt")
    write_file("some prose, with no labels\n", "b.txt")
    with pytest.raises(UserError, match="b.txt:1: found 'some prose"):
        read_entities(tmp_path)


def test_a_zip_is_read_whole_or_by_member_and_never_extracted(read_entities, tmp_path):
    path = tmp_path / "inner" / "all.zip"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/train", FILES["bio"])
        archive.writestr("test", FILES["ents"])
        archive.writestr("../outside", FILES["bio"])
    assert read_entities(path) == EXPECTED * 2
    assert read_entities(path / "test") == read_entities(path / "a") == EXPECTED
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]
    with pytest.raises(UserError, match="no such file"):
        read_entities(path / "dev")


def test_a_zip_that_is_too_large_or_damaged_is_refused(
    read_entities, write_file, tmp_path, monkeypatch
):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("train", FILES["bio"] * 1000)
    data = (tmp_path / "a.zip").read_bytes()
    with pytest.raises(UserError, match="damaged"):
        read_entities(write_file(data[:60], "truncated.zip"))
    with pytest.raises(UserError, match="cannot unpack"):
        read_entities(write_file(data[:50] + bytes(10) + data[60:], "corrupt.zip"))
    monkeypatch.setattr("spacy_bert_crf.io.listing.MAX_FILE_SIZE", 10_000)
    with pytest.raises(UserError, match="over the limit"):
        read_entities(tmp_path / "a.zip")


def test_options_override_detection(read_entities):
    assert read_entities("臺 B-LOC\n灣 I-LOC\n".encode("big5"), encoding="big5") == [
        ("臺灣", ["臺灣/LOC"])
    ]
    assert read_entities("a|O O\n", format="columns") == [("a|O", [])]
    for options in ({"encoding": "ascii"}, {"encoding": "nonsense"}, {"format": "nonsense"}):
        with pytest.raises(UserError, match="encoding|format"):
            read_entities(FILES["bio"], **options)
