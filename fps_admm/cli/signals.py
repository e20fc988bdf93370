"""Signal handlers that are scoped to a block."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# The catchable signals by which a terminal, a user or a job scheduler terminates a process.
# Windows has only some of them.
TERMINATION_SIGNALS = tuple(
    getattr(signal, name)
    for name in (
        *("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"),
        *("SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU"),
    )
    if hasattr(signal, name)
)


@contextmanager
def set_signal_handler(signal_number: int, handler: Any) -> Iterator[None]:
    """Install ``handler`` for the block. An ignored signal, as under nohup, stays ignored."""
    previous = signal.getsignal(signal_number)
    if previous in (signal.SIG_IGN, None) or threading.current_thread() != threading.main_thread():
        yield
        return
    signal.signal(signal_number, handler)
    try:
        yield
    finally:
        signal.signal(signal_number, previous)


@contextmanager
def suppress_termination_signals() -> Iterator[None]:
    """Ignore `TERMINATION_SIGNALS` for the block, so that it runs to completion."""
    with ExitStack() as stack:
        for signal_number in TERMINATION_SIGNALS:
            stack.enter_context(set_signal_handler(signal_number, signal.SIG_IGN))
        yield


def start_workers(job_count: int) -> None:
    """Start the worker processes that joblib will reuse, with SIGINT ignored.

    A terminal sends SIGINT to the workers too, and each would print a traceback. The parent
    process stops them through joblib.
    """
    from joblib import Parallel, delayed

    with set_signal_handler(signal.SIGINT, signal.SIG_IGN):  # Child processes inherit this.
        tasks = Parallel(job_count, return_as="generator")(delayed(int)() for _ in range(job_count))
    list(tasks)
