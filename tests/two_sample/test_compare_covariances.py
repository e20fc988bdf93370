import tracemalloc

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fps_cvx
from fps_admm import Preprocessing, compare_covariances
from fps_admm.data.dataset import Dataset
from fps_admm.inference.two_sample.contrast_search import build_searches
from fps_admm.inference.two_sample.design import TwoSampleDesign, compute_contrast_weights
from fps_admm.inference.two_sample.residuals import compute_exchangeable_residuals
from verification.models.generators import make_autoregressive_rows, make_module_difference
from verification.models.two_sample_nulls import NULL_MODELS


@pytest.fixture
def module():
    return make_module_difference(3, size=6, loading=1.5, p=40)


def compute_residuals(X, y, units=None, covariates=None):
    design = TwoSampleDesign.from_labels(y, np.arange(len(y)) if units is None else units)
    return compute_exchangeable_residuals(Dataset(X, covariates), design, np.random.default_rng(0))


@pytest.mark.parametrize("direction", [1, -1])
def test_result_names_variables_and_direction(module, direction):
    X, y, _ = module
    labels = np.where(y == (direction > 0), "treated", "control")
    result = compare_covariances(pd.DataFrame(X).add_prefix("g"), labels, n_permutations=99)
    assert sorted(result.loadings.index) == [f"g{j}" for j in range(6)]
    assert (result.target, result.background, result.direction) == ("treated", "control", direction)
    assert result.variance_ratio**direction > 2
    assert result.statistic > result.null_distribution.max()
    assert (result.p_value, len(result.null_distribution)) == (0.01, 99)


def test_single_variance_difference_is_named():
    X, y = np.random.default_rng(0).standard_normal((200, 100)), np.arange(200) < 100
    X[y, 7] *= 2.5
    result = compare_covariances(X, y, n_permutations=99)
    assert (result.p_value, result.loadings.index[0]) == (0.01, "x7")


def test_difference_that_cancels_in_pooled_rows_is_detected():
    rng, y = np.random.default_rng(0), np.arange(200) < 100
    X, signs = rng.standard_normal((200, 60)), np.where(y[:, None], 1, [1] * 4 + [-1] * 4)
    X[:, :8] += rng.standard_normal((200, 1)) * signs
    assert compare_covariances(X, y, n_permutations=99).p_value == 0.01


@pytest.mark.parametrize("name", NULL_MODELS)
def test_null_p_values_are_not_small(name):
    # `verification two-sample` measures the size. The mean of 12 uniform draws has an sd of 0.08.
    draws = [NULL_MODELS[name](np.random.default_rng(seed)) for seed in range(12)]
    results = [compare_covariances(**draw, n_permutations=19) for draw in draws]
    assert np.mean([result.p_value for result in results]) > 0.3


@pytest.mark.parametrize(("name", "design"), [("replicates", "grouped"), ("paired", "paired")])
def test_design_follows_groups_and_keeps_power(name, design):
    arguments = NULL_MODELS[name](np.random.default_rng(0))
    scores = np.random.default_rng(1).standard_normal((len(arguments["y"]), 1))
    arguments["X"][:, :10] += 5 * scores * arguments["y"][:, None]
    result = compare_covariances(**arguments, n_permutations=99)
    assert result.design == design
    assert result.p_value <= 0.02


def test_relabelling_moves_whole_units_and_reverses_pairs():
    y = np.array([1, 1, 0, 0, 0, 1, 0, 0], bool)
    design = TwoSampleDesign(y, np.array([0, 0, 1, 1, 2, 2, 2, 3]))
    labels = design.draw_labels(200, np.random.default_rng(0))
    assert_array_equal(labels[:, [0, 2]], labels[:, [1, 3]])
    assert (labels[:, [0, 2, 7]].sum(axis=1) == 1).all()
    assert (labels[:, 4:7].sum(axis=1) == 1).all()
    assert len(np.unique(labels, axis=0)) == round(np.exp(design.log_relabelling_count)) == 6


def test_residual_rows_are_uncorrelated_despite_means_and_batches():
    rng, y = np.random.default_rng(0), np.arange(30) < 12
    batches = np.eye(5)[np.where(y, np.arange(30) % 4, 4)]
    X = rng.uniform(-1, 1, (30, 20_000)) + batches @ rng.normal(0, 10, (5, 20_000))
    Z = compute_residuals(X, y, covariates=batches).matrix.values
    # Ordinary residuals within a batch of three correlate at -0.5.
    assert_allclose(np.corrcoef(Z), np.eye(25), atol=0.1)


