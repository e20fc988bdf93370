"""Seeded problems that are ill-conditioned or degenerate, to stress the solver."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag


def _draw_rows(rng: Generator, p: int, n: int | None = None) -> np.ndarray:
    """Return rows with a few sparse factors, of random strengths, in unit noise."""
    n = n or max(3, round(p * 10 ** rng.uniform(-1, 0.7)))
    factor_count = rng.integers(1, 6)
    loadings = rng.standard_normal((factor_count, p)) * (
        rng.random((factor_count, p)) < rng.uniform(0.05, 0.6)
    )
    scores = rng.standard_normal((n, factor_count)) * rng.uniform(0.3, 3, factor_count)
    return scores @ loadings + rng.standard_normal((n, p))


def _compute_covariance(rng: Generator, X: np.ndarray) -> np.ndarray:
    """Return the covariance or, half the time, the correlation matrix."""
    X = X - X.mean(axis=0)
    if rng.random() < 0.5:
        X /= X.std(axis=0)
    return X.T @ X / len(X)


def make_factors(rng: Generator, p: int) -> np.ndarray:
    """A sparse factor model."""
    return _compute_covariance(rng, _draw_rows(rng, p))


def make_duplicated(rng: Generator, p: int) -> np.ndarray:
    """Duplicate columns, some negated."""
    X = _draw_rows(rng, p)[:, rng.integers(max(2 * p // 3, 1), size=p)]
    return _compute_covariance(rng, X * rng.choice([1, 1, -1], p))


def make_collinear(rng: Generator, p: int) -> np.ndarray:
    """Nearly duplicate columns."""
    X = _draw_rows(rng, p)[:, rng.integers(max(p // 3, 1), size=p)]
    return _compute_covariance(rng, X + 10 ** rng.uniform(-8, -1) * rng.standard_normal(X.shape))


def make_two_rows(rng: Generator, p: int) -> np.ndarray:
    """n = 2, so S has rank one."""
    return _compute_covariance(rng, _draw_rows(rng, p, n=2))


def make_unequal_variances(rng: Generator, p: int) -> np.ndarray:
    """Variances over twelve orders of magnitude."""
    units = 10 ** rng.uniform(-3, 3, p)
    return np.corrcoef(_draw_rows(rng, p).T) * np.outer(units, units)


def make_equicorrelated(rng: Generator, p: int) -> np.ndarray:
    """One correlation throughout, which may be negative."""
    r = rng.uniform(0, 1) if rng.random() < 0.7 else -rng.uniform(0, 1 / (p - 1))
    return (1 - r) * np.eye(p) + r


def make_equal_blocks(rng: Generator, p: int) -> np.ndarray:
    """Many copies of one block, shuffled."""
    size = int(rng.integers(2, max(min(p // 2, 12), 2) + 1))
    block = make_factors(rng, size) if rng.random() < 0.5 else make_equicorrelated(rng, size)
    order = rng.permutation(p)
    return block_diag(*[block] * math.ceil(p / size))[np.ix_(order, order)]


def make_ties(rng: Generator, p: int) -> np.ndarray:
    """Small integers, so that entries and variances tie."""
    upper = np.triu(rng.integers(-2, 3, (p, p)) * (rng.random((p, p)) < min(1, 6 / p)), 1)
    return (upper + upper.T + np.diag(rng.integers(0, 3, p))).astype(float)


def make_indefinite(rng: Generator, p: int) -> np.ndarray:
    """Gaussian entries."""
    A = rng.standard_normal((p, p))
    return A + A.T


def make_autoregression(rng: Generator, p: int) -> np.ndarray:
    """An autoregression, whose leading eigenvalues are clustered."""
    return rng.uniform(0.3, 0.99) ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))


MATRIX_GENERATORS: list[Callable[[Generator, int], np.ndarray]] = [
    make_factors,
    make_duplicated,
    make_collinear,
    make_two_rows,
    make_unequal_variances,
    make_equicorrelated,
    make_equal_blocks,
    make_ties,
    make_indefinite,
    make_autoregression,
]


def draw_weights(rng: Generator, p: int) -> dict[str, Any]:
    """Draw weights of random dispersion. In a third of the draws, a few are zero."""
    weights = rng.lognormal(0, rng.choice([0.1, 0.3, 1.0]), p)
    if rng.random() < 1 / 3:
        weights[rng.integers(p, size=rng.integers(1, 4))] = 0.0
    return {"weights": weights}


def draw_groups(rng: Generator, p: int) -> dict[str, Any]:
    """Draw groups of unequal sizes, contiguous or not. Half of the draws have weights."""
    groups = rng.integers(max(round(p / rng.choice([1, 3, 10])), 1), size=p)
    if rng.random() < 0.5:
        groups.sort()
    sizes = np.unique(groups, return_counts=True)[1]
    if rng.random() < 0.5:
        return {"groups": groups}
    return {"groups": groups, "weights": np.sqrt(sizes) * draw_weights(rng, len(sizes))["weights"]}


@dataclass(frozen=True, eq=False)
class StressProblem:
    """One problem. ``options`` holds `certify`'s further arguments."""

    kind: str
    S: np.ndarray
    k: float
    rho: float
    options: dict[str, Any] = field(default_factory=dict)

    def solve(self, package: Any, **settings: Any) -> Any:
        """Return the solution by ``fps_admm`` or ``fps_cvx``."""
        if "radius" in self.options:
            return package.solve_constrained(self.S, self.k, **self.options, **settings)
        return package.solve(self.S, self.k, self.rho, **self.options, **settings)


def generate_problem(seed: int, max_size: int = 600) -> StressProblem:
    """Return the problem with this seed, on 2 to ``max_size`` variables."""
    rng = np.random.default_rng(seed)
    kind = MATRIX_GENERATORS[seed % len(MATRIX_GENERATORS)]
    p = round(2 * (max_size / 2) ** rng.random())
    S = kind(rng, p) * rng.choice([1.0, 1.0, 1e-9, 1e9])

    small_k = int(rng.integers(1, min(p, 6) + 1))
    k = float(
        rng.choice(
            [small_k, rng.uniform(0.1, small_k), rng.integers(1, p + 1)], p=[0.65, 0.2, 0.15]
        )
    )

    # The path has a breakpoint wherever rho equals an entry: an edge appears there.
    entries = np.sort(np.abs(S[np.triu_indices(p, 1)]))[::-1]
    breakpoint_rho = entries[int(len(entries) ** rng.random()) - 1]
    uniform_rho = entries[0] * rng.uniform(0, 1.05)
    rho = float(
        rng.choice(
            [breakpoint_rho, uniform_rho, uniform_rho * 10 ** rng.uniform(-4, 0)], p=[0.4, 0.4, 0.2]
        )
    )

    form = rng.choice(["plain", "tau", "radius", "support"], p=[0.55, 0.17, 0.17, 0.11])
    options: dict[str, Any] = {}
    if form == "tau":
        options["tau"] = float(np.abs(S).max() * 10 ** rng.uniform(-4, 1))
    elif form == "radius":
        options["radius"] = k * p ** rng.random()
    elif form == "support":
        options["support"] = rng.permutation(p)[: rng.integers(math.ceil(k), p + 1)]
    if form != "radius" and rng.random() < 0.4:
        options |= (draw_weights, draw_groups)[rng.integers(2)](rng, p)
    return StressProblem(kind.__name__.removeprefix("make_"), S, k, rho, options)
