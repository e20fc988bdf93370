"""Solutions along a sequence of penalties, each started from the previous one."""

from collections.abc import Iterable, Iterator

import numpy as np

from fps_cvx import Solution
from fps_cvx.checks import check_count, check_number

from ..solver import Solver
from .support_size import search_support_size


def iter_path(
    solver: Solver, rhos: Iterable[float], *, tol: float | None = None, max_iter: int | None = None
) -> Iterator[Solution]:
    """Yield the solution at each of ``rhos``, which should descend."""
    solution = None
    for rho in rhos:
        solution = solver.solve(rho, solution, tol=tol, max_iter=max_iter)
        yield solution


def iter_default_path(
    solver: Solver,
    n_rhos: int,
    min_ratio: float,
    max_features: int,
    *,
    max_iter: int | None = None,
) -> Iterator[Solution]:
    """Yield solutions in geometric steps, from the sparsest to ``min_ratio`` times its rho.

    The path ends earlier, at about ``max_features`` variables.
    """
    n_rhos, max_features = check_count("n_rhos", n_rhos), check_count("max_features", max_features)
    if check_number("min_ratio", min_ratio, strict=True) >= 1:
        raise ValueError(f"min_ratio must be below 1, got min_ratio={min_ratio}.")
    max_rho = solver.find_max_rho()
    if max_rho == 0 or n_rhos == 1:
        yield solver.solve(max_rho)
        return
    min_rho, last = min_ratio * max_rho, None
    if max_features < len(solver.S):
        last = search_support_size(solver, max_features, min_rho)
        min_rho = min(last.rho, 0.99 * max_rho)
    rhos = np.geomspace(max_rho, min_rho, n_rhos).tolist()
    if last is None or last.rho != rhos[-1]:
        yield from iter_path(solver, rhos, max_iter=max_iter)
    else:  # Solving the last one again could select one more variable.
        yield from iter_path(solver, rhos[:-1], max_iter=max_iter)
        yield last
