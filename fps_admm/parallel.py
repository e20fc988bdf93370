"""Independent tasks, run through joblib on any of its backends."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits

from .progress import PROGRESS_ENABLED, create_progress_bar
from .threads import count_blas_threads

MAX_RETRIES = 5
# Tasks on fewer stored cells mostly hold the GIL. On more, each task's copy of the data is large.
THREADED_CELL_RANGE = (2**17, 2**25)
MAX_THREADS = 6  # More would wait for the GIL.
_BLAS_LIMIT_LOCK = threading.Lock()  # A concurrent caller would restore the reduced limit.


def run_parallel[Result](
    function: Callable[..., Result], tasks: Sequence[tuple], n_jobs: int | None, unit: str
) -> list[Result]:
    """Return ``function(*task)`` for each task, in order, with a progress bar.

    Dask cancels the tasks whose input was held by a worker that restarts. Those are resubmitted.
    """
    results: list[Result] = []
    # Some backends, such as "multiprocessing", return their results only at the end.
    return_as = "generator" if get_active_backend()[0].supports_return_generator else "list"
    with create_progress_bar(f"Fitting {unit}s", len(tasks), unit) as progress_bar:
        for attempt in range(MAX_RETRIES + 1):
            calls = (delayed(_run_task)(function, *task) for task in tasks[len(results) :])
            try:
                for result in Parallel(n_jobs=n_jobs, return_as=return_as)(calls):
                    results.append(result)
                    progress_bar.update()
                return results
            except (CancelledError, TimeoutError) as error:
                # After a cancellation, joblib can time out before the worker has restarted.
                if attempt == 0 and isinstance(error, TimeoutError):
                    raise
                last_error = error
    raise RuntimeError(
        f"The cluster lost the tasks in {MAX_RETRIES + 1} attempts, with {len(results)} of "
        f"{len(tasks)} {unit}s complete. Check the workers' logs and memory limits."
    ) from last_error


@contextmanager
def share_blas_threads(n_jobs: int | None, cell_count: int) -> Iterator[None]:
    """Make `run_parallel` run a task on each thread that BLAS may use, with BLAS limited to one.

    A fit has many small products, which BLAS parallelizes poorly. Nothing changes if ``n_jobs`` or
    a joblib configuration is given, or if the data's ``cell_count`` is outside the useful range.
    """
    min_cells, max_cells = THREADED_CELL_RANGE
    with ExitStack() as stack:
        if n_jobs is None and effective_n_jobs(None) == 1 and min_cells <= cell_count <= max_cells:
            with _BLAS_LIMIT_LOCK:
                if (thread_count := min(count_blas_threads(), MAX_THREADS)) > 1:
                    stack.enter_context(threadpool_limits(1, "blas"))
                    stack.enter_context(parallel_config("threading", n_jobs=thread_count))
        yield


def _run_task[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """Run one task with its own progress bars disabled."""
    with PROGRESS_ENABLED.set(False):
        return function(*arguments)
