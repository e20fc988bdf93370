from dataclasses import replace
from functools import partial

import pytest

import fps_admm
from fps_admm.solver import Solver, search_max_features
from fps_admm.solver.search.radius import search_radius
from fps_admm.solver.settings import DEFAULTS, Settings

# With these, a problem that CVXPY can check goes through the sparse scan, the working set, the
# Krylov projection, float32 and the randomised bound.
LARGE_SCALE_SETTINGS = Settings(
    max_densify_size=3,
    tile_size=8,
    dense_graph_size=3,
    max_sparse_density=0.5,
    full_set_size=4,
    min_initial_size=4,
    max_float64_size=5,
    small_block_size=5,
    full_eigh_size=3,
    dense_bound_size=3,
    dense_bound_ratio=0,
    guard_vectors=2,
)


class SolverFunctions:
    """The functions of fps_admm, without warnings and with other settings."""

    def __init__(self, settings):
        self.solver = partial(Solver, settings=settings)

    def solve(self, S, k, rho, warm_start=None, **options):
        return self.solver(S, k, **options).solve(rho, warm_start)

    def solve_constrained(self, S, k, radius, warm_start=None, **options):
        return search_radius(self.solver(S, k, **options), radius, warm_start)

    def solve_max_features(self, S, k, max_features, min_rho=0.0, **options):
        return search_max_features(self.solver(S, k, **options), max_features, min_rho)


@pytest.fixture(params=["default", "large-scale"], scope="session")
def admm(request):
    return fps_admm if request.param == "default" else SolverFunctions(LARGE_SCALE_SETTINGS)


@pytest.fixture(scope="session")
def make_admm():
    return lambda **changes: SolverFunctions(replace(DEFAULTS, **changes))
