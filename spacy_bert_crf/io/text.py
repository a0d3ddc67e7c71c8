"""Decoding bytes to text, whole or as a stream of lines."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain

import chardet

from spacy_bert_crf.io.errors import OptionError
from spacy_bert_crf.util.errors import UserError

MAX_LINE_LENGTH = 50_000_000
# JSON can escape half of a UTF-16 pair, which neither UTF-8 nor spaCy can represent.
SURROGATE = re.compile("[\ud800-\udfff]")

_BLOCK_SIZE = 1 << 16
_UNICODE_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# No single-byte encoding: it would match a UTF-8 file that has one corrupt byte.
_ENCODINGS = [*_UNICODE_ENCODINGS, "gb18030", "big5hkscs"]
# Below this, Big5 wins by a near tie: on GBK with few Chinese characters, and on Windows-1252.
_MIN_BIG5_CONFIDENCE = 0.05
_REMEDY = "Save it as UTF-8 text, or pass its encoding as"
# Unlike `surrogateescape`, this error handler also works for UTF-16.
_TO_SURROGATE = "spacy_bert_crf.surrogate"
codecs.register_error(_TO_SURROGATE, lambda error: ("\udcff", error.end))  # type: ignore[attr-defined]


def validate_encoding(encoding: str | None) -> None:
    """Raise `UserError` unless `encoding` is None or the name of a text codec."""
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise UserError(f"unknown encoding {encoding!r}: try utf-8, gb18030 or big5") from None


def decode_bytes(data: bytes, name: str, encoding: str | None = None) -> str:
    """Return `data` as text without its byte-order mark, or raise `UserError`.

    Args:
        data: The contents of a file.
        name: The file's name, for messages.
        encoding: A codec name. None detects it.
    """
    blocks = _decode_blocks(io.BytesIO(data), name, encoding, "strict")
    return "".join(blocks).removeprefix("\ufeff")


def read_lines(stream: io.BufferedIOBase, name: str, encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of `stream` without terminators and byte-order marks.

    Each undecodable sequence becomes a lone surrogate, so it invalidates only its own line.

    Args:
        stream: A binary stream, which need not be seekable.
        name: The file's name, for messages.
        encoding: A codec name. None detects it.
    """
    line_count, partial_line, returns = 0, "", ""
    for block in chain(filter(None, _decode_blocks(stream, name, encoding, _TO_SURROGATE)), [""]):
        # Carriage returns at the end of a block may be the start of a longer terminator.
        text = returns + block
        body = text.removesuffix("\r").removesuffix("\r") if block else text
        returns = text[len(body) :]
        lines = unify_newlines(body).split("\n")
        partial_line += lines[0]
        if len(partial_line) >= MAX_LINE_LENGTH:
            raise UserError(
                f"{name}:{line_count + 1}: the line has {MAX_LINE_LENGTH:,} characters or more: "
                "split it"
            )
        if len(lines) > 1:
            lines[0], partial_line = partial_line, lines.pop()
            line_count += len(lines)
            yield from (line.removeprefix("\ufeff") for line in lines)
    if last_line := partial_line.removeprefix("\ufeff"):
        yield last_line


def unify_newlines(text: str) -> str:
    """Return `text` with every line terminator replaced by a line feed."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def replace_surrogates(text: str) -> str:
    """Return `text` with U+FFFD for each lone surrogate."""
    return SURROGATE.sub("\ufffd", text)


def _decode_blocks(
    stream: io.BufferedIOBase, name: str, encoding: str | None, errors: str
) -> Iterator[str]:
    validate_encoding(encoding)
    blocks = iter(lambda: stream.read1(_BLOCK_SIZE), b"")
    sample = b""
    if not encoding:
        # ASCII is no evidence for any encoding, so the sample starts at the first other block.
        while (sample := next(blocks, b"")) and sample.isascii() and 0 not in sample:
            yield sample.decode("ascii")
        if not sample:
            return
        sample += b"" if stream.isatty() else stream.read(_BLOCK_SIZE)
        encoding = _detect_encoding(sample, name)
    try:
        yield from codecs.iterdecode(chain([sample], blocks), encoding, errors)
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        message = f"{name}: cannot be read as text in {encoding} ({reason}). {_REMEDY}"
        raise OptionError(message, "--encoding") from None


def _detect_encoding(sample: bytes, name: str) -> str:
    result = chardet.detect(
        sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False
    )
    if not (encoding := result["encoding"]):
        raise OptionError(f"{name}: the file is binary, not text. {_REMEDY}", "--encoding")
    if encoding == "big5hkscs" and result["confidence"] < _MIN_BIG5_CONFIDENCE:
        message = f"{name}: the encoding could be gb18030, big5 or cp1252. {_REMEDY}"
        raise OptionError(message, "--encoding")
    return encoding
