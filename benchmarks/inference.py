"""Tagging speed, from text to entity spans: our pipelines against four peers.

Each system has one long-lived process, and one is active at a time. Within a round all get the
same text, workload by workload. Each round has new text. A speed is the median over rounds, and a
speed-up is the median of the rounds' ratios.

Workloads: queries of 5-15 characters, sentences, and documents of about 5,000 characters.
Load time is the shortest time from the start of a process to its first tagged sentence.
Peak memory is the resident size, read after single sentences and again after the bulk workloads.

Our pipelines run under plain `spacy.load` and `nlp.pipe`; `model-fast-full-depth` is `model-fast`
with `early_exit` off. Every peer runs all layers. Peers get batches sorted by length, and a short
trial selects their fastest variant and batch size. Stock spaCy keeps the quickstart's windows; the
others take 128 wordpieces with an overlap of 16. The peers' heads are untrained. That does not
change the work of a linear head, nor of `ner`, which scores each transition at each token, and
they are biased to find no entity, which errs in their favor. Install the peers with
`pip install -r benchmarks/requirements.txt`.

With --gold, each pipeline is scored against its run's model-best at full depth in float32. If the
model lacks one of the file's labels, the file counts as another domain: the labels of CLUENER and
Resume are mapped to PER, LOC and ORG, and only the labels that both sides have are scored.
"""

import argparse
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.command import (
    Results,
    create_parser,
    log_progress,
    order_round,
    parse_positive,
    run_benchmark,
)
from benchmarks.inference_quality import PipelineSpec, score_pipelines
from benchmarks.inference_report import format_report
from benchmarks.peers import PEERS
from benchmarks.peers.tuning import DEFAULT_CACHE, export_peer, tune_peer
from benchmarks.worker import Worker
from benchmarks.workloads import WORKLOADS, WorkloadSampler
from spacy_bert_crf.util.errors import UserError

FULL_DEPTH_SUFFIX = "-full-depth"
STUDENTS = ("model-small", "model-small-fast")
PIPELINES = ("model-best", "model-fast", f"model-fast{FULL_DEPTH_SUFFIX}", *STUDENTS)


def main() -> None:
    parser = create_parser(__doc__)
    add = parser.add_argument
    add("runs", type=Path, nargs="+", help="directories with model-best/ and model-fast/")
    add("--text", type=Path, help="sentences to time, in any corpus format; omit to only score")
    add("--systems", nargs="+", choices=[*PEERS, *PIPELINES], help="default: all")
    add("--restarts", type=int, default=1, help="extra processes for load time (default: 1)")
    add("--cache", type=Path, default=DEFAULT_CACHE, help="for the peers' exported models")
    add("--gold", nargs="+", default=[], metavar="[RUN=]FILE", help="labeled data for F1")
    add("--gold-limit", type=parse_positive, help="score a seeded sample of this many texts")
    add("--agreement", type=int, default=500, help="gold texts tagged alone and in a batch")
    args = parser.parse_args()
    if not (args.text or args.gold):
        parser.error("pass --text, --gold or both")
    run_benchmark(args, collect_results, format_report)


def collect_results(args: argparse.Namespace) -> Results:
    pipelines = _select_pipelines(args)
    quality = score_pipelines(pipelines, args)
    return {"systems": _time_systems(pipelines, args) if args.text else {}, "quality": quality}


def _select_pipelines(args: argparse.Namespace) -> dict[str, PipelineSpec]:
    pipelines = {}
    for run in args.runs:
        for name in filter(PIPELINES.__contains__, args.systems or PIPELINES):
            directory = run / name.removesuffix(FULL_DEPTH_SUFFIX)
            if (directory / "config.cfg").exists():
                overrides = {"early_exit": False} if name.endswith(FULL_DEPTH_SUFFIX) else {}
                title = str(run / name) if len(args.runs) > 1 else name
                pipelines[title] = PipelineSpec(directory, overrides)
            elif args.systems or name not in STUDENTS:
                raise UserError(f"{directory}: no pipeline. Create it, or omit it from --systems")
    return pipelines


def _time_systems(pipelines: dict[str, PipelineSpec], args: argparse.Namespace) -> Results:
    # Every worker imports this module again, so the product is imported only here.
    from spacy_bert_crf.corpus.read import read_records

    sampler = WorkloadSampler(record.text for record in read_records(args.text, lang=args.lang))
    probe, sentences = sampler.sample_workloads(args.chars // 4 + 1), sampler.sample_sentences()
    systems: dict[str, dict[str, Any]] = {}
    workers: dict[str, Worker] = {}
    with ExitStack() as stack:
        for name in [*filter(PEERS.__contains__, args.systems or PEERS), *pipelines]:
            log_progress(f"Preparing {name}")
            metrics = systems[name] = defaultdict(list, batch_tokens=dict.fromkeys(WORKLOADS))
            if name in PEERS:
                directory = export_peer(name, args.transformer, args.cache)
                metrics |= tune_peer(name, directory, probe)
                worker = Worker(f"{PEERS[name].module}:Tagger", directory, metrics["variant"])
            else:
                worker = pipelines[name].start_worker()
            workers[name] = stack.enter_context(worker)
            metrics["load_seconds"].append(_time_load(worker, sentences[0]))
            worker.call_method("measure_latencies", sentences)
            metrics["sentence_megabytes"] = worker.get_peak_megabytes()
            for workload, texts in probe.items():
                worker.call_method("tag_texts", texts, metrics["batch_tokens"][workload])
        for round_index in range(args.rounds):
            log_progress(f"Round {round_index + 1} of {args.rounds}")
            _time_round(order_round(workers.items(), round_index), systems, sampler, args.chars)
        for name, worker in workers.items():
            systems[name]["bulk_megabytes"] = worker.get_peak_megabytes()
    for name, worker in list(workers.items()) * args.restarts:
        with Worker(*worker.arguments) as new_worker:
            systems[name]["load_seconds"].append(_time_load(new_worker, sentences[0]))
    return systems


def _time_load(worker: Worker, sentence: str) -> float:
    return worker.start_seconds + worker.time_method("tag_text", sentence)[1]


def _time_round(
    workers: list[tuple[str, Worker]], systems: Results, sampler: WorkloadSampler, char_count: int
) -> None:
    for workload, texts in sampler.sample_workloads(char_count).items():
        for name, worker in workers:
            batch_tokens = systems[name]["batch_tokens"][workload]
            _, seconds = worker.time_method("tag_texts", texts, batch_tokens)
            systems[name][workload].append(sum(map(len, texts)) / seconds)
    sentences = sampler.sample_sentences()
    for name, worker in workers:
        systems[name]["latencies"] += worker.call_method("measure_latencies", sentences)


if __name__ == "__main__":
    main()
