"""The registry of subcommands. To add one, define a `Command` in a module and list it here."""

from . import compare, fit, transform
from .command import Command

COMMANDS: dict[str, Command] = {
    "fit": fit.COMMAND,
    "compare": compare.COMMAND,
    "transform": transform.COMMAND,
}
