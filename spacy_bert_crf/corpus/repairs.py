"""The log of everything that reading repaired or skipped."""

import logging
from collections import Counter, defaultdict

from spacy_bert_crf.util.messages import escape_control_characters, format_location

logger = logging.getLogger(__name__)

_MAX_LISTED_LOCATIONS = 5


class Repairs:
    """The file and line of each repair, by description."""

    def __init__(self) -> None:
        self.locations: dict[str, list[tuple[str, int]]] = defaultdict(list)

    def add(self, description: str, file: str, line: int = 0) -> None:
        """Record one repair. `line` is 0 if it applies to the whole file."""
        self.locations[description].append((file, line))

    @property
    def counts(self) -> Counter[str]:
        """The number of repairs for each description."""
        return Counter({key: len(locations) for key, locations in self.locations.items()})

    def log_summary(self) -> None:
        """Log one warning for each description, with its count and first locations."""
        for description, locations in self.locations.items():
            message = f"{description} ({len(locations):,}): {format_locations(locations)}"
            logger.warning("note: %s", escape_control_characters(message))


def format_locations(locations: list[tuple[str, int]]) -> str:
    """Return the first distinct `(file, line)` pairs as text, and the count of the others."""
    distinct = list(dict.fromkeys(locations))
    listed = ", ".join(format_location(*pair) for pair in distinct[:_MAX_LISTED_LOCATIONS])
    omitted_count = len(distinct) - _MAX_LISTED_LOCATIONS
    return f"{listed} and {omitted_count:,} more" if omitted_count > 0 else listed
