"""Input validation. Each error message names the parameter and the cause."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from .messages import InputError, Parameter, Variable

CACHE_BYTES = 2**18  # Size of a block of rows that fits in a core's cache.
MAX_MAGNITUDE = 1e300  # A sum of p entries must not overflow.
MAX_WEIGHT = 1e50


def check_number(name: str, value: object, *, minimum: float = 0.0, strict: bool = False) -> float:
    """Return ``value`` as a finite float that is at least, or strictly above, ``minimum``."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise _make_input_error(name, "a real number", "None" if value is None else value)
    number = float(value)
    if not math.isfinite(number):
        raise _make_input_error(name, "finite", value)
    if number < minimum or (strict and number == minimum):
        raise _make_input_error(name, f"{'above' if strict else 'at least'} {minimum:g}", value)
    return number


def check_count(name: str, value: object, *, minimum: int = 1) -> int:
    """Return ``value`` as a whole number that is at least ``minimum``."""
    number = check_number(name, value, minimum=minimum)
    if not number.is_integer():
        raise _make_input_error(name, "a whole number", value)
    return int(number)


def _make_input_error(name: str, requirement: str, value: object) -> InputError:
    return InputError(Parameter(name), f" must be {requirement}, got ", Parameter(name, value), ".")


def check_trace(k: object, p: int) -> float:
    """Return ``k`` as a float, if the ``p x p`` Fantope with that trace is not empty."""
    trace = check_number("k", k, strict=True)
    if trace > p:
        raise ValueError(f"k must be in (0, {p}] for a {p} x {p} matrix, got k={k}.")
    return trace


def check_support(support: ArrayLike, p: int, k: float) -> np.ndarray:
    """Return the sorted, distinct indices of a list of indices or a boolean mask."""
    indices = np.asarray(list(support) if isinstance(support, set | frozenset) else support)
    if indices.dtype == bool and indices.shape == (p,):
        indices = np.flatnonzero(indices)
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
        raise ValueError(
            f"support must be a list of integer indices, or a mask of length {p}, "
            f"got shape {indices.shape} and dtype {indices.dtype}."
        )
    outside = indices[(indices < 0) | (indices >= p)]
    if outside.size:
        raise ValueError(f"support must hold indices from 0 to {p - 1}, got {outside[0]}.")
    indices = np.unique(indices).astype(np.intp)
    if len(indices) < k:
        raise ValueError(f"support must name at least k={k:g} variables, got {len(indices)}.")
    return indices


