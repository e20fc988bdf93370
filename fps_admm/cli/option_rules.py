"""Constraints between options, which are checked before any file is read."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .message_formatting import format_option


class Conflict(NamedTuple):
    """``option`` cannot be combined with any of ``others``."""

    option: str
    others: Sequence[str]
    reason: str

    def find_violation(self, given: set[str]) -> str | None:
        """Return the error message if the ``given`` options violate this rule."""
        other = next((name for name in self.others if {self.option, name} <= given), None)
        if other is None:
            return None
        options = f"{format_option(other)} cannot be combined with {format_option(self.option)}"
        return f"{options}: {self.reason}"


class Requirement(NamedTuple):
    """Each of ``dependents`` is valid only together with ``option``."""

    option: str
    dependents: Sequence[str]

    def find_violation(self, given: set[str]) -> str | None:
        """Return the error message if the ``given`` options violate this rule."""
        dependent = next((name for name in self.dependents if name in given), None)
        if dependent is None or self.option in given:
            return None
        return f"{format_option(dependent)} requires {format_option(self.option)}"


type OptionRule = Conflict | Requirement


def check_option_rules(
    args: Namespace, parser: ArgumentParser, rules: Iterable[OptionRule]
) -> None:
    """Exit with a usage error at the first violated rule.

    A rule names an option by its ``dest``, or one of its values as "dest value", such as "k auto".
    """
    values = {
        name: value for name, value in vars(args).items() if value != parser.get_default(name)
    }
    given = {*values, *(f"{name} {value}" for name, value in values.items())}
    for rule in rules:
        if message := rule.find_violation(given):
            parser.error(message)
