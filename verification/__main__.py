"""Check the theory behind FPS, and compare and time its solvers."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

PROGRAM = "python -m verification"
# Each module has add_arguments(parser) and run_command(args). Only the chosen one is imported.
COMMANDS = {
    "theorems": ("verification.theorems", "check the results of the paper"),
    "compare": ("verification.compare", "solve the same problems with ADMM, SCS and Clarabel"),
    "bench": ("verification.benchmarks.speed", "time the solver"),
    "certificates": ("verification.benchmarks.certificates", "time the rigorous certificate"),
    "data": ("verification.benchmarks.data", "time large inputs, in memory and from a file"),
    "command": ("verification.benchmarks.command", "time fantope on each format of file"),
    "scaling": ("verification.benchmarks.scaling", "time everything at ten times n, p and k"),
    "latency": ("verification.benchmarks.latency", "time the default calls against targets"),
    "quality": (
        "verification.benchmarks.quality",
        "score the estimator against its peers",
    ),
    "components": ("verification.benchmarks.components", "score sparse components beside peers"),
    "subsets": ("verification.benchmarks.subsets", "measure best subsets and their bounds"),
    "reader": ("verification.benchmarks.clean_tables", "count false stops on clean tables"),
    "two-sample": ("verification.benchmarks.two_sample", "calibrate the two-sample methods"),
    "sweep": ("verification.sweep", "stress the solver with many random problems"),
}


class Parser(argparse.ArgumentParser):
    """A parser whose errors are one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand. The status is 1 if a check failed, and 2 if the command could not run."""
    argv = sys.argv[1:] if argv is None else list(argv)
    try:
        status = _dispatch_command(argv)
        sys.stdout.flush()
    except BrokenPipeError:  # The pipe was closed. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        print(f"error: {_format_error(error)}", file=sys.stderr)
        return 2
    return status


def _dispatch_command(argv: list[str]) -> int:
    parser = Parser(prog=PROGRAM, description=__doc__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (path, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if argv[:1] == [name]:
            module = import_module(path)
            command.description = str(module.__doc__).splitlines()[0]
            module.add_arguments(command)
    args = parser.parse_args(argv or ["--help"])
    return int(module.run_command(args))


def _format_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    message = " ".join(str(error).split())
    return message if isinstance(error, ValueError) else f"{type(error).__name__}: {message}"


if __name__ == "__main__":
    sys.exit(main())
