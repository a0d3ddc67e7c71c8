"""Character offsets in the units of other tools."""

import re
from itertools import accumulate

# A character that is two UTF-16 code units.
ASTRAL = "[\U00010000-\U0010ffff]"


def compute_offsets(
    text: str, *, double_width: str = "(?!)", zero_width: str = "(?!)", base: int = 0
) -> list[int]:
    """Return the start offset of each character, and then the end offset of `text`.

    Args:
        text: The text.
        double_width: The pattern of a character that counts as two units.
        zero_width: The pattern of a character that counts as zero units.
        base: The offset of the first character.
    """
    widths = [1] * len(text)
    for pattern, width in ((double_width, 2), (zero_width, 0)):
        for match in re.finditer(pattern, text):
            widths[match.start()] = width
    return list(accumulate(widths, initial=base))
