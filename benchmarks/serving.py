"""Throughput, latency and results of `serve`, against `nlp.pipe` and a plain FastAPI peer.

Each round measures every system in turn, on new sentences. Concurrent clients each send one
sentence at a time. The peer is measured with a `def` and an `async def` endpoint, and the ratio
uses the faster. Added latency is the median difference from `nlp()` on the same sentence.
Unknown options go to `serve`, such as `--max-queued-requests 16`.
"""

import argparse
import asyncio
import json
import random
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.serving_client import Client, encode_texts, start_server
from benchmarks.serving_overload import run_overload
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.schemes.documents import get_entity_spans
from spacy_bert_crf.schemes.extensions import get_confidence
from spacy_bert_crf.util.loading import load_pipeline

LATENCY_TEXT_COUNT = 30
PEER_PATHS = ("/threaded", "/serial")


async def send_texts(port: int, texts: list[str], client_count: int, path: str = "/v1/entities"):
    """Return the characters per second, and the latency and response body of each text."""
    pending = enumerate(map(encode_texts, texts))
    latencies, responses = [0.0] * len(texts), [b""] * len(texts)

    async def run_client() -> None:
        client = Client(port, path)
        for index, body in pending:
            request_time = perf_counter()
            status, responses[index] = await client.post_body(body)
            latencies[index] = perf_counter() - request_time
            if status != 200:
                raise RuntimeError(f"{path} returned {status}: {responses[index]!r}")
        client.close()

    start_time = perf_counter()
    await asyncio.gather(*(run_client() for _ in range(client_count)))
    return sum(map(len, texts)) / (perf_counter() - start_time), latencies, responses


def time_call(function, *arguments):
    start_time = perf_counter()
    return function(*arguments), perf_counter() - start_time


async def run_comparison(args: argparse.Namespace, port: int, peer_port: int, texts: list[str]):
    nlp, stream = load_pipeline(args.model), cycle(texts)
    speeds, local_latencies, added_latencies = defaultdict(list), [], []
    equal_count, confidence_errors = 0, [0.0]
    warm_up_texts = list(islice(stream, 2 * args.clients))
    list(nlp.pipe(warm_up_texts))
    await send_texts(port, warm_up_texts, args.clients)
    await send_texts(peer_port, warm_up_texts[:4], 1, PEER_PATHS[0])
    for _ in range(args.rounds):
        sample = list(islice(stream, args.sentences))
        docs, seconds = time_call(list, nlp.pipe(sample))
        speeds["nlp.pipe"].append(sum(map(len, sample)) / seconds)
        speed, _, responses = await send_texts(port, sample, args.clients)
        speeds["serve"].append(speed)
        for path in PEER_PATHS:
            speed, *_ = await send_texts(
                peer_port, sample[: args.clients * 3 // 2], args.clients, path
            )
            speeds[f"peer {path}"].append(speed)

        for doc, response in zip(docs, responses):
            actual, spans = json.loads(response)["results"][0]["ents"], get_entity_spans(doc)
            expected = [(span.start_char, span.end_char, span.label_) for span in spans]
            if [(ent["start"], ent["end"], ent["label"]) for ent in actual] == expected:
                equal_count += 1
                pairs = zip(actual, map(get_confidence, spans))
                confidence_errors += [abs(ent["confidence"] - p) for ent, p in pairs if p]

        # The first pass compiles each shape's kernels in both processes, and is discarded.
        for _ in range(2):
            local = [time_call(nlp, text)[1] for text in sample[:LATENCY_TEXT_COUNT]]
            _, remote, _ = await send_texts(port, sample[:LATENCY_TEXT_COUNT], 1)
        local_latencies += local
        added_latencies += [after - before for before, after in zip(local, remote)]

    print("| System | Characters/s, median | Each round |\n|---|---|---|")
    for name, values in speeds.items():
        print(f"| {name} | {median(values):,.0f} | {' '.join(f'{v:,.0f}' for v in values)} |")
    speed = median(speeds["serve"])
    peer_speed = max(median(speeds[f"peer {path}"]) for path in PEER_PATHS)
    print(
        f"\n{args.clients} clients: {speed / median(speeds['nlp.pipe']):.0%} of nlp.pipe, "
        f"{speed / peer_speed:.1f}x the peer in {args.peer_dtype}\n"
        f"One client: {1000 * median(added_latencies):+.2f} ms over nlp(), which takes "
        f"{1000 * median(local_latencies):.1f} ms\n"
        f"Same entities as nlp.pipe: {equal_count:,} of {args.rounds * args.sentences:,} texts. "
        f"Largest confidence difference: {max(confidence_errors):.1e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.serving", description=__doc__, allow_abbrev=False
    )
    add = parser.add_argument
    add("model", help="a pipeline's directory")
    add("--text", type=Path, required=True, help="labeled data; only its sentences are used")
    add("--clients", type=int, default=32, help="default: %(default)s")
    add("--rounds", type=int, default=3, help="default: %(default)s")
    add("--sentences", type=int, default=384, help="in each round (default: %(default)s)")
    add("--transformer", default="google-bert/bert-base-chinese", help="the peer's encoder")
    add("--peer-dtype", default="float32", help="default: %(default)s")
    add("--overload", type=float, metavar="SECONDS", help="run the overload test instead")
    add("--interval", type=float, default=0.5, help="seconds between its bursts (default: 0.5)")
    args, serve_options = parser.parse_known_args()
    texts = list(dict.fromkeys(record.text for record in read_records(args.text)))
    random.Random(0).shuffle(texts)
    with start_server("spacy_bert_crf", "serve", args.model, *serve_options) as (port, pid):
        if args.overload:
            load = {"seconds": args.overload, "client_count": args.clients}
            asyncio.run(run_overload(port, pid, texts, interval=args.interval, **load))
            return
        with start_server("benchmarks.serving_peer", args.transformer, args.peer_dtype) as peer:
            asyncio.run(run_comparison(args, port, peer[0], texts))


if __name__ == "__main__":
    main()
