"""Splitting dev and test sets from train, so that no text is in two splits."""

import hashlib

from spacy_bert_crf.corpus.spacing import fold_text
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError

SPLITS = ("train", "dev", "test")
_SPLIT_FRACTION, _MAX_SPLIT_SIZE = 0.1, 2000
_SEED = b"0"


def complete_splits(given: dict[str, list[Record]]) -> dict[str, list[Record]]:
    """Return all three splits. A missing one gets a tenth of train's distinct texts, up to 2,000.

    Texts are drawn in the order of their seeded hashes, so the file's order has no effect.
    """
    missing = [name for name in SPLITS if name not in given]
    if not missing:
        return given
    train = [(_hash_text(record), record) for record in given["train"]]
    excluded = {_hash_text(record) for name in SPLITS[1:] for record in given.get(name, ())}
    partial = {key for key, record in train if record.unknown}
    # Scores on partially labeled texts are misleading, so those are drawn last.
    candidates = sorted({key for key, _ in train} - excluded, key=lambda key: (key in partial, key))
    if len(candidates) <= len(missing):
        raise UserError(
            f"{given['train'][0].file}: {len(candidates)} distinct texts are too few to split "
            f"{' and '.join(missing)} from. Label more, or pass a file for each split"
        )
    size = min(max(round(_SPLIT_FRACTION * len(candidates)), 1), _MAX_SPLIT_SIZE)
    assignments = dict(zip(candidates, missing * size))
    splits = {name: [] if name == "train" else given.get(name, []) for name in SPLITS}
    for key, record in train:
        splits[assignments.get(key, "train")].append(record)
    return splits


def find_shared_texts(records: list[Record], others: list[Record]) -> list[Record]:
    """Return the `records` whose text is also in `others`."""
    texts = {record.text.strip() for record in others}
    return [record for record in records if record.text.strip() in texts]


def _hash_text(record: Record) -> bytes:
    return hashlib.blake2b(fold_text(record.text).encode(), key=_SEED, digest_size=16).digest()
