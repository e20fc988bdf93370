"""The scan in float32, against the whole of S in float64."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from fps_admm.covariance.implicit import ImplicitCovariance
from fps_admm.data.dataset import Dataset
from fps_admm.solver import Solver
from fps_admm.solver.edges import EdgeFinder, Edges
from fps_admm.solver.settings import DEFAULTS

N, P = 40, 90
SMALL = replace(DEFAULTS, max_densify_size=3, tile_size=16, lookahead_per_variable=2)


def make_covariance(kind, order=slice(None)):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.6, (N, P)) * rng.lognormal(0, 1, (N, P))
    covariates = rng.standard_normal((N, 2))[order] if "covariates" in kind else None
    if "units" in kind:  # Their ratios are beyond the range of float32.
        X *= np.logspace(-40, 40, P)
    if "missing" in kind:
        X[:25, :10] = np.nan
    table = sparse.csr_array(X[order]) if "sparse" in kind else X[order]
    return ImplicitCovariance.from_dataset(
        Dataset(table, covariates), standardize="correlation" in kind
    )


@pytest.mark.parametrize(
    "kind", ["plain", "correlation", "units", "missing", "sparse", "sparse, missing, covariates"]
)
@pytest.mark.parametrize(
    "options",
    [{}, {"weights": np.linspace(0, 2, P)}, {"support": np.arange(7, P)}],
    ids=list,
)
def test_edge_barely_above_cutoff_is_found(kind, options):
    S = Solver(make_covariance(kind), 2, settings=SMALL, **options).S
    dense = S.to_dense()
    strengths = np.triu(S.penalty.compute_critical_rho(dense))
    finder = EdgeFinder(S, np.array_split(np.arange(len(S)), 3), SMALL.max_scan_error)
    assert finder.is_approximate
    for cutoff in np.sort(strengths[strengths < np.inf])[-3000::500] * (1 - 1e-11):
        found = [finder.find_edges(cutoff, a, b) for a, b in zip(*np.triu_indices(3), strict=True)]
        i, j, values, _ = finder.refine_edges(Edges.from_parts(found)).select_above(cutoff)
        assert sorted(zip(i, j, strict=True)) == list(map(tuple, np.argwhere(strengths > cutoff)))
        np.testing.assert_allclose(values, dense[i, j], rtol=1e-11)


def test_edge_strengths_are_exact_in_any_row_order():
    dense = np.sort(np.abs(np.triu(make_covariance("correlation").to_dense(), 1)), axis=None)[::-1]
    found = [
        Solver(make_covariance("correlation", order), 2, settings=SMALL).list_edge_strengths()
        for order in (slice(None), slice(None, None, -1))
    ]
    assert P < len(found[0]) == len(found[1]) < 4 * P
    for strengths in found:
        np.testing.assert_allclose(strengths, dense[: len(strengths)], rtol=1e-12)