@pytest.mark.parametrize(("seed", "p"), [(0, 20), (1, 30), (2, 80)])
def test_search_statistic_is_near_optimum_of_constrained_program(seed, p):
    residuals = compute_residuals(*make_module_difference(seed, size=5, loading=1.5, p=p)[:2])
    Z, w = residuals.matrix.values, compute_contrast_weights(residuals.design.is_target)
    D = Z.T.astype(float) @ (w[:, None] * Z.astype(float))
    search = build_searches(residuals.matrix, np.random.default_rng(0))[0]
    index = search.sizes.index(10)
    v, statistic = search.find_vector(w, index), search.compute_statistics(w[None])[index, 0]
    optimum = fps_cvx.solve_constrained((D + D.T) / 2, 1, float(np.abs(v).sum() ** 2), tol=1e-3)
    assert statistic == pytest.approx(v @ D @ v, rel=1e-4)  # float32
    assert 0.98 * optimum.objective <= statistic <= (1 + 1e-4) * (optimum.objective + optimum.gap)


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_matrix,
        lambda X: dask.array.from_array(X, chunks=(70, -1)),
        lambda X: X * np.geomspace(1e-30, 1e30, X.shape[1]),
        lambda X: X + 1e6,
    ],
)
def test_result_is_invariant_to_container_units_and_offset(module, convert):
    X, y, _ = module
    expected = compare_covariances(X, y, n_permutations=19)
    actual = compare_covariances(convert(X), y, n_permutations=19)
    assert_allclose(actual.null_distribution, expected.null_distribution, atol=0.01)
    assert_allclose(actual.loadings, expected.loadings, atol=1e-3)


def test_result_is_independent_of_n_jobs():
    X, y, _ = make_module_difference(p=20, n=1100)
    serial, parallel = (compare_covariances(X, y, n_permutations=130, n_jobs=n) for n in (1, 2))
    assert_array_equal(serial.null_distribution, parallel.null_distribution)


def test_covariate_removes_difference_that_it_causes():
    rng, y = np.random.default_rng(0), np.arange(200) < 100
    age = rng.standard_normal(200) * np.where(y, 3, 1)
    X = np.exp(rng.standard_normal((200, 30)) + np.outer(age, np.arange(30) < 8))
    adata = anndata.AnnData(X, {"age": age, "case": y})
    options = {"n_permutations": 99, "preprocessing": Preprocessing(log="log")}
    assert compare_covariances(adata, "case", **options).p_value == 0.01
    assert compare_covariances(adata, "case", covariates="age", **options).p_value > 0.05


def test_sparse_input_is_never_densified():
    X = sparse.random_array((2000, 3000), density=0.002, rng=0, format="csr")
    tracemalloc.start()
    compare_covariances(X, np.arange(2000) < 900, groups=np.arange(2000), n_permutations=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 3000


def test_weak_dependence_gives_blocks_in_order_and_error_when_shuffled():
    X, y = (
        make_autoregressive_rows(sizes=(), n=200, p=300, coefficient=0.18)[0],
        np.arange(200) < 100,
    )
    result = compare_covariances(X, y, n_permutations=1)
    assert result.design == "grouped"
    assert 16 <= sum(result.n_units) <= 24
    X = make_autoregressive_rows(sizes=(), n=200, p=300, coefficient=0.3)[0]
    order = np.random.default_rng(0).permutation(200)
    with pytest.raises(ValueError, match=r"not independent.*groups"):
        compare_covariances(X[order], y[order])


def test_rows_sorted_by_class_stay_independent():
    X = np.random.default_rng(0).standard_normal((200, 100))
    X[:, :30] += 2 * (np.arange(200) // 50 % 2)[:, None]
    assert compare_covariances(X, np.arange(200) < 100, n_permutations=1).design == "independent"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.arange(200) % 3}, "y must have exactly two values, got 3"),
        ({"y": np.ones(200)}, "y must have exactly two values, got 1"),
        ({"y": [None, *[0, 1] * 99, 0]}, "y is missing for 1 row"),
        ({"y": [0, 1] * 50}, "y has 100 rows"),
        ({"y": np.arange(200) < 2}, r"target group has 2 row\(s\)"),
        ({"groups": np.arange(200) // 50}, r"2 sampling unit\(s\) in groups"),
        ({"groups": np.arange(200) // 25}, "too few for a p-value"),
        ({"n_permutations": 0}, "n_permutations"),
        ({"X": np.full((200, 3), 0.1)}, "constant"),
    ],
)
def test_invalid_input_names_cause(module, arguments, message):
    with pytest.raises(ValueError, match=message):
        compare_covariances(**{"X": module[0], "y": module[1]} | arguments)
