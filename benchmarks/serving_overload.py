"""The `--overload` mode of `benchmarks.serving`: memory and responses under overload."""

import asyncio
import random
import time
from collections import Counter

import psutil

from benchmarks.serving_client import Client, encode_texts
from spacy_bert_crf.server.limits import Limits

RESPONSE_TIMEOUT = 300
MEMORY_SAMPLE_COUNT = 10
INVALID_BODIES = [
    b'{"texts": ["',
    b'{"texts": ["\\ud800"]}',
    b'{"texts": ["\xff"]}',
    b'{"texts": [1, null]}',
    b"[" * 100_000,
    encode_texts(*[""] * (Limits.max_text_count + 1)),
    encode_texts("a" * (Limits.max_text_length + 1)),
    b" " * (Limits.max_body_bytes + 1),
]


def generate_body(texts: list[str], rng: random.Random) -> tuple[str, bytes]:
    """Return a request's kind and body. Each valid text has a new word, to grow the vocabulary."""
    kind = rng.choices(["sentence", "invalid", "list", "document"], [84, 10, 5, 1])[0]
    if kind == "invalid":
        return kind, rng.choice(INVALID_BODIES)
    count = {"sentence": 1, "list": 50, "document": 400}[kind]
    sample = [
        f"{text} {rng.getrandbits(40):x} {chr(rng.randrange(0x20000, 0x2A6E0))}"
        for text in rng.choices(texts, k=count)
    ]
    return kind, encode_texts("".join(sample)) if kind == "document" else encode_texts(*sample)


async def run_overload(
    port: int, pid: int, texts: list[str], *, seconds: float, client_count: int, interval: float
) -> None:
    """Send a burst from all idle clients every `interval` seconds, and print the results."""
    counts: Counter[tuple[str, str]] = Counter()
    rng, process, start_time = random.Random(0), psutil.Process(pid), time.monotonic()

    async def send_requests() -> None:
        client = Client(port)
        while (elapsed := time.monotonic() - start_time) < seconds:
            await asyncio.sleep(interval - elapsed % interval)
            kind, body = generate_body(texts, rng)
            try:
                status, _ = await asyncio.wait_for(client.post_body(body), RESPONSE_TIMEOUT)
                counts[kind, str(status)] += 1
            except (OSError, asyncio.IncompleteReadError) as error:
                counts[kind, type(error).__name__] += 1
                client.close()
        client.close()

    async def print_memory() -> None:
        print("| Seconds | Requests | Resident MB | Server CPU seconds |\n|---|---|---|---|")
        for index in range(MEMORY_SAMPLE_COUNT + 1):
            offset = index * seconds / MEMORY_SAMPLE_COUNT
            await asyncio.sleep(start_time + offset - time.monotonic())
            megabytes, cpu_time = process.memory_info().rss / 1e6, sum(process.cpu_times()[:2])
            row = f"| {offset:.0f} | {counts.total():,} | {megabytes:.1f} | {cpu_time:.0f} |"
            print(row, flush=True)

    await asyncio.gather(print_memory(), *(send_requests() for _ in range(client_count)))
    print("\n| Request | Status | Count |\n|---|---|---|")
    for (kind, status), count in sorted(counts.items()):
        print(f"| {kind} | {status} | {count:,} |")
    unanswered_count = sum(count for (_, status), count in counts.items() if not status.isdigit())
    print(f"\nUnanswered: {unanswered_count:,} of {counts.total():,}")
