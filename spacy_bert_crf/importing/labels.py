"""Reading a checkpoint's `id2label`, and mapping its tags to those of a `Scheme`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from spacy_bert_crf.schemes.parse import parse_tag
from spacy_bert_crf.schemes.scheme import Scheme
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import quote_value

# Targets that some training scripts give to padding, special tokens and later wordpieces.
_PLACEHOLDER = re.compile(r"\[\w+\]|</?\w+>|X|PAD|CLS|SEP|START|END|UNK|IGN|-100", re.IGNORECASE)
_PLAIN_LABEL = re.compile(r"(?!LABEL_\d+$)[^\W\d_].*")
_REMEDY = "Set id2label in config.json to the tags that it was trained on, such as O and B-PER"


class TagSource(NamedTuple):
    """The classifier row that scores one of our tags.

    Attributes:
        row: The row's index.
        role: The row's role: B, I, E, S or O.
        is_trained: False if the checkpoint has no such tag, and `row` is only a related one.
    """

    row: int
    role: str
    is_trained: bool = True


@dataclass(frozen=True)
class CheckpointTags:
    """The classifier's rows.

    Attributes:
        outside_row: The row of O.
        rows: For each entity label, the row of each of its roles B, I, E and S.
    """

    outside_row: int
    rows: dict[str, dict[str, int]]

    @property
    def roles(self) -> set[str]:
        return {role for rows in self.rows.values() for role in rows}

    @property
    def scheme_name(self) -> str:
        """The smallest of our schemes that distinguishes every role."""
        return "BMES" if self.roles & {"E", "S"} else "BIO"

    def map_tags(self, scheme: Scheme) -> list[TagSource]:
        """Return the source of each tag of `scheme`, whose labels are those of `rows`."""
        sources = [TagSource(self.outside_row, "O")] * len(scheme)
        # A checkpoint that has S for some labels omits it where no entity was one token long.
        single_roles = "S" if "S" in self.roles else "BEI"
        for index, label in enumerate(scheme.labels):
            rows = self.rows[label]
            # In BIO the last two repeat the tags of the first two, and take precedence.
            for tags, roles in (
                (scheme.single, single_roles if len(rows) > 1 else "SBEI"),
                (scheme.last, "EI"),
                (scheme.first, "BI"),
                (scheme.middle, "I"),
            ):
                role = next(role for role in [*roles, *rows] if role in rows)
                sources[tags[index]] = TagSource(rows[role], role, role in roles)
        return sources


def parse_labels(id2label: Mapping[int, str]) -> CheckpointTags:
    """Read tags in any order and any of the usual schemes, or raise `UserError`."""
    names = {row: str(name) for row, name in sorted(id2label.items())}
    names = {row: name for row, name in names.items() if not _PLACEHOLDER.fullmatch(name)}
    tags = {row: parse_tag(name) for row, name in names.items()}
    # The IO scheme may omit its prefix, as in O, PER, LOC.
    is_plain = not any(tag and tag.label for tag in tags.values())
    outside_rows = [row for row, tag in tags.items() if tag and tag.role == "O"]
    if len(outside_rows) != 1 or len(tags) < 2:
        raise UserError(
            f"its labels {quote_value(list(id2label.values()), 120)} are not entity tags, which "
            f"include one O and at least one other. {_REMEDY}"
        )
    del tags[outside_rows[0]]
    rows: dict[str, dict[str, int]] = {}
    for row, tag in tags.items():
        if is_plain and _PLAIN_LABEL.fullmatch(names[row]):
            role, label = "I", names[row]
        elif tag and tag.label:
            role, label = tag.role, tag.label
        else:
            raise UserError(f"its label {quote_value(names[row])} is not an entity tag. {_REMEDY}")
        if (other_row := rows.setdefault(label, {}).setdefault(role, row)) != row:
            raise UserError(
                f"its labels {quote_value(names[other_row])} and {quote_value(names[row])} are "
                f"the same tag. {_REMEDY}"
            )
    return CheckpointTags(outside_rows[0], dict(sorted(rows.items())))
