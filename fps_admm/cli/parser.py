"""The argument parser, with a subparser for each registered command."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from .commands import COMMANDS
from .message_formatting import print_message
from .version import get_version

_DESCRIPTION = "Sparse PCA by Fantope projection and selection, with a certified duality gap."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_message("error", f"{message.rstrip('.')}. See {self.prog} --help.")
        sys.exit(2)


class _VersionAction(argparse.Action):
    def __call__(self, *_: Any) -> NoReturn:
        print(f"fantope {get_version()}")
        sys.exit(0)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Return the validated options, or exit with status 2 and a one-line error."""
    all_examples = [example for command in COMMANDS.values() for example in command.examples]
    parser = _Parser(prog="fantope", description=_DESCRIPTION, **_build_epilog(all_examples))
    parser.add_argument(
        "--version", action=_VersionAction, nargs=0, help="show the version and exit"
    )
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=command.help,
            usage=f"fantope {name} {command.usage}",
            description=command.description,
            **_build_epilog(command.examples),
        )
        command.add_options(subparser)

    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments:
        parser.print_help(sys.stderr)
        sys.exit(2)
    args, unrecognized = parser.parse_known_args(arguments)
    subparser = subparsers.choices[args.command]
    if unrecognized:
        subparser.error(f"unrecognized arguments: {' '.join(unrecognized)}")
    args.command_line = shlex.join(["fantope", *arguments])
    if resolve_options := COMMANDS[args.command].resolve_options:
        resolve_options(args, subparser)
    return args


def _build_epilog(examples: Sequence[str]) -> dict[str, Any]:
    """Return the parser arguments that append ``examples`` to the help."""
    epilog = "\n  ".join(["examples:", *examples])
    return {"epilog": epilog, "formatter_class": argparse.RawDescriptionHelpFormatter}
