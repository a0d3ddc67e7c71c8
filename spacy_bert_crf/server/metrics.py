"""Prometheus metrics. No label value comes from a request, so no text can reach them."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from spacy_bert_crf.server.queue import JobQueue

_LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class ServerMetrics:
    """The collectors of one server, in `registry`."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "ner_requests", "Requests to /v1/entities.", ["status"], registry=registry
        )
        self._latency = Histogram(
            "ner_request_duration_seconds",
            "Latency of successful requests.",
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )
        self._batch_sizes = Histogram(
            "ner_batch_texts",
            "Texts in a batch.",
            buckets=[2**power for power in range(9)],
            registry=registry,
        )
        self._characters = Counter("ner_characters", "Characters tagged.", registry=registry)

    def record_request(self, status: int, seconds: float) -> None:
        """Count a response with the HTTP code `status`, sent after `seconds`."""
        self._requests.labels(status).inc()
        if status == 200:
            self._latency.observe(seconds)

    def record_batch(self, texts: Sequence[str]) -> None:
        """Count the number and length of `texts`."""
        self._batch_sizes.observe(len(texts))
        self._characters.inc(sum(map(len, texts)))

    def track_queues(self, queues: Sequence[JobQueue]) -> None:
        """Report the total number of jobs in `queues` at each scrape."""
        gauge = Gauge("ner_queued_requests", "Unanswered requests.", registry=self.registry)
        gauge.set_function(lambda: sum(queue.job_count for queue in queues))
