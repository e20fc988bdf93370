"""From a block of the user's rows to the `Dataset` that is fitted or scored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fps_cvx.messages import InputError, MessagePart, Row, Variable

from .conversion import select_columns, to_array_or_sparse, to_float_matrix
from .covariates import CovariateEncoding
from .dataset import Dataset
from .preprocessing import Preprocessing


@dataclass(frozen=True, eq=False)
class DatasetReader:
    """Selects columns, validates and preprocesses their values, and encodes the covariates.

    Attributes
    ----------
    columns : ndarray
        The indices of the columns to read.
    column_names : ndarray or None
        The names of those columns.
    preprocessing, encoding
        As in `InputSchema`.
    covariates : DataFrame or None
        Not yet encoded, since the indicators of all rows may not fit in memory.
    row_names : Index or None
        Converted one chunk at a time, since Python strings take far more memory.
    sample_weight, groups : ndarray or None
    output_indices : ndarray or None
        The indices into ``columns`` that are returned after preprocessing. None returns all.
    row_offset : int or None
        For a chunk, the index of its first row in the whole input.
    """

    columns: np.ndarray
    column_names: np.ndarray | None = None
    preprocessing: Preprocessing | None = None
    encoding: CovariateEncoding | None = None
    covariates: pd.DataFrame | None = None
    row_names: pd.Index | None = None
    output_indices: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    row_offset: int | None = None

    @property
    def feature_count(self) -> int:
        """The number of columns that are returned."""
        return len(self.columns if self.output_indices is None else self.output_indices)

    @property
    def feature_names(self) -> np.ndarray | None:
        """The names of the columns that are returned."""
        if self.column_names is None or self.output_indices is None:
            return self.column_names
        return self.column_names[self.output_indices]

    def select_rows(self, rows: slice) -> Self:
        """Return the reader for the block that has these rows."""
        vectors = {name: getattr(self, name) for name in ("row_names", "sample_weight", "groups")}
        return replace(
            self,
            covariates=None if self.covariates is None else self.covariates.iloc[rows],
            row_offset=rows.start,
            **{name: vector[rows] for name, vector in vectors.items() if vector is not None},
        )

    def __call__(self, X: Any) -> Dataset:
        X = X if isinstance(X, pd.DataFrame) else to_array_or_sparse(X)  # Validates each chunk.
        row_totals, offset = None, self.row_offset
        row_names = None if self.row_names is None else self.row_names.to_numpy()
        with add_names_to_errors(self.column_names, row_names, self.columns, offset or 0):
            values = to_float_matrix(select_columns(X, self.columns))
            if self.preprocessing is not None:
                values, row_totals = self.preprocessing.transform_rows(values)
            encoding = self.encoding
            covariates = None if encoding is None else encoding.encode_frame(self.covariates)
        return Dataset(
            select_columns(values, self.output_indices),
            covariates,
            self.feature_names,
            row_names,
            self.sample_weight,
            self.groups,
            row_totals,
            None if offset is None else offset + np.arange(X.shape[0]),
        )


@contextmanager
def add_names_to_errors(
    names: np.ndarray | None,
    row_names: np.ndarray | None = None,
    columns: np.ndarray | None = None,
    row_offset: int = 0,
) -> Iterator[None]:
    """Give each variable and row in an InputError its name, and its index in the user's data."""

    def resolve_part(part: MessagePart) -> MessagePart:
        if isinstance(part, Variable):
            index = part.index if columns is None else int(columns[part.index])
            return Variable(index, part.name if names is None else names[part.index])
        if isinstance(part, Row) and part.name is None:
            name = None if row_names is None else str(row_names[part.index])
            return Row(row_offset + part.index, name)
        return part

    try:
        yield
    except InputError as error:
        error.args = tuple(map(resolve_part, error.args))
        raise
