"""One system in its own process, which isolates its load time and memory."""

import gc
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import psutil

_instance: Any = None  # In a worker process, the object whose methods it calls.


def limit_threads(thread_count: int) -> None:
    """Set the size of the thread pools of every library loaded or worker started from now on."""
    for library in ("OMP", "MKL", "OPENBLAS", "BLIS", "RAYON", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(thread_count)


def get_thread_limit() -> int:
    """Return the thread count, for runtimes that do not read the environment."""
    return int(os.environ["OMP_NUM_THREADS"])


def get_peak_megabytes() -> float:
    """Return the peak resident size of this process."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, ru_maxrss starts from the parent's size.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def wait_until_idle(process: psutil.Process) -> None:
    """Thread pools spin after their work, which would slow the next system."""
    for _ in range(100):
        if process.cpu_percent(interval=0.05) == 0:
            return
    raise RuntimeError(f"process {process.pid} is still busy after 5 s: unset OMP_WAIT_POLICY")


class Worker:
    """Calls `factory` ("module:name") in a new interpreter, and keeps the result there."""

    def __init__(self, factory: str, *args: Any) -> None:
        self.arguments = (factory, *args)
        start_time = time.perf_counter()
        self._pool = ProcessPoolExecutor(1, mp_context=get_context("spawn"))
        self._process = psutil.Process(self._pool.submit(_create_instance, factory, args).result())
        self.start_seconds = time.perf_counter() - start_time

    def time_method(self, method: str, *args: Any) -> tuple[Any, float]:
        """Return the method's result and its duration in seconds, on the worker's clock."""
        result = self._pool.submit(_time_method, method, args).result()
        wait_until_idle(self._process)
        return result

    def call_method(self, method: str, *args: Any) -> Any:
        return self.time_method(method, *args)[0]

    def get_peak_megabytes(self) -> float:
        return self._pool.submit(get_peak_megabytes).result()

    def close(self) -> None:
        self._pool.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _create_instance(factory: str, args: tuple[Any, ...]) -> int:
    global _instance
    os.dup2(2, 1)  # Standard output is reserved for the report.
    _instance = resolve_name(factory)(*args)
    return os.getpid()


def _time_method(method: str, args: tuple[Any, ...]) -> tuple[Any, float]:
    gc.collect()  # Otherwise a full collection caused by earlier work can fall in a short timing.
    start_time = time.perf_counter()
    result = getattr(_instance, method)(*args)
    return result, time.perf_counter() - start_time
