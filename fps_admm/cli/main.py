"""The entry point, and the exit status of each kind of failure."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

from .commands import COMMANDS
from .message_formatting import format_message, print_message
from .parser import parse_arguments
from .signals import set_signal_handler


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with ``argv``, or the process's arguments, and return the exit status."""
    atexit.register(gc.freeze)  # The final garbage collection takes a fifth of a small fit.
    try:
        args = parse_arguments(argv)
        # Python handles SIGINT only between calls, and one LAPACK call can take minutes. So the
        # default action terminates the process, unless joblib has workers to stop.
        handler = signal.SIG_DFL if getattr(args, "jobs", 1) == 1 else signal.default_int_handler
        with set_signal_handler(signal.SIGINT, handler):
            COMMANDS[args.command].run(args)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The consumer of standard output, such as head, closed it.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError:
        print_message("error", "Out of memory. Select fewer variables, or read fewer --columns.")
        return 1
    except (ValueError, OSError) as error:
        print_message("error", format_message(error))
        return 1
    return 0
