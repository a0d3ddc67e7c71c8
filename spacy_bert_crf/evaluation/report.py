"""report.html: one self-contained page, in which all user data is escaped."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from spacy.language import Language

from spacy_bert_crf.evaluation import charts
from spacy_bert_crf.evaluation.error_analysis import ERROR_KINDS, classify_outcomes
from spacy_bert_crf.evaluation.predictions import ScoredRecord
from spacy_bert_crf.evaluation.tables import build_metric_tables, format_percent, get_warnings


def render_report(
    nlp: Language, sentences: Sequence[ScoredRecord], metrics: dict[str, Any], *, title: str
) -> str:
    """Return the report's HTML.

    Args:
        nlp: The pipeline, for its language, learning curve and transition scores.
        sentences: Its predictions.
        metrics: The result of `measure`.
        title: The page's heading.
    """
    environment = Environment(
        loader=PackageLoader("spacy_bert_crf.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(percent=format_percent, thousands="{:,.0f}".format)
    calibration = metrics["calibration"]
    return environment.get_template("report.html").render(
        title=title,
        lang=nlp.lang,
        metrics=metrics,
        warnings=get_warnings(metrics),
        tables=build_metric_tables(metrics),
        kinds=ERROR_KINDS,
        learning=charts.build_learning_charts(nlp.meta.get("learning_curve") or []),
        confusion=charts.build_confusion_grid(metrics),
        transitions=_build_transition_grids(nlp),
        reliability=calibration and charts.build_reliability_chart(calibration["bins"]),
        data={
            "labels": list(metrics["entities"]["per_label"]),
            "sentences": list(map(_serialize_sentence, sentences)),
        },
    )


def _build_transition_grids(nlp: Language) -> dict[str, Any]:
    """Return a heat map for each component that has learned transition scores."""
    methods = {name: getattr(pipe, "get_transitions", None) for name, pipe in nlp.pipeline}
    results = {name: method() for name, method in methods.items() if callable(method)}
    return {name: charts.build_transition_grid(*pair) for name, pair in results.items() if pair}


def _serialize_sentence(sentence: ScoredRecord) -> dict[str, Any]:
    """Return `sentence` as JSON values. The page creates elements only for visible sentences."""
    record, confidence = sentence.gold, sentence.confidence
    outcomes = [
        {
            "kind": kind,
            "gold": gold,
            "predicted": [(*entity, confidence.get(entity)) for entity in predicted],
            "confidence": max((confidence[e] for e in predicted if e in confidence), default=None),
        }
        for kind, gold, predicted in classify_outcomes(sentence)
    ]
    return {
        "text": record.text,
        "location": ":".join(str(part) for part in (Path(record.file).name, record.line) if part),
        "outcomes": outcomes,
        "unscored": sentence.unscored,
    }
