"""Dynamic batching on one inference thread, where small requests preempt large ones."""

import logging
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from time import perf_counter

from spacy_bert_crf.io.rows import Result
from spacy_bert_crf.server.limits import Limits
from spacy_bert_crf.server.queue import Job, JobQueue

logger = logging.getLogger(__name__)

# The upper bounds, in characters, of every request size class but the last.
SIZE_CLASS_BOUNDS = (1000, 10_000)
# Clients tend to send again as soon as they are answered, so the next batch waits for them: at
# most this fraction of the last batch's duration, and at most this many seconds.
LINGER_FRACTION, MAX_LINGER = 0.2, 0.03


class InferenceError(Exception):
    """A batch failed. The message names only the cause's type: its message may quote a text."""


class Scheduler:
    """Collects texts from any thread, and tags them in the thread that calls `run_until_stopped`.

    Args:
        tag_texts: Returns one result for each text. It must be reentrant wherever it calls
            `preempt_batch`.
        limits: The queue limits.
        batch_characters: The size of a batch, unless a single text is longer.
    """

    def __init__(
        self, tag_texts: Callable[[list[str]], list[Result]], limits: Limits, batch_characters: int
    ) -> None:
        self._tag_texts, self._batch_characters = tag_texts, batch_characters
        self.queues = [JobQueue(limits) for _ in range(len(SIZE_CLASS_BOUNDS) + 1)]
        self._condition = threading.Condition()
        self._is_stopped = False
        self._local = threading.local()

    @contextmanager
    def submit_texts(self, texts: list[str]) -> Iterator[Future[list[Result]]]:
        """Yield the future results of `texts`, which is not empty, or raise `QueueFullError`.

        Leaving the block frees the queue's capacity and drops any text not yet scheduled.
        """
        job = Job(texts)
        queue = self.queues[bisect_left(SIZE_CLASS_BOUNDS, job.size)]
        with self._condition:
            queue.add_job(job)
            self._condition.notify()
        try:
            yield job.future
        finally:
            with self._condition:
                queue.remove_job(job)

    def run_until_stopped(self) -> None:
        """Run one batch of each size class in turn, until `request_stop` is called."""
        while not self._is_stopped:
            with self._condition:
                self._condition.wait_for(lambda: self._is_stopped or any(self.queues))
            start_time = perf_counter()
            expected_count = self._run_batch(0)
            self._wait_for_jobs(expected_count, LINGER_FRACTION * (perf_counter() - start_time))
            for size_class in range(1, len(self.queues)):
                self._run_batch(size_class)

    def preempt_batch(self) -> None:
        """From inside `tag_texts`, run one batch of each class smaller than the running one.

        A class is skipped while it has taken more time from the running batch than that batch has
        had itself. Otherwise a steady stream of small requests would starve a large one.
        """
        start_time, preempted_seconds = self._get_running_batch()
        for size_class, seconds in enumerate(preempted_seconds):
            now = perf_counter()
            if seconds <= now - start_time - sum(preempted_seconds):
                self._run_batch(size_class)
                preempted_seconds[size_class] += perf_counter() - now

    def request_stop(self) -> None:
        """Make `run_until_stopped` return after its current round of batches."""
        with self._condition:
            self._is_stopped = True
            self._condition.notify()

    def _get_running_batch(self) -> tuple[float, list[float]]:
        """Return the start time of this thread's batch, and the seconds lost to each smaller class.

        Outside a batch, and in the encoder's worker threads, the list is empty.
        """
        return getattr(self._local, "running_batch", (0.0, []))

    def _wait_for_jobs(self, expected_count: int, timeout: float) -> None:
        """Wait until `expected_count` small jobs are queued, or there is a full batch to run."""
        small_jobs, *large_jobs = self.queues
        with self._condition:
            self._condition.wait_for(
                lambda: (
                    len(small_jobs) >= expected_count
                    or any(large_jobs)
                    or sum(job.size for job in small_jobs) >= self._batch_characters
                ),
                min(timeout, MAX_LINGER),
            )

    def _run_batch(self, size_class: int) -> int:
        """Return the length that the queue will have if each client of the batch sends again."""
        queue = self.queues[size_class]
        with self._condition:
            batch = queue.take_batch(self._batch_characters)
        if not batch:
            return 0
        outer_batch = self._get_running_batch()
        self._local.running_batch = (perf_counter(), [0.0] * size_class)
        try:
            results = self._tag_texts([text for _, text in batch])
        except Exception as error:
            logger.error("a batch of %d texts failed with %s", len(batch), type(error).__name__)
            for job, _ in batch:
                with suppress(InvalidStateError):  # Cancelled, or failed already.
                    job.future.set_exception(InferenceError(type(error).__name__))
            return 0
        finally:
            self._local.running_batch = outer_batch
        with self._condition:
            expected_count = len({*queue, *(job for job, _ in batch)})
        for (job, _), result in zip(batch, results):
            job.results.append(result)
            if len(job.results) == len(job.texts):
                with suppress(InvalidStateError):
                    job.future.set_result(job.results)
        return expected_count
