"""Long and many texts: python -m benchmarks.length MODEL DATA {joined,million,stream}

joined: F1 on DATA's sentences alone, and joined into documents of 10,000 characters.
million: time and peak memory for a Doc of 100,000 characters and a Doc of 1,000,000.
stream: resident memory while 200,000 short texts go through `nlp.pipe`.
"""

import argparse
import random
from itertools import accumulate
from pathlib import Path
from time import perf_counter

import psutil
from spacy.language import Language

from benchmarks.worker import get_peak_megabytes
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.evaluation.entities import compute_entity_scores
from spacy_bert_crf.evaluation.predictions import predict
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.batching import split_by_budget
from spacy_bert_crf.util.loading import load_pipeline


def join_records(records: list[Record]) -> Record:
    offsets = accumulate((len(record.text) for record in records), initial=0)
    entities = [
        Entity(start + offset, end + offset, label)
        for record, offset in zip(records, offsets)
        for start, end, label in record.entities
    ]
    return Record("".join(record.text for record in records), tuple(entities))


def score_joined(nlp: Language, records: list[Record]) -> None:
    documents = [
        join_records(records[batch])
        for batch in split_by_budget([len(r.text) for r in records], 10_000)
    ]
    for name, data in {"sentences": records, "documents": documents}.items():
        pairs = [(item.gold.entities, item.predicted) for item in predict(nlp, data).sentences]
        print(f"{name}: F1 {100 * compute_entity_scores(pairs)['micro']['f']:.2f}")


def time_long_docs(nlp: Language, records: list[Record]) -> None:
    """Linux only: it resets the peak that loading left."""
    text = join_records(records).text
    loaded_megabytes = psutil.Process().memory_info().rss / 1e6
    Path("/proc/self/clear_refs").write_text("5")
    for size in (100_000, 1_000_000):
        start_time = perf_counter()
        entity_count = len(nlp((text * (size // len(text) + 1))[:size]).ents)
        seconds = perf_counter() - start_time
        megabytes = get_peak_megabytes() - loaded_megabytes
        print(f"{size:,}: {seconds:.1f} s, {megabytes:,.0f} MB more, {entity_count:,} entities")


def measure_stream_memory(nlp: Language, records: list[Record]) -> None:
    text, rng = join_records(records).text, random.Random(0)
    starts = (rng.randrange(len(text)) for _ in range(200_000))
    texts = (text[start : start + rng.randint(3, 9)] for start in starts)
    for count, _ in enumerate(nlp.pipe(texts), 1):
        if count % 20_000 == 0:
            print(f"{count:,}: {psutil.Process().memory_info().rss / 1e6:,.0f} MB", flush=True)


def main() -> None:
    benchmarks = {
        "joined": score_joined,
        "million": time_long_docs,
        "stream": measure_stream_memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("check", choices=benchmarks)
    args = parser.parse_args()
    nlp = load_pipeline(args.model)
    records = read_records(args.data, lang=nlp.lang)
    nlp(records[0].text)
    benchmarks[args.check](nlp, records)


if __name__ == "__main__":
    main()
