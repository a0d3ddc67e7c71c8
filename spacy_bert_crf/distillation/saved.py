"""The student on disk, with the fingerprint of its inputs and its dev metrics."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

from spacy.language import Language

from spacy_bert_crf.evaluation.dev_metrics import DevMetrics
from spacy_bert_crf.util.files import replace_directory

logger = logging.getLogger(__name__)

# Stored keys of meta.json.
_META_KEY, _FINGERPRINT_KEY, _ROLES = "distillation", "inputs", ("teacher", "student")


def save_student(
    student: Language,
    teacher: Language,
    output: Path,
    fingerprint: str,
    metrics: tuple[DevMetrics, DevMetrics],
) -> None:
    """Write `student` with the teacher's `[training]` section, and the dev `metrics` of both."""
    student.config["training"] = teacher.config["training"]
    scores = {role: asdict(values) for role, values in zip(_ROLES, metrics)}
    performance = student.meta["performance"]
    entity_scores = {key: value for key, value in performance.items() if key.startswith("ents_")}
    student.meta |= {
        "name": f"{teacher.meta['name']}_small",
        "description": "",
        "performance": teacher.meta.get("performance", {}) | entity_scores,
        _META_KEY: {_FINGERPRINT_KEY: fingerprint, **scores},
    }
    with replace_directory(output) as temporary_path:
        student.to_disk(temporary_path)


def read_saved_metrics(output: Path, fingerprint: str) -> tuple[DevMetrics, DevMetrics] | None:
    """Return the teacher's and the student's metrics, if `output` has this `fingerprint`."""
    meta = output / "meta.json"
    stored = json.loads(meta.read_bytes()).get(_META_KEY, {}) if meta.is_file() else {}
    if stored.get(_FINGERPRINT_KEY) != fingerprint:
        return None
    logger.info("%s is up to date. To distill again, delete it", output)
    teacher, student = (DevMetrics(**stored[role]) for role in _ROLES)
    return teacher, student
