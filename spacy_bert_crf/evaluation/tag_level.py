"""Scores of single BIO tags, which give partial credit for a partly correct entity."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spacy_bert_crf.evaluation.counts import Counts, build_score_table
from spacy_bert_crf.evaluation.entities import get_annotation_mask
from spacy_bert_crf.evaluation.predictions import ScoredRecord
from spacy_bert_crf.schemes.entity import Entity

# A multiset of (token index, "B" or "I", label). A token has one tag per covering entity.
type TokenTags = Counter[tuple[int, str, str]]


def collect_tags(sentence: ScoredRecord) -> tuple[TokenTags, TokenTags]:
    """Return the gold tags and the scorable predicted tags, without `O`.

    Tokens are first split at gold entity boundaries, so a coarse tokenizer hides no error.
    """
    gold = sentence.gold
    boundaries = sorted({offset for entity in gold.entities for offset in entity[:2]})
    starts, ends = [], []
    for start, end in sentence.tokens.tolist():
        inner = boundaries[bisect_right(boundaries, start) : bisect_left(boundaries, end)]
        starts += [start, *inner]
        ends += [*inner, end]
    predicted = _encode_tags(sentence.predicted, starts, ends)
    if gold.unknown:
        mask = get_annotation_mask(gold)
        for index, prefix, label in list(predicted):
            if label not in gold.complete_labels and not any(mask[starts[index] : ends[index]]):
                del predicted[index, prefix, label]
    return _encode_tags(gold.entities, starts, ends), predicted


def score_tags(sentences: Sequence[ScoredRecord]) -> tuple[dict[str, Any], NDArray[np.int64]]:
    """Return the score table of the tags, and (sentences, 3) correct, predicted and gold counts."""
    totals: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0])
    by_sentence = np.zeros((len(sentences), 3), dtype=np.int64)
    for row, sentence in zip(by_sentence, sentences):
        gold, predicted = collect_tags(sentence)
        for column, tags in enumerate([gold & predicted, predicted, gold]):
            row[column] = tags.total()
            for (_, prefix, label), count in tags.items():
                totals[label, prefix][column] += count
    counts = {f"{prefix}-{label}": Counts(*row) for (label, prefix), row in sorted(totals.items())}
    return build_score_table(counts), by_sentence


def _encode_tags(entities: Iterable[Entity], starts: list[int], ends: list[int]) -> TokenTags:
    tags: TokenTags = Counter()
    for start, end, label in entities:
        indices = range(bisect_right(ends, start), bisect_left(starts, end))
        tags.update((index, "B" if index == indices[0] else "I", label) for index in indices)
    return tags
