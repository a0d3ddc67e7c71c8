"""Training on partial labels: python -m benchmarks.partial CORPUS OUTPUT [spaCy overrides]

CORPUS is a directory from `fetch`. Its train split loses half of its entities, or half of its
labels. Each is trained with the missing annotations declared, and with them treated as outside.
Dev and test keep all their labels.
"""

import argparse
import random
from dataclasses import replace
from pathlib import Path

from spacy.cli._util import parse_config_overrides

from benchmarks.command import CONFIG_DIRECTORY, format_table
from benchmarks.runs import DEFAULT_SYSTEM, NO_THRESHOLD, write_split
from spacy_bert_crf.corpus.convert import mark_partial
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.evaluation.evaluate import evaluate_model
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.training.train import train_pipeline
from spacy_bert_crf.util.memory import keep_freed_memory


def create_variants(records: list[Record]) -> dict[str, list[Record]]:
    rng = random.Random(0)
    labels = sorted({entity.label for record in records for entity in record.entities})
    shuffled = rng.sample(records, len(records))
    halves = [
        [
            replace(r, entities=tuple(e for e in r.entities if e.label in labels[half::2]))
            for r in shuffled[half::2]
        ]
        for half in (0, 1)
    ]
    subsampled = [
        replace(r, entities=tuple(e for e in r.entities if rng.random() < 0.5)) for r in records
    ]
    return {
        "full": records,
        "half-the-entities-declared": mark_partial(subsampled),
        "half-the-labels-declared": [
            record for half in (0, 1) for record in mark_partial(halves[half], labels[half::2])
        ],
        "half-the-entities-as-outside": subsampled,
        "half-the-labels-as-outside": halves[0] + halves[1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--only", nargs="+", help="the variants to train (default: all five)")
    args, extra = parser.parse_known_args()
    overrides, rows = parse_config_overrides(extra), []
    config = CONFIG_DIRECTORY / f"{DEFAULT_SYSTEM}.cfg"
    keep_freed_memory()
    for name, records in create_variants(read_records(args.corpus / "train.spacy")).items():
        if args.only and name not in args.only:
            continue
        train = args.output / f"{name}.spacy"
        write_split(records, train)
        settings = {**NO_THRESHOLD, **overrides, "paths.train": str(train)}
        model = train_pipeline(config, args.output / name, overrides=settings, corpus=args.corpus)
        scores = evaluate_model(model, args.corpus / "test.spacy").metrics
        rows.append([name, *(f"{100 * scores[f'ents_{key}']:.2f}" for key in "prf")])
    print(format_table(["Labels", "P", "R", "F1"], rows))


if __name__ == "__main__":
    main()
