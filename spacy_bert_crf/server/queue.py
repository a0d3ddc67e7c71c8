"""A bounded queue of requests that share batches in round-robin order."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field

from spacy_bert_crf.io.rows import Result
from spacy_bert_crf.server.limits import Limits

# What a text costs beyond its characters, so that a batch of empty texts is bounded too.
TEXT_OVERHEAD = 2


class QueueFullError(Exception):
    """Admitting a request would exceed a queue limit."""


@dataclass(eq=False)
class Job:
    """The texts of one request, and the results so far."""

    texts: list[str]
    results: list[Result] = field(default_factory=list)
    future: Future[list[Result]] = field(default_factory=Future)
    scheduled_count: int = 0

    def __post_init__(self) -> None:
        self.size = sum(map(len, self.texts)) + TEXT_OVERHEAD * len(self.texts)


type Batch = list[tuple[Job, str]]


class JobQueue:
    """Jobs of one size class. The caller serializes access.

    Attributes:
        job_count: The admitted jobs that are not yet removed, running ones included.
        character_count: Their total size.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._waiting: deque[Job] = deque()
        self.job_count = self.character_count = 0

    def __iter__(self) -> Iterator[Job]:
        return iter(self._waiting)

    def __len__(self) -> int:
        return len(self._waiting)

    def add_job(self, job: Job) -> None:
        """Admit `job`, which has at least one text, or raise `QueueFullError`."""
        limits = self._limits
        if self.job_count >= limits.max_queued_requests:
            raise QueueFullError(f"max_queued_requests is {limits.max_queued_requests}")
        if self.job_count and self.character_count + job.size > limits.max_queued_characters:
            raise QueueFullError(f"max_queued_characters is {limits.max_queued_characters}")
        self._waiting.append(job)
        self.job_count += 1
        self.character_count += job.size

    def remove_job(self, job: Job) -> None:
        """Release the capacity of `job`, which is finished, failed or cancelled."""
        if job.scheduled_count < len(job.texts):
            self._waiting.remove(job)
        self.job_count -= 1
        self.character_count -= job.size

    def take_batch(self, budget: int) -> Batch:
        """Take one text from each job in turn, up to `budget` characters or one longer text."""
        batch: Batch = []
        while self._waiting:
            job = self._waiting[0]
            text = job.texts[job.scheduled_count]
            budget -= len(text) + TEXT_OVERHEAD
            if batch and budget < 0:
                break
            batch.append((job, text))
            job.scheduled_count += 1
            self._waiting.popleft()
            if job.scheduled_count < len(job.texts):
                self._waiting.append(job)
        return batch
