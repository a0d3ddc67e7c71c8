"""How torch's threads are divided among batches and worker processes."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier

import torch


def map_in_threads[Item](
    function: Callable[[Item], None], items: Sequence[Item], thread_count: int
) -> None:
    """Call `function` on each of `items`, in inference mode on single-threaded workers.

    The Numba kernels use one thread, so a batch on each core beats all cores on each batch.
    With one thread, or too few items to occupy half of the threads, the calling thread runs them.
    """
    if thread_count == 1 or 2 * len(items) <= thread_count:
        for item in items:
            function(item)
    else:
        list(_get_pool(thread_count, os.getpid()).map(torch.inference_mode()(function), items))


def limit_worker_threads() -> None:
    """Use one thread if this is a `multiprocessing` worker, such as those of `n_process`."""
    if multiprocessing.current_process().name != "MainProcess":
        torch.set_num_threads(1)


@cache
def _get_pool(thread_count: int, process_id: int) -> ThreadPoolExecutor:
    """`process_id` is part of the cache key, since threads do not survive a fork."""
    pool, barrier = ThreadPoolExecutor(thread_count, "spacy-bert-crf"), Barrier(thread_count)

    def configure_worker(index: int) -> None:
        # The first call initializes this thread from the process's default.
        torch.get_num_threads()
        torch.set_num_threads(1)
        barrier.wait()

    list(pool.map(configure_worker, range(thread_count)))
    # OpenMP's setting is per thread, but torch also keeps the last one as the default.
    torch.set_num_threads(thread_count)
    return pool


if hasattr(os, "register_at_fork"):
    # OpenMP's threads do not survive a fork, and a child that waits for them hangs.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
