"""Three algorithms for the concordance: the weighted sum of sign products over all pairs of rows.

Each takes two ``n x r`` and ``n x c`` arrays of integer codes, with NaN for a missing value, and
sample weights or None. Each returns an ``r x c`` array.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy import stats

from ..linalg.matrix import iter_slices
from ..progress import create_progress_bar

MAX_SIGN_CELLS = 2**20  # The number of signs that are held at a time.
MAX_TABLE_SIZE = 2048  # The side of the largest contingency table.


def count_by_signs(left: np.ndarray, right: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Multiply the signs of all pairs of rows. The cost is quadratic in n."""
    (n, r), c = left.shape, right.shape[1]
    pair_count = n * (n - 1) // 2
    batch_size = min(max(MAX_SIGN_CELLS // max(r + c, 1), 2048, n), pair_count)
    left_signs = iter_signs(left, weights, batch_size)
    batches: Iterator[tuple[np.ndarray, np.ndarray]]
    if left is right:
        batches = ((signs, signs) for signs in left_signs)
    else:
        batches = zip(left_signs, iter_signs(right, weights, batch_size), strict=True)
    concordance = np.zeros((r, c))
    with create_progress_bar("Kendall's tau", pair_count, "pair") as bar:
        for a, b in batches:
            concordance += a.T @ b
            bar.update(len(a))
    return concordance


def iter_signs(
    codes: np.ndarray, weights: np.ndarray | None, batch_size: int
) -> Iterator[np.ndarray]:
    """Yield the signs of all pairs of rows, times the root of the pair's weight, in batches."""
    batches = (d.clip(-1, 1, out=d) for d in _iter_pairwise(np.subtract, codes, batch_size))
    if np.isnan(codes).any():
        expected = _iter_pairwise(np.subtract, _compute_expected_signs(codes, weights), batch_size)
        batches = (
            np.where(np.isnan(signs), imputed.clip(-1, 1), signs)
            for signs, imputed in zip(batches, expected, strict=True)
        )
    if weights is None:
        return batches
    root_weights = _iter_pairwise(np.multiply, np.sqrt(weights)[:, None], batch_size)
    return map(np.multiply, batches, root_weights, strict=True)


def _iter_pairwise(operation: np.ufunc, rows: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
    """Yield the operation on all pairs of rows, in one reused buffer of ``batch_size`` rows."""
    n, filled_count = len(rows), 0
    buffer = np.empty((batch_size, rows.shape[1]), rows.dtype)
    for lag in range(1, n):
        operation(rows[lag:], rows[:-lag], out=buffer[filled_count : filled_count + n - lag])
        filled_count += n - lag
        if lag == n - 1 or filled_count + n - lag - 1 > batch_size:
            yield buffer[:filled_count]
            filled_count = 0


def _sum_signs(values: np.ndarray, others: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return, for each value, the weight of the ``others`` below it minus that of those above."""
    order = np.argsort(others)
    others, below = others[order], np.append(0.0, weights[order].cumsum())
    first, last = (others.searchsorted(values, side) for side in ("left", "right"))
    return below[first] + below[last] - below[-1]


def _compute_expected_signs(codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return each value's mean sign against its variable's observed values; 0 if it is missing."""
    expected, weights = np.zeros(codes.shape), np.ones(len(codes)) if weights is None else weights
    for column, result in zip(codes.T, expected.T, strict=True):
        is_observed = ~np.isnan(column)
        values, value_weights = column[is_observed], weights[is_observed]
        result[is_observed] = _sum_signs(values, values, value_weights) / (value_weights.sum() or 1)
    return expected


def count_by_tables(
    left: np.ndarray, right: np.ndarray, weights: np.ndarray | None, levels: np.ndarray
) -> np.ndarray:
    """Cross-tabulate every two variables by a product of indicators: for ratings and genotypes."""
    if np.isnan(left).any() or np.isnan(right).any():
        levels = np.append(levels, levels.dtype.type(np.nan))
    L, concordance = len(levels), np.empty((left.shape[1], right.shape[1]))
    tiles = (list(iter_slices(size, MAX_TABLE_SIZE // L)) for size in concordance.shape)
    for rows, cols in itertools.product(*tiles):
        r, c = concordance[rows, cols].shape
        counts, is_symmetric = np.zeros((r * L, c * L)), left is right and rows == cols
        for part in iter_slices(len(left), MAX_TABLE_SIZE):
            a = _encode_levels(left[part, rows], levels)
            b = a if is_symmetric else _encode_levels(right[part, cols], levels)
            counts += a.T @ (b if weights is None else b * weights[part, None])
        table = counts.reshape(r, L, c, L)
        left_signs = _compute_level_signs(table[:, :, 0].sum(axis=2), levels)
        right_signs = _compute_level_signs(table[0].sum(axis=0), levels)
        by_left = left_signs @ counts.reshape(r, L, c * L)
        by_right = counts.reshape(r * L, c, L).swapaxes(0, 1) @ right_signs
        concordance[rows, cols] = np.einsum(
            "iajb,jiab->ij", by_left.reshape(r, L, c, L), by_right.reshape(c, r, L, L)
        )
    return concordance / 2


def _encode_levels(codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return an indicator for each variable and level. Missing values have the last level."""
    indicators = codes[:, :, None] == levels
    indicators[:, :, -1] |= np.isnan(codes)
    return indicators.reshape(len(codes), -1).astype(np.float32)


def _compute_level_signs(counts: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return each variable's sign for each two levels, given its count of each level."""
    signs = np.sign(np.subtract.outer(levels, levels), dtype=float)
    observed = counts[:, ~np.isnan(levels)].sum(axis=1, keepdims=True)
    expected = counts @ np.nan_to_num(signs).T / np.where(observed > 0, observed, 1)
    return np.where(np.isnan(signs), expected[:, :, None] - expected[:, None, :], signs)


def count_by_sorting(left: np.ndarray, right: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Compute one entry at a time, in ``n log n`` steps: for very many rows."""
    concordance, is_symmetric = np.zeros((left.shape[1], right.shape[1])), left is right
    left_expected = _compute_expected_signs(left, weights).T.copy()
    right_expected = left_expected
    if not is_symmetric:
        right_expected = _compute_expected_signs(right, weights).T.copy()
    weights = np.ones(len(left)) if weights is None else weights
    left, right = left.T.copy(), right.T.copy()
    entries = [(i, j) for i, j in np.ndindex(concordance.shape) if i <= j or not is_symmetric]
    with create_progress_bar("Kendall's tau", len(entries), "entry") as bar:
        for i, j in entries:
            expected = left_expected[i], right_expected[j]
            concordance[i, j] = _compute_entry(left[i], right[j], *expected, weights)
            bar.update()
    return concordance + np.triu(concordance, 1).T if is_symmetric else concordance


def _compute_entry(
    x: np.ndarray, y: np.ndarray, u: np.ndarray, v: np.ndarray, weights: np.ndarray
) -> float:
    """Return the concordance of x and y, whose expected signs are u and v."""
    lacks_x, lacks_y = np.isnan(x), np.isnan(y)
    both, only_x, only_y = ~(lacks_x | lacks_y), lacks_y & ~lacks_x, lacks_x & ~lacks_y
    weighted_u, weighted_v = weights * u, weights * v
    total = _compute_complete_entry(x[both], y[both], weights[both])
    total += weighted_v[both] @ _sum_signs(x[both], x[only_x], weights[only_x])
    total += weighted_u[both] @ _sum_signs(y[both], y[only_y], weights[only_y])
    total += (weighted_u @ v) * weights[lacks_x & lacks_y].sum()
    return total - weighted_u[only_x].sum() * weighted_v[only_y].sum()


def _compute_complete_entry(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    if not len(x) or x.min() == x.max() or y.min() == y.max():
        return 0.0
    if (weights == 1).all():
        tau = stats.kendalltau(x, y).statistic
    else:
        weigher = weights.tolist().__getitem__
        tau = stats.weightedtau(x, y, rank=False, weigher=weigher, additive=False).statistic
    return tau * (_count_untied_pairs(x, weights) * _count_untied_pairs(y, weights)) ** 0.5


def _count_untied_pairs(codes: np.ndarray, weights: np.ndarray) -> float:
    level_weights = np.bincount((codes - codes.min()).astype(np.intp), weights)
    return (weights.sum() ** 2 - level_weights @ level_weights) / 2
