"""Reconstructing text from tokens."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from spacy_bert_crf.corpus.annotations import SpanAnnotation
from spacy_bert_crf.io.offsets import compute_offsets
from spacy_bert_crf.util.languages import HAN, UNSPACED_LANGUAGES, UNSPACED_SCRIPT

_NO_SPACE_BEFORE = re.compile(r"[.,!?…]+|[;:%)\]}”’»]|n['’]t|['’](s|m|d|re|ve|ll)", re.IGNORECASE)
_NO_SPACE_AFTER = set("([{“‘«$£¿¡")
_MAX_SKIPPED_LENGTH = 20
_WORD_SPACE = f"(?<={UNSPACED_SCRIPT.pattern}) | (?={UNSPACED_SCRIPT.pattern})"


class JoinedText(NamedTuple):
    """A text, and the character offset of each of its tokens."""

    text: str
    starts: Sequence[int]


def join_tokens(tokens: Sequence[str], lang: str) -> JoinedText:
    """Join `tokens` without spaces in Chinese text, and by punctuation rules in other text.

    Args:
        tokens: Non-empty strings.
        lang: A language code, which decides only where the script does not.
    """
    text = "".join(tokens)
    is_unspaced_language = lang in UNSPACED_LANGUAGES
    has_unspaced_script = bool(UNSPACED_SCRIPT.search(text))
    if len(text) == len(tokens) and (is_unspaced_language or has_unspaced_script):
        return JoinedText(text, range(len(tokens)))
    if has_unspaced_script and (is_unspaced_language or 4 * len(HAN.findall(text)) > len(text)):
        return JoinedText(text, [0, *accumulate(map(len, tokens[:-1]))])
    parts = [token + " " * has_space for token, has_space in zip(tokens, _infer_spaces(tokens))]
    return JoinedText("".join([*parts, *tokens[-1:]]), [0, *accumulate(map(len, parts))])


def locate_tokens(tokens: Sequence[str], text: str) -> JoinedText | None:
    """Return the offsets of `tokens` in `text`, or None if they differ beyond whitespace."""
    starts, offset = [], 0
    for token in tokens:
        start = text.find(token, offset)
        if start < 0 or text[offset:start].strip():
            return None
        starts.append(start)
        offset = start + len(token)
    return None if text[offset:].strip() else JoinedText(text, starts)


def align_tokens(tokens: Sequence[str], text: str) -> list[tuple[int, int]] | None:
    """Return the range of each token in `text`, or None if most tokens are not in it.

    A token that a tokenizer has rewritten, such as `-LRB-` or `[UNK]`, gets the text between its
    neighbors.
    """
    lowered = "".join(character.lower()[0] for character in text)
    ranges: list[tuple[int, int]] = []
    offset = pending_count = unmatched_count = 0
    for token in (*(token.lower().removeprefix("##") or token for token in tokens), ""):
        window_end = offset + _MAX_SKIPPED_LENGTH * (pending_count + 1) + len(token)
        start = lowered.find(token, offset, window_end) if token else len(text)
        skipped = text[offset : max(start, offset)] if token or pending_count else ""
        if start < 0 or (skipped.strip() and not pending_count):
            pending_count, unmatched_count = pending_count + 1, unmatched_count + 1
            if pending_count > _MAX_SKIPPED_LENGTH:
                return None
            continue
        skipped_start = start - len(skipped.lstrip())
        ranges += [(skipped_start, skipped_start + len(skipped.strip()))] * pending_count
        ranges.append((start, offset := start + len(token)))
        pending_count = 0
    return ranges[:-1] if 2 * unmatched_count < len(tokens) else None


def remove_word_spaces(text: str, spans: list[SpanAnnotation]) -> tuple[str, list[SpanAnnotation]]:
    """Remove the spaces that a word segmenter put into Chinese `text`, and shift `spans`."""
    if len(HAN.findall(text)) * 4 <= len(text):
        return text, spans
    # Between single characters, as in "I B M", a space is a separator too.
    pattern = _WORD_SPACE if re.search(r"[^ ]{2}", text) else " "
    offsets = compute_offsets(text, zero_width=pattern)
    shifted = [span._replace(start=offsets[span.start], end=offsets[span.end]) for span in spans]
    return re.sub(pattern, "", text), shifted


def fold_text(text: str) -> str:
    """Return `text` without differences of whitespace, case or character width."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _infer_spaces(tokens: Sequence[str]) -> list[bool]:
    spaces, is_quoted = [], False
    has_paired_quotes = tokens.count('"') % 2 == 0
    for left, right in pairwise(tokens):
        is_quoted ^= has_paired_quotes and left == '"'
        is_attached = (
            left in _NO_SPACE_AFTER
            or (_NO_SPACE_BEFORE.fullmatch(right) and not (right[0] == left[-1] == "."))
            or (is_quoted and '"' in (left, right))
            or left[-1].isspace()
            or right[0].isspace()
            or (UNSPACED_SCRIPT.search(left[-1]) and UNSPACED_SCRIPT.search(right[0]))
        )
        spaces.append(not is_attached)
    return spaces
