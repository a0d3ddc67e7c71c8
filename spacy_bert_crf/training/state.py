"""The progress of a training run, stored as `model-last/run.json`."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import write_json

STATE_FILE = "run.json"
# Attribute name: key in the file, where they differ.
_STORED_KEYS = {"fingerprint": "inputs", "history": "curve"}
_ATTRIBUTE_NAMES = {key: name for name, key in _STORED_KEYS.items()}


@dataclass
class TrainingState:
    """The progress of a training run.

    Attributes:
        fingerprint: The hash of the config, code and data that the run trains from.
        step: The number of completed updates.
        best_step: The step with the highest dev score.
        best_score: That score, or None before the first evaluation.
        finished: Whether `model-best` has been written.
        history: The step, epoch, loss, dev scores and seconds of each evaluation.
    """

    fingerprint: str
    step: int = 0
    best_step: int = 0
    best_score: float | None = None
    finished: bool = False
    history: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def from_disk(cls, directory: Path) -> Self | None:
        """Return the state stored in `directory`, or None if it has none."""
        if not (path := directory / STATE_FILE).exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            return cls(**{_ATTRIBUTE_NAMES.get(key, key): value for key, value in stored.items()})
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"{path}: damaged ({error}). Delete it to restart training") from error

    def to_disk(self, directory: Path) -> None:
        """Replace the state stored in `directory` atomically."""
        stored = {_STORED_KEYS.get(name, name): value for name, value in asdict(self).items()}
        write_json(directory / STATE_FILE, stored)