def check_groups(
    groups: ArrayLike, p: int, name: str = "groups"
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the sorted labels, each variable's index among them, and the group sizes."""
    label_array: np.ndarray = np.ma.asarray(groups, dtype=object)
    if label_array.shape != (p,):
        requirement = (
            f" must have a label for each of the {p} variables, got shape {label_array.shape}."
        )
        raise InputError(Parameter(name), requirement)
    for j, label in enumerate(labels := label_array.tolist()):
        equal = label == label  # Not true of NaN, NaT or pandas' NA.
        if label is None or not isinstance(equal, bool | np.bool_) or not equal or label == "":
            hint = ". Give a variable that is in no group a label of its own."
            raise InputError(Parameter(name), " has no label for ", Variable(j), hint)
    try:
        return np.unique(np.fromiter(labels, object, p), return_inverse=True, return_counts=True)
    except TypeError as error:
        requirement = f" must have labels of one kind, which can be sorted: {error}."
        raise InputError(Parameter(name), requirement) from None


def check_weights(
    weights: Any, count: int, labels: np.ndarray | None = None, name: str = "weights"
) -> np.ndarray:
    """Return ``count`` weights: one for each variable or, given their ``labels``, each group.

    A dict or a Series that is indexed by the labels is read by label.
    """
    if labels is not None and hasattr(weights, "keys") and set(labels) <= set(weights.keys()):
        weights = [weights[label] for label in labels]
    try:
        array: np.ndarray = np.ma.filled(np.ma.array(weights, dtype=complex, copy=True), np.nan)
    except TypeError, ValueError:
        array = np.array(1j)
    if array.imag.any():
        entity = "variable" if labels is None else "group"
        raise InputError(Parameter(name), f" must hold a real number for each {entity}.")
    if array.shape != (count,):
        entity = "variables" if labels is None else "groups, in the labels' sorted order"
        requirement = (
            f" must have one number for each of the {count} {entity}, got shape {array.shape}."
        )
        raise InputError(Parameter(name), requirement)
    values = array.real.copy()
    for j in np.flatnonzero(~((values >= 0) & (values <= MAX_WEIGHT)))[:1]:
        requirement = "zero or more, not negative" if values[j] < 0 else "finite (at most 1e50)"
        subject = Variable(int(j)) if labels is None else f"the group {labels[j]!r}"
        raise InputError(
            Parameter(name), f" must be {requirement}, but ", subject, f" has {values[j]:g}."
        )
    return values


def check_square(name: str, A: ArrayLike) -> np.ndarray:
    """Return ``A`` as a real square array, without copying it or reading its entries."""
    if issparse(A):
        raise ValueError(f"{name} must be a dense array, got a sparse one: call .toarray() on it.")
    if np.ma.is_masked(A):
        raise ValueError(f"{name} must be finite, but it has masked entries.")
    try:
        array = np.asarray(A)
        if array.dtype == object:
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a square matrix of real numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        kind = "complex" if array.dtype.kind == "c" else "non-numeric"
        raise ValueError(f"{name} must be real, got {kind} entries ({array.dtype}).")
    if array.ndim != 2 or array.shape[0] != array.shape[1] or not array.size:
        raise ValueError(f"{name} must be a non-empty square matrix, got shape {array.shape}.")
    return array


class CheckedMatrix(NamedTuple):
    """A finite, symmetric float64 array, with statistics from the validation pass."""

    array: np.ndarray
    row_maxima: np.ndarray  # Each row's largest absolute entry off the diagonal.
    fingerprint: np.ndarray  # The array times `make_probe_vector`.


def make_probe_vector(p: int) -> np.ndarray:
    """Return a deterministic pseudorandom vector, for fingerprinting a ``p x p`` matrix."""
    return 2 + np.sin(np.arange(p) ** 2.0)


def check_symmetric(name: str, A: ArrayLike) -> CheckedMatrix:
    """Validate ``A`` in one pass. A symmetric float64 array is not copied.

    Symmetry is tested by multiplying with a vector from either side, since reading a large matrix
    by columns is slow. Only if the products differ are the entries compared.
    """
    array = check_square(name, A)
    relative_tolerance = 1e-5 if array.dtype == np.float32 else 1e-8
    array = array.astype(float, copy=False)
    array = array.T if array.flags.f_contiguous else np.ascontiguousarray(array)
    p, x = len(array), make_probe_vector(len(array))
    row_maxima, left, right = np.empty(p), np.zeros(p), np.empty(p)
    block_rows = max(CACHE_BYTES // (p * array.itemsize), 1)
    buffer = np.empty((min(block_rows, p), p))
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, p, block_rows):
            rows = slice(start, start + block_rows)
            row_block = array[rows]
            magnitudes = np.abs(row_block, out=buffer[: len(row_block)])
            magnitudes.reshape(-1)[start :: p + 1] = 0.0
            magnitudes.max(axis=1, out=row_maxima[rows])
            np.dot(row_block, x, out=right[rows])
            left += x[rows] @ row_block

    size = np.maximum(row_maxima, np.abs(array.diagonal()))
    if not size.max() <= MAX_MAGNITUDE:
        i, j = np.argwhere(~(np.abs(array) <= MAX_MAGNITUDE))[0]
        raise ValueError(
            f"{name} must be finite (at most {MAX_MAGNITUDE:g}), "
            f"but {name}[{i}, {j}] is {array[i, j]}."
        )
    if p > block_rows and (np.abs(left - right) <= 2e-15 * p * size).all():
        return CheckedMatrix(array, row_maxima, right)
    if np.array_equal(array, array.T):
        return CheckedMatrix(array, row_maxima, right)

    row_scales = np.sqrt(size)
    for start in range(0, p, block_rows):
        rows = slice(start, start + block_rows)
        tolerances = (
            relative_tolerance * np.outer(row_scales[rows], row_scales) + 1e-14 * size.max()
        )
        for row, j in np.argwhere(np.abs(array[rows] - array[:, rows].T) > tolerances)[:1]:
            i = start + row
            raise ValueError(
                f"{name} must be symmetric, but its entries [{i}, {j}] and [{j}, {i}] "
                f"differ by {abs(array[i, j] - array[j, i]):.3g}."
            )
    return check_symmetric(name, (array + array.T) / 2)
