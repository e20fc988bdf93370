"""Validation of ``sample_weight`` and ``groups``."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fps_cvx.messages import InputError, Parameter, Row

from .alignment import align_rows
from .inputs import LabeledArray


def validate_sample_weight(sample_weight: Any, table: LabeledArray) -> np.ndarray | None:
    """Return a finite, non-negative float64 weight for each row of ``table``, or None.

    ``sample_weight`` is None, one number for all rows, or a column that `align_rows` accepts.
    """
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(table.X.shape[0], sample_weight)
    column = _align_column(sample_weight, table, "sample_weight")
    if column.dtype.kind in "mMc":
        raise InputError(Parameter("sample_weight"), f" must be real numbers, got {column.dtype}.")
    weights = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
    is_valid = np.isfinite(weights) & (weights >= 0)
    _check_rows(column, is_valid, table, "sample_weight", "a finite, non-negative number")
    return weights


def validate_groups(groups: Any, table: LabeledArray) -> np.ndarray | None:
    """Return the label of each row's sampling unit, or None if ``groups`` is None."""
    if groups is None:
        return None
    column = _align_column(groups, table, "groups")
    is_valid = (column.notna() & ~column.isin([np.inf, -np.inf])).to_numpy()
    _check_rows(column, is_valid, table, "groups", "the label of a sampling unit")
    return column.to_numpy(copy=True)


def _align_column(values: Any, table: LabeledArray, parameter_name: str) -> pd.Series:
    if hasattr(values, "__array__") and not hasattr(values, "shape"):
        values = np.asarray(values)
    frame = align_rows(values, table, parameter_name)
    if frame.shape[1] != 1:
        raise InputError(
            Parameter(parameter_name), f" must be one column, got {frame.shape[1]} columns."
        )
    return frame.iloc[:, 0]


def _check_rows(
    column: pd.Series, is_valid: np.ndarray, table: LabeledArray, parameter_name: str, rule: str
) -> None:
    if not is_valid.all():
        i = int(is_valid.argmin())
        raise InputError(
            Parameter(parameter_name),
            f" must be {rule} in every row, but is {column.iloc[[i]].tolist()[0]!r} in ",
            Row(i, None if table.row_names is None else str(table.row_names[i])),
            ".",
        )
