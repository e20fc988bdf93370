"""The default fits recover the factors of dependent rows, and find nothing in dependent noise."""

import warnings
from functools import partial

import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fps_admm import FantopePCA, NoiseWarning, Preprocessing, SparseComponents
from fps_admm.data.dataset import Dataset
from fps_admm.inference.row_model import RowModel
from fps_admm.inference.shuffling import compute_shuffled_strengths
from fps_cvx.messages import FitWarning
from verification.benchmarks.quality import dependent_rows
from verification.benchmarks.quality.ordinary_data import compute_f1
from verification.benchmarks.quality.real_factors import measure_decoys, measure_programmes
from verification.models import generators, ordinary

pytestmark = pytest.mark.filterwarnings("ignore::fps_cvx.messages.FitWarning")

LOG_NORMALIZATION = Preprocessing(row_total=1e4, log="log1p")
PERFECT_SCORES = {"FPS F1": 1, "auto F1": 1, "FPS false findings": 0, "auto false findings": 0}


def fit_auto(X, **fit_parameters):
    return SparseComponents("auto").fit(X, **fit_parameters)


def compute_support_f1(model, supports):
    return compute_f1(model.get_support(), np.concatenate(supports))


def collect_warnings(X, **fit_parameters):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit_auto(X, **fit_parameters)
    return " | ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("name", "source"),
    [
        *((name, "array") for name in dependent_rows.MODELS),
        ("ar-1", "dask"),
        ("row-scales", "h5ad"),
        ("replicates-shuffled", "partial_fit"),
    ],
)
def test_defaults_find_factors_and_no_noise(monkeypatch, name, source):
    shape = {"n": 400, "p": 900} if name == "counts" else {"p": 150}
    monkeypatch.setitem(dependent_rows.MODELS, name, partial(dependent_rows.MODELS[name], **shape))
    scores = dependent_rows.score_draw(name, 31, source)
    assert scores == pytest.approx(PERFECT_SCORES, abs=0.05)


@pytest.mark.parametrize(
    ("generate", "expected"),
    [
        (partial(ordinary.factors, n=400), 400),
        (generators.make_autoregressive_rows, 400 * (1 - 0.6**2) / (1 + 0.6**2)),
        (generators.make_replicate_rows, 80),
    ],
)
def test_effective_sample_size_matches_theory(generate, expected):
    model = fit_auto(generate(p=100)[0])
    assert model.effective_n_samples_ == pytest.approx(expected, rel=0.05)


def test_moving_average_lowers_sample_size_of_innovations():
    X, _ = generators.make_differenced_rows(sizes=(), n=2000, p=15)
    # The AR(1) innovations of a difference have autocorrelations of -1/6 and -1/3.
    expected = 2000 / (1 + 2 * (1 / 36 + 1 / 9))
    assert RowModel.from_dataset(Dataset(X)).sample_size == pytest.approx(expected, rel=0.05)


def test_large_units_beside_sparse_factors_lower_sample_size():
    X, supports = generators.make_replicate_rows(100, (12, 8, 6), 50, 60, p=100)
    assert compute_support_f1(fit_auto(X), supports) == 1


def test_row_sample_of_replicates_does_not_scale_to_all_rows():
    X, _ = generators.make_replicate_rows(0, (), n_units=500, n_replicates=60, p=300)
    assert fit_auto(dask.array.from_array(X, (10_000, -1))).n_components_ == 0


@pytest.mark.parametrize("seed", range(4))
def test_short_random_walks_get_advice_to_take_differences(seed):
    X = np.random.default_rng(seed).standard_normal((120, 12)).cumsum(axis=0)
    messages = collect_warnings(X)
    assert "No component" in messages
    assert "Take differences" in messages


def test_chance_variance_of_random_walk_displaces_no_factor():
    X, supports = generators.make_autoregressive_rows(100, (12, 8, 6), 100, 400, coefficient=1)
    assert compute_support_f1(FantopePCA(3).fit(X), supports) >= 0.95


def test_lognormal_values_get_advice_to_take_logarithms():
    assert "Take logarithms" in collect_warnings(generators.make_lognormal_values(p=100)[0])


@pytest.mark.parametrize(
    "generate", [generators.make_block_missing, generators.make_lognormal_values]
)
@pytest.mark.parametrize("model", [FantopePCA(2), SparseComponents("auto")])
def test_each_factor_gets_one_component(generate, model):
    X, supports = generate(p=150)
    shares = [(model.fit(X).components_[:, support] ** 2).sum(axis=1) for support in supports]
    assert_allclose(np.sort(shares), [[0, 1], [0, 1]], atol=0.1)


def test_batches_without_common_variable_warn():
    X, _ = ordinary.factors(200, 60)
    X[:100, :30] = X[100:, 30:] = np.nan
    assert "batches that share no variable: 30 variables" in collect_warnings(X)


