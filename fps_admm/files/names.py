"""Names of rows and columns: deduplication, lookup, and formatting for messages."""

import difflib
import fnmatch
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import pandas as pd

_MAX_QUOTED_LENGTH = 50
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def deduplicate_names(names: Iterable[str], separator: str = ".") -> list[str]:
    """Return ``names`` with the repeats of ``a`` renamed to ``a.1``, ``a.2``, ..."""
    unique_names = list(names)
    used_names, repeat_counts = set(unique_names), Counter[str]()
    if len(used_names) == len(unique_names):
        return unique_names
    for index, name in enumerate(unique_names):
        while repeat_counts[name] and unique_names[index] in used_names:
            unique_names[index] = f"{name}{separator}{repeat_counts[name]}"
            repeat_counts[name] += unique_names[index] in used_names
        repeat_counts[name] += 1
        used_names.add(unique_names[index])
    return unique_names


def require_names(names: Iterable[str], available: Collection[str], noun: str = "column") -> None:
    """Raise ValueError, with the closest match, for a name that is not in ``available``."""
    for name in names:
        if name in available:
            continue
        by_lowercase = {other.lower(): other for other in available}
        if matches := difflib.get_close_matches(name.lower(), by_lowercase, n=1):
            hint = f"did you mean {quote_text(by_lowercase[matches[0]])}?"
        else:
            hint = f"there are {format_names([*available])}."
        raise ValueError(f"No {noun} is called {quote_text(name)}; {hint}")


def match_names(pattern: str | None, names: Sequence[str], noun: str = "column") -> set[str]:
    """Return the names that match ``pattern`` as a wildcard, or else as a regular expression."""
    if not pattern:
        return set(names)
    failure = f"--{noun}s {pattern!r} matches no {noun}"
    matches = {name for name in names if fnmatch.fnmatchcase(name, pattern)}
    try:
        matches = matches or set(filter(re.compile(pattern).search, names))
    except re.error as error:
        raise ValueError(f"{failure} ({error}).") from None
    if not matches:
        available = [*filter(None, names)]
        hint = f"there are {format_names(available)}" if available else f"the {noun}s have no names"
        raise ValueError(f"{failure}; {hint}.")
    return matches


def split_words(name: str) -> list[str]:
    """Return the lowercase words and numbers of a name in any case style."""
    return [word.lower() for word in _WORD.findall(name)]


def mask_digits(name: str) -> str:
    """Return the template of a serial name: ``S#`` for ``S1`` and ``S27``."""
    return re.sub(r"\d+", "#", name)


def has_digit(name: str) -> bool:
    """Return whether ``name`` contains a digit."""
    return any(map(str.isdigit, name))


def quote_text(text: str) -> str:
    """Return text from a file, quoted, truncated and on one line."""
    is_short = len(text) <= _MAX_QUOTED_LENGTH
    return repr(text if is_short else text[: _MAX_QUOTED_LENGTH - 3] + "...")


def format_names(names: Sequence[str], max_count: int = 8) -> str:
    """Return the first ``max_count`` names, quoted, and the number of the others."""
    remainder = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(map(quote_text, names[:max_count])) + remainder or "none"


def format_count(count: int, noun: str) -> str:
    """Return ``1 row`` or ``2 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_arguments(option: str, values: Iterable[str]) -> str:
    """Return ``option`` once for each value, quoted for a shell."""
    arguments = []
    for value in values:
        quoted = shlex.quote(value)
        separator = "=" if value.startswith("-") else " "  # argparse would take it for an option.
        arguments.append(f"{option}{separator}{repr(value) if quoted == value else quoted}")
    return " ".join(arguments)


def convert_to_strings(cells: Any) -> list[str]:
    """Return an array or a column as text, with an empty string for a missing value."""
    pairs = zip(cells, pd.isna(cells), strict=True)
    return ["" if is_missing else str(cell).strip() for cell, is_missing in pairs]
