"""Files that hold a covariance or correlation matrix in place of samples."""

import numpy as np

from ..data.arrays import to_dense
from .limits import check_shape
from .names import format_count, quote_text
from .table import Table

ROUNDING_TOLERANCE = 1e-6  # Relative to the largest entry; single precision passes.


def convert_to_symmetric(table: Table, notes: list[str]) -> Table:
    """Return the table as a full symmetric matrix, or raise ValueError with the cause."""
    names, (row_count, column_count) = table.variables, table.values.shape
    if row_count != column_count:
        raise ValueError(
            f"--matrix needs a square table, but this has {format_count(row_count, 'row')} "
            f"and {format_count(column_count, 'column')} of numbers."
        )
    check_shape(row_count, column_count)
    S = to_dense(table.values).astype(float)
    if table.samples and table.samples != names and has_matching_names(table):
        row_indices = {name: index for index, name in enumerate(table.samples)}
        S = S[[row_indices[name] for name in names]]
        notes.append("The rows were put in the order of the columns.")
    if np.triu(S, 1).any() != np.tril(S, -1).any():  # A sparse triangle has zeros, not NaN.
        S = np.where((S == 0) & (S.T != 0), np.nan, S)
    if np.isnan(S.diagonal()).all() and np.nanmax(abs(S), initial=0) <= 1:
        np.fill_diagonal(S, 1)
        notes.append("The diagonal is empty, and was taken as 1, as for correlations.")
    if np.isnan(S).any():
        S = fill_from_transpose(S)
        notes.append("Empty cells were filled from across the diagonal.")
    if np.isnan(S).any():
        i, j = np.argwhere(np.isnan(S))[0]
        pair = f"{quote_text(names[i])} and {quote_text(names[j])}"
        raise ValueError(f"The matrix has no entry for {pair}.")
    i, j = np.unravel_index(abs(S - S.T).argmax(), S.shape)
    if abs(S[i, j] - S[j, i]) > ROUNDING_TOLERANCE * abs(S).max():
        raise ValueError(
            f"The matrix is not symmetric: {quote_text(names[i])} and {quote_text(names[j])} "
            f"have {S[i, j]:.8g} on one side of the diagonal and {S[j, i]:.8g} on the other."
        )
    return Table((S + S.T) / 2, names)


def has_matching_names(table: Table) -> bool:
    """Return whether the rows and the columns have the same names, in any order."""
    return sorted(table.samples or []) == sorted(table.variables)


def fill_from_transpose(S: np.ndarray) -> np.ndarray:
    """Return ``S`` with each NaN replaced by the entry across the diagonal."""
    return np.where(np.isnan(S), S.T, S)
