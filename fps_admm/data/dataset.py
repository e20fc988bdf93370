"""Validated rows in memory, with their covariates, weights, sampling units and names."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fps_cvx.messages import Row

from .arrays import ArrayOrSparse

ROW_FIELDS = (
    "X",
    "covariates",
    "row_names",
    "sample_weight",
    "groups",
    "row_totals",
    "row_indices",
)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows that an estimator fits or scores. ``data[rows]`` is a fold, a subsample or a chunk.

    Attributes
    ----------
    X : ndarray or sparse matrix of shape (n, p)
        Floats after preprocessing, with NaN for a missing value.
    covariates : ndarray of shape (n, q), or None
        A column for each numeric covariate, and an indicator for each category.
    feature_names : ndarray of shape (p,), or None
    row_names : ndarray of shape (n,), or None
    sample_weight : ndarray of shape (n,), or None
        Finite and non-negative. They are not normalized, so that all chunks have one unit.
    groups : ndarray of shape (n,), or None
        The label of each row's sampling unit. Labels are comparable between chunks.
    row_totals : ndarray of shape (n,), or None
        Each row's sum before preprocessing, if the preprocessing normalizes rows.
    row_indices : ndarray of shape (n,), or None
        For a chunk, each row's index in the whole input.
    """

    X: ArrayOrSparse
    covariates: np.ndarray | None = None
    feature_names: np.ndarray | None = None
    row_names: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    row_totals: np.ndarray | None = None
    row_indices: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.X.shape

    @cached_property
    def group_codes(self) -> np.ndarray | None:
        """Each row's sampling unit, numbered from 0 in order of first appearance."""
        return None if self.groups is None else pd.factorize(self.groups)[0]

    def find_weighted_rows(self) -> np.ndarray:
        """Return the indices of the rows whose weight is not zero."""
        weights = self.sample_weight
        return np.arange(self.shape[0]) if weights is None else np.flatnonzero(weights)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        fields = {name: getattr(self, name) for name in ROW_FIELDS}
        return replace(self, **{name: v[rows] for name, v in fields.items() if v is not None})

    def select_columns(self, indices: np.ndarray) -> Self:
        """Return the same rows with only these variables, without a copy if that is all of them."""
        if np.array_equal(indices, np.arange(self.shape[1])):
            return self
        names = None if self.feature_names is None else self.feature_names[indices]
        return replace(self, X=self.X[:, indices], feature_names=names)

    def describe_row(self, index: int) -> Row:
        """Return the row at ``index`` as a part of a message."""
        name = None if self.row_names is None else str(self.row_names[index])
        return Row(int(index if self.row_indices is None else self.row_indices[index]), name)
