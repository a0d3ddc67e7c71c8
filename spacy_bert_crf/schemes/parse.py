"""Parsing the tag names of labeled files, in any tagging scheme."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from spacy_bert_crf.schemes.entity import Entity

# The label of `B` and `I` tags that have none.
DEFAULT_LABEL = "ENTITY"

_ROLES = dict(zip("BIMELSUW", "BIIEESSS"))
_PREFIXED = re.compile(r"(?P<prefix>[BIMELSUW])(?:[-_](?P<label>\S(?:.*\S)?))?", re.IGNORECASE)
_SUFFIXED = re.compile(r"(?P<label>\w\S*)[-_](?P<prefix>[BIMELSU])")
# A tag of the IO scheme, which is a label with no prefix.
IO_LABEL = re.compile(r"[^\W\d_][\w./-]*\w")


class Tag(NamedTuple):
    """`role` is B(egin), I(nside), E(nd), S(ingle), O(utside), or ? for an unlabeled token."""

    role: str
    label: str = ""


class ParsedTags(NamedTuple):
    """The annotation of one sentence, in token indices.

    Attributes:
        entities: Non-overlapping entities, in order.
        unknown_indices: Unlabeled tokens.
        stray_indices: Inside and end tags that start an entity.
        unclosed_indices: Starts of entities with no end tag, in a scheme that has end tags.
    """

    entities: list[Entity]
    unknown_indices: list[int]
    stray_indices: list[int]
    unclosed_indices: list[int]


OUTSIDE_TAG = Tag("O")


@lru_cache(maxsize=4096)
def parse_tag(name: str) -> Tag | None:
    """Parse `O`, `B-PER`, `m_ns`, `PER-B` or spaCy's `-`. Return None for any other `name`."""
    if name in ("O", "o"):
        return OUTSIDE_TAG
    if name == "-":
        return Tag("?")
    match = _PREFIXED.fullmatch(name) or _SUFFIXED.fullmatch(name)
    return match and Tag(_ROLES[match["prefix"].upper()], match["label"] or DEFAULT_LABEL)


def find_label_variants(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each variant of a label, such as `per`, `ＰＥＲ` or `PER.`, to its most frequent form.

    Args:
        counts: The number of occurrences of each label.
    """

    def compute_rank(label: str) -> tuple[int, bool, int, bool, str]:
        is_normalized = unicodedata.is_normalized("NFKC", label)
        return -counts[label], not is_normalized, len(label), not label.isupper(), label

    canonical: dict[str, str] = {}
    variants = {}
    for label in sorted(counts, key=compute_rank):
        key = unicodedata.normalize("NFKC", label).rstrip(".。")
        # Short codes can differ by case alone, as `P` and `p` or `nt` and `NT` do.
        if canonical.setdefault(key := key.casefold() if len(key) > 2 else key, label) != label:
            variants[label] = canonical[key]
    return variants


class TagSet:
    """The tags of one file. Only the whole set shows the scheme, and so what is ill-formed.

    Args:
        counts: The number of occurrences of each tag name.

    Attributes:
        invalid: The names that are not tags.
        canonical_labels: The label of each name that has a variant spelling of it.
    """

    def __init__(self, counts: Mapping[str, int]) -> None:
        tags = {name: parse_tag(name) for name in counts}
        if not any(tag and tag.label for tag in tags.values()):
            tags |= {name: Tag("I", name) for name in tags if IO_LABEL.fullmatch(name)}
        elif "0" in tags and not any(name in tags for name in "Oo1"):
            tags["0"] = OUTSIDE_TAG
        elif OUTSIDE_TAG not in tags.values():
            tags |= {name: OUTSIDE_TAG for name, tag in tags.items() if tag and tag.label == "O"}
        self.invalid = {name for name, tag in tags.items() if tag is None}
        self._tags = {name: tag for name, tag in tags.items() if tag}
        label_counts: Counter[str] = Counter()
        for name, tag in self._tags.items():
            label_counts[tag.label] += counts[name]
        variants = find_label_variants(label_counts)
        self.canonical_labels = {
            n: variants[t.label] for n, t in self._tags.items() if t.label in variants
        }
        for name, label in self.canonical_labels.items():
            self._tags[name] = self._tags[name]._replace(label=label)
        self._has_end_tags = any(tag.role == "E" for tag in self._tags.values())
        self._has_initial_begin_tags = False

    @property
    def is_iob1(self) -> bool:
        """Whether, in all sequences parsed so far, inside tags start entities by design."""
        return not self._has_initial_begin_tags and not self._has_end_tags

    def parse_tags(self, names: Sequence[str]) -> ParsedTags:
        """Decode valid `names` as conlleval does: a tag that continues no entity starts one."""
        result = ParsedTags([], [], [], [])
        if names.count("O") == len(names):
            return result
        start, open_label = 0, ""
        for index, (role, label) in enumerate([*map(self._tags.__getitem__, names), OUTSIDE_TAG]):
            if not open_label and role == "O":
                continue
            if label == DEFAULT_LABEL and open_label and role in "IE":
                label = open_label  # `B-PER I I`
            if label != open_label or role not in "IE":
                if open_label:
                    result.entities.append(Entity(start, index, open_label))
                    if self._has_end_tags:
                        result.unclosed_indices.append(start)
                if role in "IE":
                    result.stray_indices.append(index)
                elif role == "?":
                    result.unknown_indices.append(index)
                elif role != "O" and label != open_label:
                    self._has_initial_begin_tags = True
                start, open_label = index, label
            if role in "ES":
                result.entities.append(Entity(start, index + 1, label))
                open_label = ""
        return result
