"""Square tables that hold distances, covariances or correlations in place of samples."""

import numpy as np
import pandas as pd

from ...data.arrays import to_dense
from ..matrices import ROUNDING_TOLERANCE, fill_from_transpose, has_matching_names
from ..options import ReadOptions
from ..table import Table

_MAX_ORDER = 1000  # Of the leading submatrix that is examined.


def check_square_matrix(table: Table, options: ReadOptions) -> None:
    """Raise ValueError for a distance matrix, and for a matrix S without --matrix."""
    if options.required_features or (S := _extract_square_matrix(table)) is None:
        return
    size = max(table.values.shape)
    largest = np.nanmax(abs(S), initial=0)
    is_symmetric = np.nanmax(abs(S - S.T), initial=0) < 1e-3 * largest
    if is_symmetric and _is_distance_matrix(S):
        raise ValueError(
            f"This {size} x {size} table holds distances: it is symmetric and positive, with "
            "nothing on its diagonal. It is neither samples nor a covariance matrix. Fit the "
            "table of samples and variables from which the distances were computed."
        )
    is_correlation = largest <= 1 + ROUNDING_TOLERANCE and np.allclose(S.diagonal(), 1)
    # pandas numbers both the rows and the columns of any table.
    is_named_alike = has_matching_names(table) and not table.variables[0].isdigit()
    if not options.matrix and (is_symmetric or is_correlation or is_named_alike):
        raise ValueError(
            f"This {size} x {size} table looks like a correlation or covariance matrix, not like "
            "samples; give --matrix to fit it as one."
        )


def _extract_square_matrix(table: Table) -> np.ndarray | None:
    """Return the leading submatrix, with any triangle mirrored; None if it is not square."""
    (row_count, column_count), names = table.values.shape, table.samples or []
    if row_count == column_count > 1:
        S = to_dense(table.values[:_MAX_ORDER, :_MAX_ORDER]).astype(float)
    elif _MAX_ORDER > row_count == column_count + 1 > 2 and set(table.variables) < set(names):
        # A triangle without its diagonal has an empty column, which the reader has left out.
        frame = pd.DataFrame(to_dense(table.values), columns=table.variables)
        S = frame.reindex(columns=names).to_numpy(dtype=float)
    else:
        return None
    counts = np.count_nonzero(np.triu(S, 1)), np.count_nonzero(np.tril(S, -1))
    if min(counts) == 0 and max(counts) > max(2, S.size / 4):  # One triangle is filled with zeros.
        S = np.where(S == 0, S.T, S)
    return fill_from_transpose(S)


def _is_distance_matrix(S: np.ndarray) -> bool:
    distances, diagonal = S[np.triu_indices_from(S, 1)], S.diagonal()
    largest = np.nanmax(distances, initial=0)
    # Published correlations have an empty diagonal too, and an adjacency matrix has many zeros.
    is_hollow = (abs(diagonal) <= ROUNDING_TOLERANCE * largest).all()
    is_hollow |= np.isnan(diagonal).all() and largest > 1
    is_binary = np.isin(distances, [0, 1]).all()
    return bool(
        is_hollow and not is_binary and not (distances < 0).any() and np.mean(distances > 0) > 0.5
    )
