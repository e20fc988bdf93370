"""The interface of a subcommand."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Command(NamedTuple):
    """A subcommand of ``fantope``. Its module imports large libraries only inside ``run``."""

    help: str  # One line, for ``fantope --help``.
    usage: str  # The arguments after the command's name.
    description: str
    examples: Sequence[str]
    add_options: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], None]  # Reports a failure by raising ValueError or OSError.
    # Checks the combination of options, by ``parser.error``, and sets those that others imply.
    resolve_options: Callable[[Namespace, ArgumentParser], None] | None = None
