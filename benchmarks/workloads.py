"""The texts that every system is timed on."""

import random
from collections.abc import Iterable, Iterator
from itertools import cycle, islice

from spacy_bert_crf.util.errors import UserError

WORKLOADS = ("queries", "sentences", "documents")
QUERY_CHARS = (5, 15)
DOCUMENT_CHARS = 5000
LATENCY_SENTENCE_COUNT = 20


class WorkloadSampler:
    """Draws seeded texts that differ on each call, so that no cache of texts or shapes helps."""

    def __init__(self, sentences: Iterable[str]) -> None:
        self._random = random.Random(0)
        distinct = list(dict.fromkeys(text for text in sentences if text.strip()))
        if not distinct:
            raise UserError("--text contains no text: pass a file of sentences")
        self._random.shuffle(distinct)
        self._sentences = cycle(distinct)

    def sample_workloads(self, char_count: int) -> dict[str, list[str]]:
        """Return about `char_count` characters of each workload."""
        document_count = max(1, round(char_count / DOCUMENT_CHARS))
        queries = (text[: self._random.randint(*QUERY_CHARS)] for text in self._sentences)
        return {
            "queries": _take_texts(queries, char_count),
            "sentences": _take_texts(self._sentences, char_count),
            "documents": [
                "".join(_take_texts(self._sentences, char_count // document_count))
                for _ in range(document_count)
            ],
        }

    def sample_sentences(self, count: int = LATENCY_SENTENCE_COUNT) -> list[str]:
        return list(islice(self._sentences, count))


def _take_texts(texts: Iterator[str], char_count: int) -> list[str]:
    taken = []
    while char_count > 0:
        taken.append(next(texts))
        char_count -= len(taken[-1])
    return taken
