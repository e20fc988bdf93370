"""Measures of time and memory."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

EIGH_SIZE = 1500  # Of the eigendecomposition that is the unit of time.
TIME_BUDGET = 1.0  # Seconds, within which a call is repeated.
MAX_REPEATS = 9


def time_call[T](call: Callable[[], T]) -> tuple[float, T]:
    """Return the median seconds of a call, and its result. A slow call runs only once."""
    times: list[float] = []
    while sum(times) < TIME_BUDGET and len(times) < MAX_REPEATS:
        start_time = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start_time)
    return statistics.median(times), result


def measure_peak_megabytes(call: Callable[[], object]) -> float:
    """Return the peak memory that a call allocates, as traced by tracemalloc."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def time_eigh() -> float:
    """Return the seconds of one symmetric eigendecomposition of size `EIGH_SIZE`."""
    A = np.random.default_rng(0).standard_normal((EIGH_SIZE, EIGH_SIZE))
    return time_call(partial(np.linalg.eigh, A @ A.T))[0]


def run_in_subprocess[T](function: Callable[..., T], *arguments: object) -> T:
    """Call ``function`` in a new process, which shares no caches or peak memory with this one."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
