"""Transformations that apply to each row independently, before it is fitted or scored."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from fps_cvx.checks import check_number
from fps_cvx.messages import InputError, MessagePart, Parameter, Row, Variable

from .arrays import (
    ArrayOrSparse,
    get_stored_values,
    replace_stored_values,
    scale_samples,
    to_dense,
)
from .conversion import check_sparse_structure

LOG_CHOICES = (None, "log", "log1p", "clr")


class MissingValueCode(Parameter):
    """A missing-value code, in a message. It is a parameter of file readers only."""

    def __str__(self) -> str:
        return f"NaN instead of {self.value}"


@dataclass(frozen=True)
class Preprocessing:
    """Row scaling, then logarithms. Passed to ``fit``, they become a part of the model.

    Parameters
    ----------
    row_total : float, optional
        Scale each row so that its observed values sum to this, which normalizes counts for
        sequencing depth. A row of zeros is unchanged.
    log : {None, "log", "log1p", "clr"}
        "log" is ``log(x)``. "log1p" is ``log(1 + x)``, which keeps a sparse matrix sparse.
        "clr" is the centered log-ratio for compositions: ``log(x)`` minus its mean over the row's
        observed values, after each zero is replaced by half of the row's smallest positive value.
        It gives the same result for counts and for proportions.

    Examples
    --------
    >>> import numpy as np
    >>> Preprocessing(row_total=10)(np.array([[1, 3], [2, 2]])).tolist()
    [[2.5, 7.5], [5.0, 5.0]]
    >>> Preprocessing(log="clr")(np.array([[1, 10, 100]])).round(2).tolist()
    [[-2.3, 0.0, 2.3]]
    """

    row_total: float | None = None
    log: str | None = None

    def __post_init__(self) -> None:
        if self.row_total is not None:
            check_number("row_total", self.row_total, strict=True)
        if self.log not in LOG_CHOICES:
            raise InputError(f"log must be None, 'log', 'log1p' or 'clr', got log={self.log!r}.")

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Restore the steps from a model file.

        Parameters
        ----------
        state : mapping
            The output of `to_state`.

        Returns
        -------
        Preprocessing
        """
        return cls(**state)

    def to_state(self) -> dict[str, Any]:
        """Describe the steps for a model file.

        Returns
        -------
        dict
            The parameters, by name.
        """
        return asdict(self)

    @property
    def normalizes_rows(self) -> bool:
        """Whether each result depends on all columns of its row."""
        return self.row_total is not None or self.log == "clr"

    def __call__(self, X: ArrayOrSparse) -> ArrayOrSparse:
        """Return a preprocessed float64 copy of an array or a sparse matrix."""
        check_sparse_structure(X)
        return self.transform_rows(X)[0]

    def transform_rows(self, X: ArrayOrSparse) -> tuple[ArrayOrSparse, np.ndarray | None]:
        """Apply the steps to each row.

        Parameters
        ----------
        X : ndarray or sparse matrix of shape (n, p)
            It is not modified.

        Returns
        -------
        values : ndarray or sparse matrix of shape (n, p)
            In float64.
        row_totals : ndarray of shape (n,), or None
            The original row sums, if `normalizes_rows`.
        """
        if sparse.issparse(X):
            X = sparse.csr_array(X, dtype=float, copy=True)
            X.sum_duplicates()
        else:
            X = np.array(X, dtype=float)
        totals, log = None, Parameter("log", self.log)
        if self.normalizes_rows:
            step = log if self.log == "clr" else Parameter("row_total")
            _check_lower_bound(X, np.less, 0, step, " needs values of 0 or more")
            totals = _sum_rows(X)
            if self.row_total is not None:
                _scale_rows(X, self.row_total / np.where(totals > 0, totals, 1.0))
        if self.log == "log1p":
            _check_lower_bound(X, np.less_equal, -1, log, " needs values above -1")
            np.log1p(get_stored_values(X), out=get_stored_values(X))
        elif self.log == "log":
            _check_lower_bound(X, np.less_equal, 0, log, " needs values above 0")
            X = np.log(to_dense(X))
        elif self.log == "clr":
            X = _compute_centered_log_ratio(to_dense(X))
        return X, totals


def _sum_rows(X: ArrayOrSparse) -> np.ndarray:
    """Return the sum of each row's observed values, which are non-negative."""
    if isinstance(X, np.ndarray):
        return np.nansum(X, axis=1)
    return replace_stored_values(X, np.fmax(X.data, 0.0)).sum(axis=1)


def _scale_rows(X: ArrayOrSparse, factors: np.ndarray) -> None:
    scale_samples(X.T, factors)  # The transpose shares its values with X.


def _compute_centered_log_ratio(X: np.ndarray) -> np.ndarray:
    """Overwrite and return ``X``. A row with no positive value becomes zeros."""
    smallest = X.min(axis=1, keepdims=True, where=X > 0, initial=np.inf)
    np.maximum(X, np.where(np.isfinite(smallest), smallest / 2, 1.0), out=X)
    np.log(X, out=X)
    is_observed = ~np.isnan(X)
    X -= (X.sum(axis=1, where=is_observed) / is_observed.sum(axis=1).clip(1))[:, None]
    return X


def _check_lower_bound(
    X: ArrayOrSparse, violates: np.ufunc, bound: float, *rule: MessagePart
) -> None:
    """Raise InputError for the first cell, stored or not, where ``violates(cell, bound)``."""
    is_invalid = violates(get_stored_values(X), bound)
    if isinstance(X, np.ndarray):
        is_invalid_row = is_invalid.any(axis=1)
    else:
        is_invalid_row = violates(0, bound) & (np.diff(X.indptr) < X.shape[1])
        is_invalid_row[np.searchsorted(X.indptr, np.flatnonzero(is_invalid), "right") - 1] = True
    if not is_invalid_row.any():
        return
    i = int(is_invalid_row.argmax())
    row = to_dense(X[[i]])[0]
    j = int(violates(row, bound).argmax())
    zero_advice = (
        " If zeros are counts, use ",
        Parameter("log", "log1p"),
        ". If they encode missing values, use ",
        MissingValueCode("missing", 0),
        ".",
    )
    location = ", but ", Variable(j), f" is {row[j]:g} in ", Row(i), "."
    raise InputError(*rule, *location, *(zero_advice if row[j] == 0 else ()))
