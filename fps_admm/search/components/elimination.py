"""Sparse components of an indefinite matrix, by backward elimination.

Power steps stall where the negative eigenvalues are much larger than the positive ones, as in
``S_target - alpha * S_background`` at a large alpha. Here each step is an exact eigendecomposition
of a small block, so the negative eigenvalues do not matter.
"""

import math
from itertools import islice

import numpy as np

from ...linalg.eigen import iterate_lobpcg
from ...linalg.matrix import DenseMatrix, SymmetricMatrix
from ..truncated_power import DeflatedMatrix, find_largest_indices
from .local_search import MIN_RESIDUAL_VARIANCE_RATIO

POOL_SIZE = 128  # Variables beyond the requested size, from which elimination starts.
POOL_RATIO = 4
LOBPCG_STEPS = 25
ELIMINATED_FRACTION = 0.25  # Of the excess variables, in each step.
MAX_EXCHANGE_ROUNDS = 12
MIN_RELATIVE_GAIN = 1e-4


def find_indefinite_components(
    S: SymmetricMatrix, sizes: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Return unit rows with these numbers of non-zeros, each the best after Schur deflation.

    Every row of ``starts`` is tried for every component, beside the leading eigenvector. The result
    ends before the first component for which no positive ``v' S v`` is found.
    """
    residual, components = DeflatedMatrix(S), []
    for size in sizes.tolist():
        pool_size = min(size + POOL_SIZE, len(S))
        pools = [find_largest_indices(_estimate_leading_vector(residual, pool_size), pool_size)]
        pools += [*find_largest_indices(starts, size)] if len(starts) else []
        candidates = (_exchange_variables(residual, pool, size) for pool in pools)
        value, v = max(candidates, key=lambda candidate: candidate[0])
        if value <= MIN_RESIDUAL_VARIANCE_RATIO * (v * v) @ np.abs(S.diagonal):
            break
        components.append(v)
        residual = residual.deflate(v)
    return np.reshape(components, (-1, len(S)))


def approximate_leading_components(
    S: SymmetricMatrix, sizes: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Return sparse unit rows that best explain the leading positive eigenpairs of S.

    The eigenpairs are those of a pool of variables, from a search at several times ``sizes``, since
    the dense eigenvectors of a wide matrix are mostly noise. There may be fewer rows than sizes.
    """
    pool = np.arange(len(S))
    if len(S) > POOL_RATIO * sizes.sum():
        pool = np.flatnonzero(find_indefinite_components(S, POOL_RATIO * sizes, starts).any(axis=0))
    values, vectors = np.linalg.eigh(S.get_block(pool, pool))
    count = min(int(np.count_nonzero(values > 1e-9 * np.abs(values).max(initial=0))), len(sizes))
    V = np.zeros((count, len(S)))
    if count:
        factor = vectors[:, -count:] * np.sqrt(values[-count:] / values[-1])
        part = DenseMatrix(factor @ factor.T)
        found = find_indefinite_components(part, np.minimum(sizes[:count], len(pool)), starts[:0])
        V = V[: len(found)]
        V[:, pool] = found
    return V


def fit_on_supports(S: SymmetricMatrix, supports: list[np.ndarray]) -> np.ndarray:
    """Return the leading eigenvector of S on each set of variables, as a row."""
    V = np.zeros((len(supports), len(S)))
    for v, support in zip(V, supports, strict=True):
        v[support] = _estimate_leading_vector(DeflatedMatrix(S.take(support)), 4 * POOL_SIZE)
    return V


def _estimate_leading_vector(S: DeflatedMatrix, max_exact_size: int) -> np.ndarray:
    p = len(S.diagonal)
    if p <= max_exact_size:
        return np.linalg.eigh(S.get_block(np.arange(p), np.arange(p)))[1][:, -1]
    start = S.get_block(np.sort(np.argsort(S.diagonal)[-4:]), np.arange(p)).T
    steps = iterate_lobpcg(lambda V: S.multiply_rows(V.T).T, start, 2)
    return next(islice(steps, LOBPCG_STEPS, None)).vectors[:, 0]


def _exchange_variables(S: DeflatedMatrix, pool: np.ndarray, size: int) -> tuple[float, np.ndarray]:
    """Eliminate from ``pool``, then add the best other variables and eliminate again."""
    value, v = _eliminate_variables(S, pool, size)
    for _ in range(MAX_EXCHANGE_ROUNDS):
        gaps = np.maximum(value - S.diagonal, MIN_RELATIVE_GAIN * abs(value) + 1e-300)
        gains = np.where(v == 0, S.multiply_rows(v[None])[0] ** 2 / gaps, 0)
        entering = find_largest_indices(gains, min(size, len(v)))
        pools = (
            np.union1d(np.flatnonzero(v), entering[:count]) for count in {2, size // 2 + 1, size}
        )
        trials = (_eliminate_variables(S, pool, size) for pool in pools)
        trial_value, trial = max(trials, key=lambda candidate: candidate[0])
        if trial_value <= value + MIN_RELATIVE_GAIN * abs(value):
            break
        value, v = trial_value, trial
    return value, v


def _eliminate_variables(
    S: DeflatedMatrix, pool: np.ndarray, size: int
) -> tuple[float, np.ndarray]:
    """Return the leading eigenpair on the ``size`` variables of ``pool`` that remain."""
    pool = np.sort(pool)
    block, kept = S.get_block(pool, pool), np.arange(len(pool))
    while True:
        values, vectors = np.linalg.eigh(block[np.ix_(kept, kept)])
        if len(kept) <= size:
            break
        # By the secular equation, about how far the eigenvalue falls without each variable.
        gaps = np.maximum(values[-1] - values[:-1], 1e-12 * np.abs(values).max() + 1e-300)
        losses = vectors[:, -1] ** 2 / (vectors[:, :-1] ** 2 @ (gaps.min() / gaps) + 1e-300)
        kept = kept[np.argsort(losses)[math.ceil(ELIMINATED_FRACTION * (len(kept) - size)) :]]
    v = np.zeros(len(S.diagonal))
    v[pool[kept]] = vectors[:, -1]
    return float(values[-1]), v
