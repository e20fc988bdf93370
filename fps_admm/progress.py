"""Progress bars for long computations."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

DELAY = 1.0  # Seconds before a bar appears.
# False inside a parallel task, whose bars would overwrite the caller's.
PROGRESS_ENABLED = ContextVar("PROGRESS_ENABLED", default=True)


class _ProgressBar(tqdm):
    monitor_interval = 0  # Disables tqdm's monitor thread.


# tqdm's default lock is a multiprocessing semaphore, which worker processes leak.
_ProgressBar.set_lock(threading.RLock())


def create_progress_bar(
    description: str, total: int | None, unit: str, bar_format: str | None = None
) -> tqdm:
    """Return a bar that appears only on a terminal, after `DELAY`, and is cleared at the end."""
    # With disable=None, tqdm tests for a terminal. A process without a console has no stderr.
    disable = None if PROGRESS_ENABLED.get() and sys.stderr is not None else True
    return _ProgressBar(
        desc=description,
        total=total,
        unit=unit,
        bar_format=bar_format,
        disable=disable,
        delay=DELAY,
        leave=False,
        miniters=1,
    )


@contextmanager
def show_elapsed_time(description: str) -> Iterator[None]:
    """Show the elapsed time during a block whose number of steps is unknown."""
    finished = threading.Event()
    with create_progress_bar(description, None, "", "{desc}: {elapsed}") as bar:

        def update_until_finished() -> None:
            while not finished.wait(DELAY / 2):
                bar.update()

        if bar.disable:
            yield
            return
        thread = threading.Thread(target=update_until_finished, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()
