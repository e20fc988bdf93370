"""Simulated data for the null model and for two-sample analysis.

A one-sample generator returns ``(X, supports)``, with the column indices of each true factor.
With ``sizes=()`` the columns are independent, so there is no factor to find.
"""

import numpy as np
from scipy.signal import lfilter

from .ordinary import Draw, factors

type TwoSampleDraw = tuple[np.ndarray, np.ndarray, np.ndarray]

SIZES = (20, 15)


def make_autoregressive_rows(
    seed: int = 0,
    sizes: tuple[int, ...] = SIZES,
    n: int = 400,
    p: int = 1000,
    coefficient: float = 0.6,
) -> Draw:
    """Every column is an AR(1) series. A coefficient of 1 gives random walks."""
    X, supports = factors(n, p, sizes, seed=seed)
    return lfilter([1], [1, -coefficient], X, axis=0), supports


def make_mixed_autoregressive_rows(
    seed: int = 0, sizes: tuple[int, ...] = SIZES, n: int = 400, p: int = 1000
) -> Draw:
    """Each column has its own AR(1) coefficient, from 0 to 0.95."""
    X, supports = factors(n, p, sizes, seed=seed)
    coefficients = np.random.default_rng(seed + 1).uniform(0, 0.95, p)
    columns = [lfilter([1], [1, -c], x) for c, x in zip(coefficients, X.T, strict=True)]
    return np.column_stack(columns), supports


def make_differenced_rows(
    seed: int = 0, sizes: tuple[int, ...] = SIZES, n: int = 400, p: int = 1000
) -> Draw:
    """Differences of independent rows, which have a lag-1 autocorrelation of -0.5."""
    X, supports = factors(n + 1, p, sizes, seed=seed)
    return np.diff(X, axis=0), supports


def make_replicate_rows(
    seed: int = 0,
    sizes: tuple[int, ...] = SIZES,
    n_units: int = 80,
    n_replicates: int = 6,
    p: int = 1000,
    correlation: float = 0.7,
    shuffle: bool = True,
) -> Draw:
    """Noisy replicates of each sampling unit.

    Without ``shuffle``, row i belongs to unit ``i // n_replicates``.
    """
    units, supports = factors(n_units, p, sizes, load=1.5, seed=seed)
    rng = np.random.default_rng(seed + 1)
    X = np.repeat(units, n_replicates, axis=0)
    X += np.sqrt(1 / correlation - 1) * rng.standard_normal(X.shape)
    return (rng.permutation(X) if shuffle else X), supports


def make_resampled_rows(
    seed: int = 0, sizes: tuple[int, ...] = SIZES, n: int = 400, p: int = 1000
) -> Draw:
    """A bootstrap resample, in which rows occur several times."""
    X, supports = factors(n, p, sizes, seed=seed)
    return X[np.random.default_rng(seed + 1).integers(n, size=n)], supports


def make_unequal_row_scales(
    seed: int = 0, sizes: tuple[int, ...] = SIZES, n: int = 300, p: int = 1000, log_sd: float = 0.5
) -> Draw:
    """Each row is multiplied by its own log-normal scale."""
    X, supports = factors(n, p, sizes, seed=seed)
    return X * np.random.default_rng(seed + 1).lognormal(0, log_sd, (n, 1)), supports


def make_lognormal_values(
    seed: int = 0, sizes: tuple[int, ...] = SIZES, n: int = 300, p: int = 1000
) -> Draw:
    """Concentrations whose logarithms follow the factor model."""
    X, supports = factors(n, p, sizes, seed=seed)
    return np.exp(X), supports


def make_block_missing(
    seed: int = 0, sizes: tuple[int, ...] = SIZES, n: int = 400, p: int = 1000
) -> Draw:
    """Two batches that have a third of the columns in common."""
    X, supports = factors(n, p, sizes, seed=seed)
    X[: n // 2, 1::3] = X[n // 2 :, 0::3] = np.nan
    return X, supports


def make_counts_with_depth(
    seed: int = 0, sizes: tuple[int, ...] = SIZES, n: int = 1500, p: int = 3000, log_sd: float = 0.6
) -> Draw:
    """Poisson counts of cells that differ in depth. Fit with ``row_total=1e4, log="log1p"``."""
    rng = np.random.default_rng(seed)
    rates, order = np.tile(rng.lognormal(-1.5, 1.3, p), (n, 1)), rng.permutation(p)
    supports = np.split(order[: sum(sizes)], np.cumsum(sizes)[:-1]) if sizes else []
    for support in supports:
        rates[:, support] = np.where(rng.random((n, 1)) < 0.25, 4.0, 0.5)
    return rng.poisson(rates * rng.lognormal(0, log_sd, (n, 1))).astype(float), supports


def add_decoy_columns(X: np.ndarray, count: int = 1000, seed: int = 0) -> np.ndarray:
    """Append columns of X that are each permuted by themselves, and so belong to no factor."""
    rng = np.random.default_rng(seed)
    return np.hstack([X, rng.permuted(X[:, rng.integers(X.shape[1], size=count)], axis=0)])


def make_block_difference(
    seed: int = 0, base: str = "blocks", theta: float = 0.2, n: int = 100, p: int = 100
) -> TwoSampleDraw:
    """Return ``(X, y, support)``: the block difference of Zhu, Lei, Devlin and Roeder (2017).

    ``base`` is "random", "blocks" or "decay". The rows with ``y`` true have the larger covariance.
    """
    rng, i, size = np.random.default_rng(seed), np.arange(p), p // 10
    upper = np.triu(rng.random((p, p)) < 0.05, 1)
    correlation = {
        "random": 1.0 * (upper | upper.T),
        "blocks": 0.55 * (i[:, None] // size == i // size),
        "decay": 0.5 ** np.abs(i[:, None] - i),
    }[base]
    np.fill_diagonal(correlation, 1)
    sd = np.sqrt(rng.uniform(0.5, 2.5, p))
    background = correlation * sd * sd[:, None]
    level = theta * sd.max() * np.sqrt(np.log(p))
    block, target = np.triu(rng.uniform(level / 2, 2 * level, (size, size))), background.copy()
    target[:size, :size] += block + np.triu(block, 1).T
    shift = (abs(min(np.linalg.eigvalsh([background, target])[:, 0])) + 0.05) * np.eye(p)
    X = np.vstack(
        [
            rng.standard_normal((n, p)) @ np.linalg.cholesky(S + shift).T
            for S in (background, target)
        ]
    )
    return X, np.arange(2 * n) >= n, np.arange(size)


def make_module_difference(
    seed: int = 0,
    size: int = 10,
    loading: float = 0.8,
    log_sd: float = 0.0,
    shared_loading: float = 0.0,
    n: int = 100,
    p: int = 200,
) -> TwoSampleDraw:
    """Return ``(X, y, support)``: a factor in the rows with ``y`` true only, at equal variances.

    ``log_sd`` varies the columns' scales. ``shared_loading`` adds a broad factor to both groups.
    """
    rng, y = np.random.default_rng(seed), np.arange(2 * n) >= n
    X = rng.standard_normal((2 * n, p))
    X[y, :size] += loading * rng.standard_normal((n, 1))
    X[~y, :size] *= np.sqrt(1 + loading**2)
    X[:, p // 2 : 4 * p // 5] += shared_loading * rng.standard_normal((2 * n, 1))
    return X * rng.lognormal(0, log_sd, p), y, np.arange(size)
