"""Numba compilation with an on-disk cache. `spacy.blank` must not import this module."""

from collections.abc import Callable
from typing import Any

import numba

# No "nnan" or "ninf": -inf scores mark illegal tags.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def compile_kernel(function: Callable[..., Any], *, finite: bool = False) -> Any:
    """Compile `function` on its first call, without the GIL.

    Numba caches beside the source, or in the user's cache directory if that is read-only.

    Args:
        function: A function in Numba's nopython subset.
        finite: Whether all values are finite, which lets `min` and `max` vectorize.
    """
    options: dict[str, Any] = {
        "fastmath": finite or _FAST_MATH,
        "nogil": True,
        "error_model": "numpy",
    }
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        # No cache directory is writable.
        return numba.njit(**options)(function)
