"""Library messages in the command's terms: options for parameters, and names for indices."""

import io
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

# Options that are not spelled as their dest with dashes.
_OPTIONS_BY_DEST = {"file": "FILE", "k": "-k", "k auto": "-k auto"}
# Library parameters whose option has another name.
_OPTIONS_BY_PARAMETER = {
    "n_components": "-k",
    "n_nonzero": "--per-component",
    "n_features": "--best-subset",
    "n_samples": "--samples",
    "n_subsamples": "--stability",
    "n_jobs": "--jobs",
    "feature_weights": "--weights",
    "feature_groups": "--groups",
    "covariates": "--adjust",
    "groups": "--sample-group",
    "labels": "--label",
    "y": "--by",
    "n_permutations": "--permutations",
    "n_resamples": "--resamples",
}
_OPTIONS_BY_PARAMETER_VALUE = {
    ("covariance", "precomputed"): "--matrix",
    ("rule", "1se"): "--one-se",
    ("log", "log"): "--log",
    ("log", "log1p"): "--log1p",
    ("log", "clr"): "--clr",
}


def format_option(dest: str) -> str:
    """Return the option with this ``dest``, as it is typed."""
    return _OPTIONS_BY_DEST.get(dest, "--" + dest.replace("_", "-"))


def format_message(message: BaseException | str, variables: Sequence[str] = ()) -> str:
    """Return the text of an error or a warning. ``variables`` gives the names for indices."""
    from fps_cvx.messages import InterfaceText, Parameter, Row, StructuredMessage, Variable

    def format_part(part: object) -> str:
        match part:
            case Parameter(name, value):
                return _format_parameter(name, value)
            case Variable(index, None) if variables:
                return repr(variables[index])
            case Row(index, name):
                return f"sample {index + 1 if name is None else repr(name)}"
            case InterfaceText(_, command_text):
                return command_text
        return str(part)

    if not isinstance(message, StructuredMessage):
        return str(message)
    text = "".join(map(format_part, message.args))
    return text[:1].upper() + text[1:] if isinstance(message.args[0], InterfaceText | Row) else text


def _format_parameter(name: str, value: object) -> str:
    option = _OPTIONS_BY_PARAMETER.get(name, format_option(name))
    if value is None or value is True:
        return option
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    return _OPTIONS_BY_PARAMETER_VALUE.get((name, str(value)), f"{option} {value}")


@contextmanager
def collect_warnings(variables: Sequence[str]) -> Iterator[list[str]]:
    """Yield a list that receives the block's distinct warnings when it exits.

    The warnings, and a ValueError from the block, are formatted by `format_message`.
    """
    messages: list[str] = []
    # SCS writes to standard output when it is interrupted.
    with warnings.catch_warnings(record=True) as caught, redirect_stdout(io.StringIO()):
        warnings.simplefilter("always", UserWarning)
        try:
            yield messages
        except ValueError as error:
            raise ValueError(format_message(error, variables)) from error
    messages += dict.fromkeys(format_message(warning.message, variables) for warning in caught)


def print_message(severity: str, message: str) -> None:
    """Print a note, a warning or an error to standard error, on one line."""
    line = escape_control_characters(" ".join(message.splitlines()))
    print(f"fantope: {severity}: {line}", file=sys.stderr)


def print_messages(severity: str, messages: Iterable[str]) -> None:
    """Print each of ``messages`` as `print_message` does."""
    for message in messages:
        print_message(severity, message)


def escape_control_characters(text: str) -> str:
    """Return ``text`` with backslash escapes for the characters that are not printable."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
