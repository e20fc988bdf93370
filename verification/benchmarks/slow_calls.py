"""The slowest ordinary calls: many components, correlated variables, and searches over rho."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.linalg import toeplitz

from fps_admm import FantopePCA, FantopePCACV, solve

from ..models import ordinary
from .cases import load_dataset
from .features import TimeRatio
from .single_cells import load_cells, select_variable_genes
from .timing import time_call, time_eigh


def measure_ratios(data_dir: Path | None) -> Iterator[TimeRatio]:
    """Time each call. Those on public data are skipped without ``data_dir``."""
    eigh_seconds = time_eigh()
    for task, call in _iter_calls(data_dir):
        seconds, result = time_call(call)
        converged = getattr(result, "solution_", result).converged  # type: ignore[attr-defined]
        yield TimeRatio(
            task + ("" if converged else " (NOT converged)"), seconds, "eigh", eigh_seconds
        )


def _iter_calls(data_dir: Path | None) -> Iterator[tuple[str, Callable[[], object]]]:
    def make_search_call(
        name: str, X: np.ndarray, k: int, max_features: int
    ) -> tuple[str, Callable[[], object]]:
        return f"{name}, k = {k}, {max_features} variables", partial(
            FantopePCA(k, max_features=max_features).fit, X
        )

    if data_dir is not None:
        if find_spec("anndata"):
            cells = select_variable_genes(load_cells(data_dir)[0])
            yield make_search_call("pbmc-2000", cells, 10, 300)
            yield make_search_call("pbmc-2000", cells, 30, 500)
        yield make_search_call("lymphoma", load_dataset("lymphoma", data_dir), 20, 400)
        counts = np.load(data_dir / "hapmap3_genotypes.npz")["counts"]
        yield make_search_call("hapmap3", np.where(counts < 0, np.nan, counts), 3, 500)
    yield make_search_call("genotypes", ordinary.genotypes()[0], 3, 500)
    yield "autoregression, p = 300", partial(solve, toeplitz(0.9 ** np.arange(300)), 3, 0.3)
    yield "200 x 1,000, CV, k = 5", partial(FantopePCACV(5).fit, ordinary.factors(200, 1000)[0])
    yield "200 x 50,000, defaults", partial(FantopePCA().fit, ordinary.factors(200, 50_000)[0])
