"""The solvers as the checks call them: through the packages' public functions, to a tight gap."""

import warnings
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

import fps_admm
import fps_cvx
from fps_cvx import ConvergenceWarning, Solution, TieWarning

MAX_CACHED_SIZE = 30  # The largest p whose solutions are cached.


@dataclass
class Backend:
    """One package's solvers, with a cache, since many claims concern the same instance."""

    package: ModuleType
    tol: float
    fallback_options: dict[str, Any] = field(default_factory=dict)  # For a retry.
    cache: dict[tuple[bytes, str], Solution] = field(default_factory=dict)

    def run_solver(self, function: str, S: np.ndarray, *args: float, **options: Any) -> Solution:
        """Return ``package.function(S, *args, **options)``. Not converging is an error."""
        options = {"tol": self.tol} | options
        if len(S) > MAX_CACHED_SIZE or "warm_start" in options:
            return self._solve_to_convergence(function, S, *args, **options)
        key = S.tobytes(), repr((function, args, options))
        if key not in self.cache:
            self.cache[key] = self._solve_to_convergence(function, S, *args, **options)
        return self.cache[key]

    def _solve_to_convergence(self, function: str, *args: Any, **options: Any) -> Solution:
        solve = getattr(self.package, function)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TieWarning)  # Several claims are about ties.
            warnings.simplefilter("error", ConvergenceWarning)
            try:
                return solve(*args, **options)
            except ConvergenceWarning:
                if not self.fallback_options:
                    raise
                return solve(*args, **options | self.fallback_options)


def create_backends() -> list[Backend]:
    """Return the ADMM and conic backends, at tolerances that resolve a leverage of 1e-9."""
    # SCS can stall where eigenvalues of the dual tie. An interior point method does not.
    return [Backend(fps_admm, 1e-12), Backend(fps_cvx, 1e-10, {"solver": "clarabel"})]
