"""Detection of variable names that are coordinates on an axis, such as wavelengths."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_COORDINATE_NAME = re.compile(r"(\D*?)((?:(?<![\w.])-)?\d+(?:\.\d+)?)(\D*|\s*cm\^?-1)")


class VariableAxis(NamedTuple):
    """The coordinate of each variable, and the text that all the names share, such as "nm"."""

    coordinates: np.ndarray
    unit: str


def parse_variable_axis(names: Sequence[str]) -> VariableAxis | None:
    """Return the axis if ``names`` are strictly monotonic numbers with common affixes, else None.

    Serial numbers (x0, x1, ... or Q1, Q2, ...) are not coordinates. Nor are sorted identifiers
    (rs12, rs507, ...), which differ from a measurement grid by their irregular spacing.
    """
    matches = [_COORDINATE_NAME.fullmatch(str(name)) for name in names]
    parts = [match.groups() for match in matches if match]
    if len(parts) < max(len(names), 3) or len({(part[0], part[2]) for part in parts}) > 1:
        return None
    prefix, _, suffix = parts[0]
    coordinates = np.array([float(part[1]) for part in parts])
    steps = np.diff(coordinates) * np.sign(coordinates[-1] - coordinates[0])
    if not (steps > 0).all():
        return None
    if not suffix and not (coordinates % 1).any():
        is_serial = np.median(steps) == 1 and (bool(prefix) or coordinates.min() <= 1)
        is_regular = np.mean(np.abs(np.diff(steps)) <= 1) > 0.5  # Integers are rounded.
        if is_serial or not is_regular:
            return None
    return VariableAxis(coordinates, (suffix or prefix).strip(" ._"))
