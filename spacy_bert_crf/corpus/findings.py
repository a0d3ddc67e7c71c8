"""The problems that `check` detects in a corpus."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from spacy_bert_crf.corpus.splits import find_shared_texts
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.languages import HAN
from spacy_bert_crf.util.messages import quote_value

type Splits = dict[str, list[Record]]

_MIN_EXAMPLE_COUNT = 20
_IMBALANCE_RATIO = 20
_SPACED_CHARACTERS = re.compile(f"(?:{HAN.pattern} ){{8}}")


class Finding(NamedTuple):
    """One problem. `kind` is a stable identifier, and `records` are the affected texts."""

    kind: str
    message: str
    records: tuple[Record, ...] = ()


def count_labels(records: list[Record]) -> Counter[str]:
    """Return the number of entities that have each label."""
    return Counter(entity.label for record in records for entity in record.entities)


def find_problems(splits: Splits) -> list[Finding]:
    """Return the problems of `splits`, which maps "train" and other names to records."""
    checks = (
        _check_shared_texts,
        _check_conflicts,
        _check_missing_labels,
        _check_label_balance,
        _check_characters,
    )
    return [finding for check in checks for finding in check(splits)]


def _check_shared_texts(splits: Splits) -> Iterator[Finding]:
    for first, second in combinations(splits, 2):
        if affected := tuple(find_shared_texts(splits[second], splits[first])):
            count = len({record.text.strip() for record in affected})
            message = f"{count:,} {second} texts are also in {first}"
            if count < len(affected):
                message += f" ({len(affected):,} counting repeats)"
            yield Finding("shared", message, affected)


def _check_conflicts(splits: Splits) -> Iterator[Finding]:
    """Partially labeled copies can differ without conflict, so they are ignored."""
    by_text = defaultdict(list)
    for records in splits.values():
        for record in records:
            if not record.unknown:
                by_text[record.text].append(record)
    groups = [copies for copies in by_text.values() if len({r.entities for r in copies}) > 1]
    if groups:
        example = quote_value(groups[0][0].text)
        message = f"{len(groups):,} texts are labelled in more than one way, such as {example}"
        yield Finding("conflict", message, tuple(record for copies in groups for record in copies))


def _check_missing_labels(splits: Splits) -> Iterator[Finding]:
    train_labels = count_labels(splits["train"])
    for name, records in splits.items():
        labels = count_labels(records)
        if not labels:
            yield Finding("no-entities", f"{name} has no entities")
        if unseen := labels.keys() - train_labels.keys():
            affected = tuple(r for r in records if any(e.label in unseen for e in r.entities))
            message = f"labels in {name} are missing from train: {', '.join(sorted(unseen))}"
            yield Finding("missing-label", message, affected)
        if labels and (unscored := train_labels.keys() - labels.keys()):
            listed = ", ".join(sorted(unscored))
            yield Finding("unscored-label", f"labels in train are missing from {name}: {listed}")


def _check_label_balance(splits: Splits) -> Iterator[Finding]:
    ranked = count_labels(splits["train"]).most_common()
    if rare_labels := [
        f"{label} ({count})" for label, count in ranked if count < _MIN_EXAMPLE_COUNT
    ]:
        message = (
            f"labels have under {_MIN_EXAMPLE_COUNT} examples in train: {', '.join(rare_labels)}"
        )
        yield Finding("rare-label", message)
    if ranked and (ratio := ranked[0][1] // ranked[-1][1]) >= _IMBALANCE_RATIO:
        message = f"train is imbalanced: {ranked[0][0]} is {ratio:,} times as common as"
        yield Finding("imbalance", f"{message} {ranked[-1][0]}")
    spellings = Counter(label.casefold() for label, _ in ranked)
    if variants := sorted(label for label, _ in ranked if spellings[label.casefold()] > 1):
        yield Finding("label-case", f"labels differ only in case: {', '.join(variants)}")


def _check_characters(splits: Splits) -> Iterator[Finding]:
    for name, records in splits.items():
        suspicious = set(filter(_is_suspicious, set().union(*(r.text for r in records))))
        if affected := tuple(r for r in records if not suspicious.isdisjoint(r.text)):
            message = "contain control, private-use or replacement characters. Check the encoding"
            yield Finding(
                "invalid-characters", f"{len(affected):,} {name} texts {message}", affected
            )
        if affected := tuple(r for r in records if _SPACED_CHARACTERS.search(r.text)):
            message = (
                "have a space after each Chinese character. Remove them if your app's text has none"
            )
            yield Finding(
                "spaced-characters", f"{len(affected):,} {name} texts {message}", affected
            )


def _is_suspicious(character: str) -> bool:
    is_unprintable = unicodedata.category(character) in ("Cc", "Co") or character == "\ufffd"
    return is_unprintable and not character.isspace()
