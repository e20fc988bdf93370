"""Lists of components, variables and rows, as parts of a message."""

from collections.abc import Sequence

import numpy as np

from fps_cvx.messages import MessagePart

from ..covariance.estimate import CovarianceEstimate

SINGLETON_SHARE = 0.9  # A variable with this share of the squared loadings is the component.
MAX_LISTED_ITEMS = 8


def is_singleton(V: np.ndarray) -> np.ndarray:
    """Return which of these unit columns rest on one variable."""
    return (V**2).max(axis=0, initial=0) >= SINGLETON_SHARE


def describe_components(
    estimate: CovarianceEstimate, V: np.ndarray, indices: Sequence[int] | np.ndarray
) -> list[MessagePart]:
    """Name the columns of V at ``indices``, and the variable of each singleton."""
    items: list[list[MessagePart]] = [[f"PC{i + 1}"] for i in indices]
    for item, v in zip(items, V.T[indices], strict=True):
        if is_singleton(v):
            item += [" (", estimate.describe_variable(int(np.abs(v).argmax())), ")"]
    return join_items(items)


def describe_variable_sets(
    estimate: CovarianceEstimate, sets: Sequence[np.ndarray]
) -> list[MessagePart]:
    """Name the variables of each set, as in "a and b; c, d and e"."""
    names = [join_items([[estimate.describe_variable(j)] for j in indices]) for indices in sets]
    return join_items(names, "; ", "; ")


def join_items(
    items: Sequence[Sequence[MessagePart]], separator: str = ", ", last_separator: str = " and "
) -> list[MessagePart]:
    """Join items as in "a, b and c", and truncate a long list."""
    if len(items) > MAX_LISTED_ITEMS:
        items = [*items[: MAX_LISTED_ITEMS - 1], [f"{len(items) - MAX_LISTED_ITEMS + 1} more"]]
    parts = list(items[0])
    for count, item in enumerate(items[1:], start=2):
        parts += [last_separator if count == len(items) else separator, *item]
    return parts
