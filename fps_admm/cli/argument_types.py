"""Parsers of option values, for argparse's ``type``."""

import argparse
import codecs
import math
from collections.abc import Callable
from typing import Any


def make_integer_parser(minimum: int) -> Callable[[str], int]:
    """Return a parser of integers from ``minimum`` up."""
    return _make_parser(int, lambda value: value >= minimum, f"a whole number from {minimum} up")


def make_float_parser(*, positive: bool = False) -> Callable[[str], float]:
    """Return a parser of finite numbers from 0 up, or above 0 if ``positive``."""
    if positive:
        return _make_parser(float, lambda value: 0 < value < math.inf, "a number above 0")
    return _make_parser(float, lambda value: 0 <= value < math.inf, "a number from 0 up")


def _make_parser(
    convert: Callable[[str], Any], is_valid: Callable[[Any], bool], expected: str
) -> Callable[[str], Any]:
    def parse_value(text: str) -> Any:
        try:
            if is_valid(value := convert(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {expected}, got {text!r}")

    return parse_value


def parse_encoding(name: str) -> str:
    """Return the name of a text encoding; for UTF-8, the one that skips a byte-order mark."""
    try:
        " ".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"no text encoding is called {name!r}") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def parse_count_or_auto(text: str) -> int | str:
    """Return "auto" or a positive integer."""
    expected = "a whole number from 1 up, or auto"
    return text if text == "auto" else _make_parser(int, lambda value: value > 0, expected)(text)


def parse_sizes(text: str) -> int | str | list[int]:
    """Return "auto", one positive integer, or a comma-separated list of them."""
    if "," not in text:
        return parse_count_or_auto(text)
    return list(map(make_integer_parser(1), text.split(",")))


def parse_separator(text: str) -> str:
    """Return a field separator, which may be given as "tab" or "space"."""
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    expected = "one character, tab or space"
    return _make_parser(str, lambda sep: len(sep) == 1 and sep not in '"\r\n', expected)(character)


def parse_header_rows(text: str) -> list[int]:
    """Return comma-separated row numbers; none for "0"."""
    return [] if text == "0" else list(map(make_integer_parser(1), text.split(",")))


def parse_pivot_columns(text: str) -> list[str]:
    """Return three or more distinct, comma-separated column names."""
    return _make_parser(
        lambda names: [name.strip() for name in names.split(",")],
        lambda names: len(set(names) - {""}) == len(names) >= 3,
        "the names of different columns, as SAMPLE,VARIABLE,VALUE",
    )(text)


def parse_fill_value(text: str) -> float:
    """Return a finite number, or NaN."""
    return _make_parser(float, lambda value: not math.isinf(value), "a number, or nan")(text)
