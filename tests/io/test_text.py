import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_bert_crf.io.text import decode_bytes, read_lines, unify_newlines
from spacy_bert_crf.util.errors import UserError

LINES = ["张三今天在北京市参加会议。", "", "这是一个没有名字的句子，但是也要保留。", "他住在北京市"]


class Pipe(io.BytesIO):
    """A stream that cannot seek, and delivers `chunk_size` bytes at a time."""

    def __init__(self, data, chunk_size=4096):
        super().__init__(data)
        self.chunk_size = chunk_size

    def read1(self, size):
        return super().read1(self.chunk_size)

    def seek(self, *args):
        raise io.UnsupportedOperation


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "gbk"])
@pytest.mark.parametrize("copy_count", [1, 2000])
def test_encodings_and_line_endings(encoding, newline, copy_count):
    text = "".join(line + newline for line in LINES * copy_count)
    assert decode_bytes(text.encode(encoding), "in") == text
    assert list(read_lines(Pipe(text.encode(encoding)), "in")) == LINES * copy_count


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize("padding", range(3))
def test_a_long_line_after_a_long_ascii_prefix(encoding, padding):
    lines = ["plain text"] * 30_000 + ["x" * padding + LINES[0] * 9000]
    assert list(read_lines(Pipe("\n".join(lines).encode(encoding)), "in")) == lines


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("今天不用上班(╯°□°）╯︵┻━┻ヾ(≧▽≦*)o\n" + LINES[0], "gb18030"),
        ("張三在臺北市的大學教書。", "big5"),
    ],
)
def test_symbols_and_traditional_characters(text, encoding):
    assert decode_bytes(text.encode(encoding), "in") == text


@pytest.mark.parametrize(("text", "encoding"), [("It’s John’s car", "cp1252"), ("董焱", "gbk")])
def test_text_that_is_valid_big5_by_coincidence_is_refused(text, encoding):
    with pytest.raises(UserError, match="encoding could be.*--encoding"):
        decode_bytes(text.encode(encoding), "in")
    assert decode_bytes(text.encode(encoding), "in", encoding) == text


@settings(derandomize=True, deadline=None)
@given(st.text("a张\r\n\u2028", max_size=12), st.integers(1, 4))
def test_lines_do_not_depend_on_block_boundaries(text, chunk_size):
    expected = unify_newlines(text).removesuffix("\n").split("\n") if text else []
    assert list(read_lines(Pipe(text.encode(), chunk_size), "in", "utf-8")) == expected


def test_a_truncated_character_invalidates_only_its_line():
    data = LINES[0].encode()[:-1] + "\n".join(LINES[1:]).encode()
    first_line, *other_lines = read_lines(Pipe(data), "in")
    assert first_line == LINES[0][:-1] + "\udcff" and other_lines == LINES[2:]
    with pytest.raises(UserError, match="in: cannot be read as text.*--encoding"):
        decode_bytes(data, "in")
