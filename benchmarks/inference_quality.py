"""F1 of each timed pipeline, against its run's model-best at full depth in float32."""

import argparse
import random
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.command import format_f1_delta, log_progress
from benchmarks.system import Span
from benchmarks.worker import Worker
from spacy_bert_crf.util.errors import UserError

# The labels of CLUENER and Resume that other corpora name differently.
LABEL_MAP = {
    **dict.fromkeys(["name", "NAME"], "PER"),
    **dict.fromkeys(["address", "scene"], "LOC"),
    **dict.fromkeys(["company", "government", "organization"], "ORG"),
}

type Annotations = Sequence[Iterable[Span]]


class PipelineSpec(NamedTuple):
    """The arguments of a `PipelineSystem`."""

    directory: Path
    overrides: dict[str, Any]

    def start_worker(self) -> Worker:
        return Worker("benchmarks.pipeline_system:PipelineSystem", *self)


def score_pipelines(
    pipelines: dict[str, PipelineSpec], args: argparse.Namespace
) -> list[dict[str, Any]]:
    """Return a row for each pipeline and each of its run's files in `args.gold`."""
    rows = []
    for run, corpora in _read_gold(args).items():
        reference = PipelineSpec(run / "model-best", {"early_exit": False, "precision": "float32"})
        log_progress(f"Scoring {reference.directory} at full depth in float32")
        texts = {path: [record.text for record in records] for path, records in corpora.items()}
        with reference.start_worker() as worker:
            model_labels = set(worker.call_method("get_labels"))
            baselines = {path: worker.call_method("tag_texts", texts[path]) for path in corpora}
        for name in (name for name, spec in pipelines.items() if spec.directory.parent == run):
            log_progress(f"Scoring {name}")
            with pipelines[name].start_worker() as worker:
                for path, records in corpora.items():
                    predicted = worker.call_method("tag_texts", texts[path])
                    gold, sample = [r.entities for r in records], texts[path][: args.agreement]
                    invariant_count = worker.call_method("count_batch_invariant", sample)
                    rows.append(
                        {"pipeline": name, "gold": str(path)}
                        | compare_predictions(gold, baselines[path], predicted, model_labels)
                        | {"batch_invariant": f"{invariant_count:,} of {len(sample):,}"}
                    )
    return rows


def compare_predictions(
    gold: Annotations,
    baseline: Annotations,
    predicted: Annotations,
    model_labels: set[str],
    label_map: Mapping[str, str] = LABEL_MAP,
) -> dict[str, Any]:
    """Score two systems that have `model_labels`, on the labels that they share with `gold`."""
    gold_labels = {label for spans in gold for _, _, label in spans}
    if gold_labels <= model_labels:
        label_map = {}

    def map_label(label: str) -> str:
        return label_map.get(label, label)

    shared_labels = set(map(map_label, gold_labels)) & set(map(map_label, model_labels))
    if not shared_labels:
        raise UserError(f"the model has none of the gold labels {sorted(gold_labels)}")
    gold, baseline, predicted = (
        [
            {(s, e, map_label(label)) for s, e, label in spans if map_label(label) in shared_labels}
            for spans in annotations
        ]
        for annotations in (gold, baseline, predicted)
    )
    baseline_counts, counts = count_matches(gold, baseline), count_matches(gold, predicted)
    return {
        "labels": sorted(shared_labels),
        "entity_count": sum(count for _, _, count in counts),
        "baseline_f1": compute_f1(baseline_counts),
        "f1": compute_f1(counts),
        "f1_delta": format_f1_delta(baseline_counts, counts),
        "agreement_f1": compute_f1(count_matches(baseline, predicted)),
    }


def count_matches(gold: Annotations, predicted: Annotations) -> list[tuple[int, int, int]]:
    """Return the numbers of correct, predicted and gold spans of each text."""
    return [(len(g & p), len(p), len(g)) for g, p in zip(map(set, gold), map(set, predicted))]


def compute_f1(counts: Iterable[Sequence[int]]) -> float:
    """Return the F1 in percent, from (correct, predicted, gold) counts per text."""
    correct, predicted, gold = map(sum, zip(*counts))
    return 200 * correct / max(1, predicted + gold)


def _read_gold(args: argparse.Namespace) -> dict[Path, dict[Path, list[Any]]]:
    """Return the records of each gold file, by run directory."""
    from spacy_bert_crf.corpus.read import read_records

    corpora: dict[Path, dict[Path, list[Any]]] = {}
    for argument in args.gold:
        run_name, _, filename = argument.rpartition("=")
        if run_name and Path(run_name) not in args.runs:
            raise UserError(f"--gold {argument}: {run_name} is not one of the run directories")
        records = read_records(filename, lang=args.lang)
        if args.gold_limit and args.gold_limit < len(records):
            records = random.Random(0).sample(records, args.gold_limit)
        for run in [Path(run_name)] if run_name else args.runs:
            corpora.setdefault(run, {})[Path(filename)] = records
    return corpora
