"""The ranks of each column of a dense or a sparse matrix."""

from typing import Literal

import numpy as np
import pandas as pd

from ..data.arrays import MAX_DENSIFIED_CELLS, ArrayOrSparse, transpose_sparse
from ..linalg.matrix import iter_slices

type TieMethod = Literal["average", "dense"]


def rank_columns(
    X: ArrayOrSparse, ties: TieMethod, weights: np.ndarray | None = None
) -> ArrayOrSparse:
    """Return each column's ranks, up to a constant. NaN stays NaN.

    For a sparse matrix the constant is the rank of zero, so the result is equally sparse. With
    ``weights``, an average rank is the weight of the smaller values plus half that of the equal
    ones. Dense ranks do not depend on the weights.
    """
    if isinstance(X, np.ndarray):
        return _rank_dense(X, ties, weights)
    values = transpose_sparse(X)
    p, n = values.shape
    variables = np.repeat(np.arange(p), np.diff(values.indptr))
    signs = np.sign(np.nan_to_num(values.data))
    cell_weights = np.ones(values.nnz) if weights is None else weights[values.indices]
    # Rank by distance from zero, on each side of it. NaN forms no group.
    keys = {"side": 2 * variables + (signs > 0), "distance": np.abs(values.data)}
    levels = pd.DataFrame(keys | {"weight": cell_weights}).groupby(list(keys))["weight"]
    level_weights, is_observed = levels.sum(), ~np.isnan(values.data)
    by_side = level_weights.groupby(level="side")
    level_ranks = (
        by_side.cumsum() - level_weights / 2 if ties == "average" else by_side.cumcount() + 1
    )
    distances = np.full(values.nnz, np.nan)
    distances[is_observed] = level_ranks.to_numpy()[
        levels.ngroup().to_numpy()[is_observed].astype(int)
    ]
    if ties == "average":
        zero_weight = (n if weights is None else weights.sum()) - np.bincount(
            variables, cell_weights, p
        )
        distances += zero_weight[variables] / 2
    values.data = signs * distances
    return values.T


def _rank_dense(X: np.ndarray, ties: TieMethod, weights: np.ndarray | None) -> np.ndarray:
    """Rank by NumPy's unstable sort, which on long columns is 3 times as fast as `rankdata`."""
    result, n = np.array(X.T, dtype=float, order="C"), len(X)
    for part in iter_slices(len(result), MAX_DENSIFIED_CELLS // 16 // n):
        values = result[part]
        order = np.argsort(np.fmin(values, np.inf), axis=1)  # Any NaN would slow the sort.
        ascending = np.take_along_axis(values, order, axis=1)
        is_new = np.ones(values.shape, bool)
        is_new[:, 1:] = ascending[:, 1:] != ascending[:, :-1]
        if ties == "dense":
            ranks = is_new.cumsum(axis=1)
        else:
            starts = np.flatnonzero(is_new)
            counts = np.diff(starts, append=is_new.size)
            if weights is None:
                level_ranks = starts % n + (counts + 1) / 2
            else:
                sorted_weights = weights[order]
                cumulative = sorted_weights.cumsum(axis=1).ravel()
                below = cumulative[starts] - sorted_weights.ravel()[starts]
                level_ranks = (below + cumulative[starts + counts - 1]) / 2
            ranks = np.repeat(level_ranks, counts).reshape(values.shape)
        np.put_along_axis(values, order, np.where(np.isnan(ascending), np.nan, ranks), axis=1)
    return result.T
