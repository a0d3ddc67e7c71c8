"""Batches of similar lengths within a token budget. No example is discarded."""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import batched

from spacy_bert_crf.training.augmentation import augment_examples
from spacy_bert_crf.util.batching import split_by_budget
from spacy_bert_crf.util.errors import UserError

BATCH_TOKENS = 600


def build_batcher(
    tokens: int = BATCH_TOKENS, pool: int = 128, augmentation: float = 0.0
) -> Callable[[Iterable], Iterator]:
    """Return a spaCy batcher.

    Args:
        tokens: The maximum tokens in a batch. A longer example forms a batch of its own.
        pool: The number of examples sorted together. A small pool keeps the batches varied.
        augmentation: The fraction of examples that `augment_examples` rewrites in each epoch.
    """
    if not 0 <= augmentation <= 1:
        raise UserError(f"augmentation must be in [0, 1], got {augmentation}")
    return partial(_generate_batches, max_tokens=tokens, pool_size=pool, augmentation=augmentation)


def _generate_batches(
    items: Iterable, *, max_tokens: int, pool_size: int, augmentation: float
) -> Iterator[list]:
    remainder: list = []
    for pool in batched(items, pool_size, strict=False):
        examples = augment_examples(list(pool), augmentation) if augmentation else pool
        ordered = sorted([*remainder, *examples], key=len, reverse=True)
        slices = split_by_budget(list(map(len, ordered)), max_tokens)
        # The last batch is below the budget, so it joins the next pool.
        *full_batches, remainder = (ordered[indices] for indices in slices)
        yield from random.sample(full_batches, len(full_batches))
    if remainder:
        yield remainder
