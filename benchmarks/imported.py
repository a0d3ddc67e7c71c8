"""An imported checkpoint against transformers' pipeline with aggregation_strategy="first".

MODEL is the output of `spacy-bert-crf import`, or its optimized copy. --transformer names the
checkpoint, and DATA is labeled text in any corpus format.

accuracy: span agreement, each difference by kind, and both systems against gold on the labels that
they share with it. WNUT17's person, location and corporation are mapped to PER, LOC and ORG.
speed: interleaved rounds on DATA's sentences. The pipeline gets batches sorted by length, and a
short trial selects its fastest precision and batch size. It is also timed as most callers use it,
one text at a time.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.command import (
    Results,
    create_parser,
    format_table,
    log_progress,
    order_round,
    run_benchmark,
)
from benchmarks.inference_quality import (
    PipelineSpec,
    compare_predictions,
    compute_f1,
    count_matches,
)
from benchmarks.inference_report import format_speed_up
from benchmarks.peers.tuning import BATCH_TOKEN_COUNTS
from benchmarks.system import Span
from benchmarks.worker import Worker
from benchmarks.workloads import WorkloadSampler

REFERENCE = "benchmarks.peers.first_word:Tagger"
LABEL_MAP = {"person": "PER", "location": "LOC", "corporation": "ORG"}


def main() -> None:
    parser = create_parser(__doc__, transformer="dslim/bert-base-NER")
    parser.set_defaults(lang="en", chars=10_000)
    parser.add_argument("check", choices=["accuracy", "speed"])
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    if args.check == "accuracy":
        run_benchmark(args, measure_accuracy, format_accuracy)
    else:
        run_benchmark(args, measure_speed, format_speed)


def measure_accuracy(args: argparse.Namespace) -> Results:
    from spacy_bert_crf.corpus.read import read_records

    records = read_records(args.data, lang=args.lang)
    texts = [record.text for record in records]
    with PipelineSpec(args.model, {"precision": "float32"}).start_worker() as worker:
        actual, labels = worker.call_method("tag_texts", texts), worker.call_method("get_labels")
    with Worker(REFERENCE, args.transformer, "float32") as worker:
        expected = worker.call_method("tag_texts", texts, BATCH_TOKEN_COUNTS[1])
        differing = [index for index in range(len(texts)) if actual[index] != expected[index]]
        word_tags = [worker.call_method("tag_words", texts[index]) for index in differing]
    kinds: Counter[str] = Counter()
    for index, words in zip(differing, word_tags):
        kinds.update(classify_differences(actual[index], expected[index], words))
    gold = [record.entities for record in records]
    return {
        "texts": len(texts),
        "differing_texts": len(differing),
        "span_counts": [sum(map(len, actual)), sum(map(len, expected))],
        "all_label_agreement": compute_f1(count_matches(expected, actual)),
        "differences": dict(kinds.most_common()),
        "gold": compare_predictions(gold, expected, actual, set(labels), LABEL_MAP),
    }


def classify_differences(actual: list[Span], expected: list[Span], words: list[Span]) -> list[str]:
    """Return the kind of each span that only one system found, given each word's best tag."""
    previous_tags = ["O", *(tag for _, _, tag in words)]
    illegal_indices = [
        index
        for index, (_, _, tag) in enumerate(words)
        if tag.startswith("I-") and previous_tags[index][2:] != tag[2:]
    ]
    kinds = []
    for span in sorted(set(actual) ^ set(expected)):
        start, end, _ = span
        others = expected if span in actual else actual
        overlapping = [other for other in others if other[0] < end and start < other[1]]
        if not overlapping:
            kind = "found only by the import" if span in actual else "found only by transformers"
        else:
            kind = "different label" if overlapping[0][:2] == span[:2] else "different boundary"
        start, end = (
            min(s[0] for s in [span, *overlapping]),
            max(s[1] for s in [span, *overlapping]),
        )
        is_illegal = any(
            words[index][1] >= start and words[max(0, index - 1)][0] <= end
            for index in illegal_indices
        )
        kinds.append(f"{kind}, {'at' if is_illegal else 'not at'} an illegal I- tag")
    return kinds


def format_accuracy(results: Results) -> str:
    gold, (actual_count, expected_count) = results["gold"], results["span_counts"]
    differences = ([kind, str(count)] for kind, count in results["differences"].items())
    return (
        f"Span agreement F1 {results['all_label_agreement']:.2f}, over {actual_count:,} "
        f"imported spans and {expected_count:,} of transformers'. "
        f"{results['differing_texts']:,} of {results['texts']:,} texts differ.\n\n"
        f"{format_table(['Span in one system only', 'Count'], differences)}\n\n"
        f"F1 against {gold['entity_count']:,} gold {', '.join(gold['labels'])}: import "
        f"{gold['f1']:.2f}, transformers {gold['baseline_f1']:.2f}, difference {gold['f1_delta']}."
    )


def measure_speed(args: argparse.Namespace) -> Results:
    from spacy_bert_crf.corpus.read import read_records

    sampler = WorkloadSampler(record.text for record in read_records(args.data, lang=args.lang))
    trial_texts = sampler.sample_workloads(args.chars // 4 + 1)["sentences"]
    trials = []
    for dtype in ("float32", "bfloat16"):
        with Worker(REFERENCE, args.transformer, dtype) as worker:
            worker.call_method("tag_texts", trial_texts[:4], BATCH_TOKEN_COUNTS[0])
            for size in BATCH_TOKEN_COUNTS:
                trials.append((worker.time_method("tag_texts", trial_texts, size)[1], dtype, size))
    _, dtype, size = min(trials)
    speeds = defaultdict(list)
    with (
        Worker(REFERENCE, args.transformer, dtype) as reference,
        PipelineSpec(args.model, {}).start_worker() as candidate,
    ):
        systems: dict[str, Any] = {
            f"`{args.model}`": (candidate, "tag_texts", 0),
            f"transformers, {dtype}, sorted batches of {size}": (reference, "tag_texts", size),
            f"transformers, {dtype}, one text at a time": (reference, "measure_latencies"),
        }
        for worker in (reference, candidate):
            worker.call_method("tag_texts", trial_texts, size)
        for round_index in range(args.rounds):
            log_progress(f"Round {round_index + 1} of {args.rounds}")
            texts = sampler.sample_workloads(args.chars)["sentences"]
            for title, (worker, method, *arguments) in order_round(systems.items(), round_index):
                _, seconds = worker.time_method(method, texts, *arguments)
                speeds[title].append(sum(map(len, texts)) / seconds)
    return {"speeds": speeds}


def format_speed(results: Results) -> str:
    candidate = next(iter(results["speeds"].values()))
    rows = (
        [title, f"{median(speeds):,.0f}", format_speed_up(candidate, speeds)]
        for title, speeds in results["speeds"].items()
    )
    return format_table(["System", "chars/s", "Speed-up of the import (range of rounds)"], rows)


if __name__ == "__main__":
    main()
