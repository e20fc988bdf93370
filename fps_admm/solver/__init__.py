"""The ADMM solver. It needs only NumPy and SciPy. Read `reference` first."""

from .functions import solve, solve_constrained, solve_max_features, solve_path
from .search.path import iter_default_path, iter_path
from .search.support_size import search_max_features
from .solver import Solver

__all__ = [
    "Solver",
    "iter_default_path",
    "iter_path",
    "search_max_features",
    "solve",
    "solve_constrained",
    "solve_max_features",
    "solve_path",
]
