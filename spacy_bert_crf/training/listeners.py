"""Keeping a shared transformer trainable when some of its listeners are frozen."""

from collections.abc import Callable
from typing import Any

from spacy.language import Language


def build_listener_ordering(frozen: list[str]) -> Callable[[Language, dict[str, Any]], None]:
    """Return a `[training.before_update]` callback that orders the frozen listeners first.

    Only the last listener starts the transformer's backward pass, so it must not be frozen.

    Args:
        frozen: The names of the frozen components, normally `${training.frozen_components}`.
    """

    def reorder_listeners(nlp: Language, progress: dict[str, Any]) -> None:
        for _, pipe in nlp.pipeline:
            listeners = getattr(pipe, "listener_map", {})
            for name in [name for name in listeners if name not in frozen]:
                listeners[name] = listeners.pop(name)

    return reorder_listeners
