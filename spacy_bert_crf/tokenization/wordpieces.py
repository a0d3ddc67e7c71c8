"""Encoding a Doc's tokens as the encoder's wordpieces."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from operator import eq
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from tokenizers import Tokenizer

from spacy_bert_crf.schemes.blanks import is_blank
from spacy_bert_crf.tokenization.folding import generate_spellings, replace_radicals
from spacy_bert_crf.tokenization.whitespace import (
    Gap,
    classify_format_1_gaps,
    classify_gaps,
    get_fallback_mark,
)
from spacy_bert_crf.util.languages import SENTENCE_TERMINATORS, UNSPACED_LANGUAGES

# layout: folded spellings, characters in unspaced languages, and wordpieces for whitespace.
# verbatim: the checkpoint's own tokenization. punctuation: the rules of format 1.
Preprocessing = Literal["layout", "verbatim", "punctuation"]

# A longer run of one symbol is unlike any pretraining text, so the rest of it is not encoded.
MAX_SYMBOL_RUN = 6


@dataclass(frozen=True)
class Wordpieces:
    """A text as wordpieces.

    Attributes:
        ids: (wordpieces,).
        start_indices: (tokens,), the index of each token's first wordpiece.
        counts: (tokens,), each token's number of wordpieces, at least one.
        sentence_ends: The wordpiece indices that follow the end of a sentence.
    """

    ids: NDArray[np.int64]
    start_indices: NDArray[np.intp]
    counts: NDArray[np.intp]
    sentence_ends: NDArray[np.intp]


class WordpieceEncoder:
    """Encodes each token separately, so that no two tokens share a wordpiece.

    Args:
        tokenizer: The JSON of a `tokenizers.Tokenizer`.
        unk_token_id: The id of the unknown wordpiece.
        preprocessing: See `Preprocessing`.
        whitespace_id: The id of `Gap.SPACE`, which the other gaps follow. With None, punctuation
            represents whitespace.
    """

    def __init__(
        self,
        tokenizer: str,
        unk_token_id: int,
        preprocessing: Preprocessing,
        whitespace_id: int | None = None,
    ) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        # A literal "[SEP]" is text.
        self._tokenizer.encode_special_tokens = True
        self._unk_token_id, self._whitespace_id = unk_token_id, whitespace_id
        self.preprocessing = preprocessing
        encode = self._encode_verbatim if preprocessing == "verbatim" else self._encode_folded
        self.encode_word = lru_cache(maxsize=1 << 16)(encode)

    def __call__(self, words: list[str], spaces: NDArray[np.bool_], lang: str) -> Wordpieces:
        """Encode `words`, given whether a space follows each (`spaces`) and the language code."""
        unspaced = lang in UNSPACED_LANGUAGES and (lang, self.preprocessing) != (
            "th",
            "punctuation",
        )
        if self.preprocessing == "verbatim":
            follows_space = [True, *(s or w[-1].isspace() for w, s in zip(words, spaces.tolist()))]
            groups = [self.encode_word(" " * s + w) for w, s in zip(words, follows_space)]
        else:
            groups = list(map(self.encode_word, words))
            for index in _find_repeated_symbols(words):
                groups[index] = ()
        counts = np.fromiter(map(len, groups), np.intp, len(groups))
        if () in groups or (unspaced and spaces.any()):
            if not counts.any():
                groups[0] = (self._unk_token_id,)
            elif self.preprocessing != "verbatim":
                self._append_gaps(groups, words, spaces, np.flatnonzero(counts), unspaced)
            boundaries = np.cumsum([0, *map(len, groups)])
            # A token with no wordpiece is aligned to the wordpiece before it.
            start_indices, ends = np.maximum(boundaries[:-1] - (counts == 0), 0), boundaries[1:]
            counts = np.maximum(counts, 1)
        else:
            ends = counts.cumsum()
            start_indices = ends - counts
        terminators = SENTENCE_TERMINATORS if unspaced else SENTENCE_TERMINATORS | {"."}
        is_terminator = np.fromiter(map(terminators.__contains__, words), bool, len(words))
        ids = np.fromiter(chain.from_iterable(groups), np.int64, ends[-1])
        return Wordpieces(ids, start_indices, counts, ends[is_terminator])

    def get_string(self, wordpiece_id: int) -> str:
        """Return the vocabulary entry of `wordpiece_id`."""
        if self._whitespace_id is not None and wordpiece_id >= self._whitespace_id:
            return f"[{Gap(wordpiece_id - self._whitespace_id).name}]"
        return self._tokenizer.id_to_token(wordpiece_id) or ""

    def _append_gaps(
        self,
        groups: list[tuple[int, ...]],
        words: list[str],
        spaces: NDArray[np.bool_],
        encoded: NDArray[np.intp],
        unspaced: bool,
    ) -> None:
        """Append the wordpiece of each gap to the group of the token before it."""
        is_candidate = (np.diff(encoded) > 1) | (spaces[encoded[:-1]] & unspaced)
        indices, gaps, boundaries = encoded.tolist(), [], [0]
        for position in np.flatnonzero(is_candidate).tolist():
            left, right = indices[position : position + 2]
            skipped = "".join(filter(str.isspace, "".join(words[left + 1 : right])))
            if gap := " " * int(spaces[left:right].any()) + skipped:
                gaps.append(gap)
                boundaries.append(position + 1)
        segments = [
            "".join(map(words.__getitem__, indices[start:end]))
            for start, end in pairwise([*boundaries, len(indices)])
        ]
        if self.preprocessing == "layout":
            kinds = classify_gaps(list(map(replace_radicals, segments)), gaps, unspaced)
        else:
            kinds = list(classify_format_1_gaps(segments, gaps, unspaced))
        for boundary, kind in zip(boundaries[1:], kinds):
            if kind is not None:
                groups[indices[boundary - 1]] += (
                    self.encode_word(get_fallback_mark(kind, unspaced))
                    if self._whitespace_id is None
                    else (self._whitespace_id + kind,)
                )

    def _encode_verbatim(self, word: str) -> tuple[int, ...]:
        if is_blank(word.removeprefix(" ")):
            return ()
        ids = self._tokenizer.encode(word, add_special_tokens=False).ids
        return tuple(ids or [self._unk_token_id])

    def _encode_folded(self, word: str) -> tuple[int, ...]:
        """Return the wordpieces of the first spelling with the fewest unknown ones."""
        # Control characters, private-use characters and lone combining marks have no meaning.
        if is_blank(word) or all(unicodedata.category(c)[0] in "CM" for c in word):
            return ()
        if self.preprocessing == "layout":
            word = replace_radicals(word)
        best: list[int] = []
        for spelling in dict.fromkeys(generate_spellings(word)):
            # The space makes byte-pair vocabularies give word-initial wordpieces.
            ids = self._tokenizer.encode(f" {spelling}", add_special_tokens=False).ids
            if ids and self.get_string(ids[0]) in ("▁", "Ġ"):
                del ids[0]
            if ids and (not best or ids.count(self._unk_token_id) < best.count(self._unk_token_id)):
                best = ids
            if best and self._unk_token_id not in best:
                break
        return tuple(best or [self._unk_token_id])


def _find_repeated_symbols(words: list[str]) -> list[int]:
    """Return the indices of symbols that follow `MAX_SYMBOL_RUN` equal ones."""
    is_repeat = list(map(eq, words, words[1:]))
    if is_repeat.count(True) < MAX_SYMBOL_RUN:
        return []
    starts = np.flatnonzero(sliding_window_view(is_repeat, MAX_SYMBOL_RUN).all(axis=1))
    indices = (starts + MAX_SYMBOL_RUN).tolist()
    return [index for index in indices if not any(map(str.isalnum, words[index]))]