def test_groups_define_units_that_few_columns_cannot_show():
    generate = partial(generators.make_replicate_rows, p=12, correlation=0.5, shuffle=False)
    order = np.random.default_rng(0).permutation(480)
    X, supports = generate(sizes=(5,))
    model = fit_auto(X[order], groups=order // 6)
    assert model.effective_n_samples_ == 80
    assert compute_support_f1(model, supports) == 1
    assert fit_auto(generate(sizes=())[0][order], groups=order // 6).n_components_ == 0


def test_many_scales_of_four_items_each_get_a_component():
    X, _ = ordinary.factors(400, 100, (4,) * 25, load=1.5)
    assert_array_equal(fit_auto(X).n_nonzero_, [4] * 25)


def test_correlated_factors_that_add_much_variance_are_both_kept():
    rng = np.random.default_rng(0)
    scores = rng.multivariate_normal([0, 0], [[1, 0.85], [0.85, 1]], 1000)
    X = rng.standard_normal((1000, 40)) + 2 * np.repeat(scores, 20, axis=1)
    assert_array_equal(fit_auto(X).n_nonzero_, [20, 20])


@pytest.mark.parametrize("sizes", [(20, 15), ()])
def test_sample_weights_are_tested_at_kish_size(sizes):
    X, supports = ordinary.factors(400, 150, sizes)
    weights = np.random.default_rng(0).lognormal(0, 1, 400)
    model = fit_auto(X, sample_weight=weights)
    assert model.effective_n_samples_ == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    assert {frozenset(np.flatnonzero(v)) for v in model.components_} == set(
        map(frozenset, supports)
    )


@pytest.mark.parametrize("p", [60, 200])
def test_precomputed_matrix_shows_its_sample_size(p):
    X, supports = generators.make_replicate_rows(p=p)
    model = SparseComponents("auto", covariance="precomputed", n_samples=len(X))
    assert compute_support_f1(model.fit(np.cov(X.T)), supports) >= 0.95
    assert model.fit(np.cov(generators.make_replicate_rows(sizes=(), p=p)[0].T)).n_components_ == 0


def test_rank_bounds_sample_size_of_precomputed_matrix():
    S = np.cov(np.random.default_rng(0).standard_normal((20, 300)).T)
    with pytest.warns(NoiseWarning):
        model = FantopePCA(2, covariance="precomputed").fit(S)
    assert model.effective_n_samples_ <= 20
    assert model.get_support().sum() == 2


def test_independent_rows_give_same_components_in_any_order():
    X, _ = ordinary.factors(100, 200, load=0.8)
    rng = np.random.default_rng(0)
    expected, columns = fit_auto(X).components_, rng.permutation(200)
    for rows in (rng.permutation(100), np.argsort(X @ expected[0])):
        assert_allclose(fit_auto(X[rows][:, columns]).components_, expected[:, columns], atol=1e-4)


def test_row_scales_keep_factor_among_few_columns():
    rng = np.random.default_rng(0)
    X, supports = ordinary.factors(120, 12, (4, 4), load=1.3)
    assert compute_support_f1(fit_auto(X * rng.lognormal(0, 0.5, (120, 1))), supports) == 1


def test_duplicates_are_named_and_add_no_evidence():
    X, (support,) = ordinary.factors(200, 40, (8,))
    frame = pd.DataFrame(X).add_prefix("x")
    strength = fit_auto(frame).strength_
    frame["copy"] = X[:, support[0]]
    assert f"duplicates, with a correlation of 1 or -1: 'x{support[0]}' and 'copy'" in (
        collect_warnings(frame)
    )
    assert fit_auto(frame).strength_ <= strength


def test_pair_beside_large_factors_is_reported_without_component():
    X, supports = ordinary.factors(200, 300, (60, 50, 2), load=2)
    with pytest.warns(FitWarning, match=f"groups of two to four.*column {supports[2].min()} and"):
        model = fit_auto(X)
    assert_array_equal(model.get_support(indices=True), np.sort(np.concatenate(supports[:2])))


def test_decoy_columns_join_no_factor():
    result = measure_decoys(ordinary.factors(80, 300, (100, 60, 30))[0], draw_count=1)
    assert result["components"] == 3
    assert max(result["auto decoys"], result["FPS decoys"]) <= 3


def test_programmes_of_counts_are_uncorrelated_with_depth():
    X, _ = generators.make_counts_with_depth(n=500, p=900)
    result = measure_programmes(sparse.csr_array(X), X.sum(axis=1), LOG_NORMALIZATION)
    assert result["components"] == 2
    assert result["least member r"] > 0.2
    assert result["largest depth r"] < 0.6


def test_shuffled_replicates_have_strength_below_one():
    X, _ = generators.make_replicate_rows(p=100)
    strengths = compute_shuffled_strengths(Dataset(X), "pearson", False, 3)
    assert 0.3 < strengths.min() <= strengths.max() < 1.15
