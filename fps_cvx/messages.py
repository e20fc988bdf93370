"""Structured errors and warnings, which each interface formats with its own parameter names.

A message is a sequence of parts. Python formats ``Parameter("max_features", 5)`` as
``max_features=5``. The command reads the same part from ``args``, and prints ``--max-features 5``.
"""

import sys
import warnings
from dataclasses import dataclass

INTERNAL_PACKAGES = ("fps_cvx", "fps_admm", "sklearn", "joblib", "contextlib")


@dataclass(frozen=True)
class Parameter:
    """A parameter, with its value if that is not None."""

    name: str
    value: object = None

    def __str__(self) -> str:
        value = repr(self.value) if isinstance(self.value, str) else self.value
        return self.name if value is None else f"{self.name}={value}"


@dataclass(frozen=True)
class Variable:
    """A variable, by its index in the caller's data, and by its name if known."""

    index: int
    name: str | None = None

    def __str__(self) -> str:
        return f"column {self.index}" if self.name is None else repr(self.name)


@dataclass(frozen=True)
class Row:
    """A sample, by its index in the caller's data, and by its name if known."""

    index: int
    name: str | None = None

    def __str__(self) -> str:
        return f"row {self.index}" if self.name is None else f"row {self.name!r}"


@dataclass(frozen=True)
class InterfaceText:
    """Text that differs between the Python API and the command, such as "X" and "the data"."""

    python: str
    command: str

    def __str__(self) -> str:
        return self.python


MessagePart = str | Parameter | Variable | Row | InterfaceText


class StructuredMessage(Exception):
    """An error or a warning whose ``args`` are its parts."""

    def __init__(self, *parts: MessagePart) -> None:
        super().__init__(*parts)

    def __str__(self) -> str:
        return "".join(map(str, self.args))


class InputError(StructuredMessage, ValueError):
    """An input has an invalid value or size."""


class FitWarning(StructuredMessage, UserWarning):
    """A condition that may make a result unreliable."""


def emit_warning(warning: Warning) -> None:
    """Emit ``warning``, attributed to the first stack frame outside ``INTERNAL_PACKAGES``."""
    level, frame = 2, sys._getframe(1)
    while (
        frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in INTERNAL_PACKAGES
    ):
        level, frame = level + 1, frame.f_back
    warnings.warn(warning, stacklevel=level)
