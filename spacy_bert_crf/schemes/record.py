"""The labeled text that every corpus reader returns."""

from dataclasses import dataclass
from itertools import pairwise

from spacy_bert_crf.schemes.entity import Entity

# Keys in a reference Doc's `user_data`. `.spacy` files store them, so they must not change.
# The value is `Record.complete_labels`. An empty tuple means `Record.partial`.
COMPLETE_LABELS = "spacy_bert_crf.complete_labels"
# The value is the file name and line number that the record was first read from.
LOCATION = "spacy_bert_crf.place"


@dataclass(frozen=True, slots=True)
class Record:
    """One labeled text. Offsets count characters, and ends are exclusive.

    Attributes:
        text: The text.
        entities: Every entity, nested ones included, in the order of `sort_entities`.
        file: The source file.
        line: The line in `file` where the record starts.
        unknown: Ranges in which unlabeled text may contain entities. All other unlabeled text is
            outside any entity.
        complete_labels: Labels that are fully annotated even inside `unknown`.
        partial: Whether the source file annotates only some entities, of any label.
    """

    text: str
    entities: tuple[Entity, ...]
    file: str = ""
    line: int = 0
    unknown: tuple[tuple[int, int], ...] = ()
    complete_labels: tuple[str, ...] = ()
    partial: bool = False

    @property
    def is_nested(self) -> bool:
        """Whether any two entities overlap."""
        return any(second.start < first.end for first, second in pairwise(self.entities))
