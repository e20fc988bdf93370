"""P-values, intervals and selection frequencies, on data whose factors are known."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from fps_admm import (
    BestSubsetPCA,
    ContrastivePCA,
    FantopePCA,
    FantopePCACV,
    SparseComponents,
    compute_loading_statistics,
    load,
    save,
)
from verification.models import generators, ordinary

pytestmark = pytest.mark.filterwarnings("ignore::fps_cvx.messages.FitWarning")

MEMBERS = {f"g{j}" for j in range(10)}  # Of the fixture ``groups``.
STATISTICS = ["correlation", "ci_lower", "ci_upper", "p_value", "q_value", "selection_frequency"]


def get_discoveries(table, level=0.001):
    return set(table.loc[table["q_value"] <= level, "feature"])


@pytest.mark.parametrize(
    "model",
    [
        SparseComponents("auto"),
        SparseComponents(2, n_nonzero=np.array([9, 7])),
        SparseComponents(2, n_nonzero=7, covariance="spearman"),
        SparseComponents(2, n_nonzero=7, covariance="kendall"),
        FantopePCA(2),
        FantopePCA(2, max_features=14, standardize=True),
        FantopePCACV(2, n_rhos=3, cv=2),
        BestSubsetPCA(2, n_features=14),
    ],
    ids=repr,
)
def test_every_estimator_discovers_exactly_the_members(groups, model):
    table = compute_loading_statistics(model.fit(groups), groups, n_resamples=4)
    assert list(table) == ["component", "feature", "loading", *STATISTICS]
    assert_array_equal(table["loading"], model.components_.ravel())
    assert_allclose(table["correlation"], model.correlations_.ravel(), atol=1e-10)
    assert get_discoveries(table) == MEMBERS
    assert table.eval("ci_lower <= correlation <= ci_upper").all()
    frequencies = table.groupby("feature")["selection_frequency"].max()
    assert frequencies[list(MEMBERS)].min() == 1
    assert frequencies.drop(list(MEMBERS)).mean() < 0.5


@pytest.mark.parametrize("options", [{}, {"n_nonzero": 9}, {"rho": 1.0}], ids=repr)
def test_contrastive_statistics_describe_the_target(options):
    X, y, support = generators.make_module_difference(size=6, loading=1.5, n=80, p=30)
    model = ContrastivePCA(1, **options).fit(X, y)
    table = compute_loading_statistics(model, X, y=y, n_resamples=3)
    assert get_discoveries(table) == {f"x{j}" for j in support}
    expected = np.corrcoef(model.transform(X[y]).T, X[y].T)[0, 1:]
    assert_allclose(table["correlation"], expected, atol=1e-10)
    assert table.eval("ci_lower < correlation < ci_upper").all()


def test_p_values_of_selected_noise_are_not_small():
    p_values, naive_p_values = [], []
    for seed in range(3):
        X, _ = ordinary.noise("gaussian", seed, n=50, p=100)
        model = SparseComponents(1, n_nonzero=15).fit(X)
        p_values += [*compute_loading_statistics(model, X, n_resamples=0)["p_value"]]
        naive_p_values += [*stats.pearsonr(X, model.transform(X)).pvalue]
    assert np.mean(np.less(p_values, 0.01)) <= 0.02  # Two standard errors above the level.
    assert np.mean(np.less(naive_p_values, 0.01)) > 0.05


def test_unequal_row_scales_do_not_inflate_the_null_statistics():
    X, supports = ordinary.uneven_rows(n=150, p=4000, spread=1.0)
    table = compute_loading_statistics(SparseComponents(1).fit(X), X, n_resamples=0)
    statistics = stats.chi2.isf(table["p_value"].drop(np.concatenate(supports)), 1)
    assert statistics.mean() < 1.05  # Two standard errors above the expected 1.


def test_component_of_two_variables_is_significant():
    X, (support,) = ordinary.factors(100, 40, (2,), load=0.9, seed=1)
    table = compute_loading_statistics(SparseComponents(1, n_nonzero=2).fit(X), X, n_resamples=0)
    assert get_discoveries(table, 0.1) >= {f"x{j}" for j in support}


def test_interval_width_matches_fisher_z_for_unselected_variables(groups):
    model = SparseComponents(1, n_nonzero=6).fit(groups)
    table = compute_loading_statistics(model, groups, confidence_level=0.9, n_resamples=60)[10:]
    widths = np.arctanh(table["ci_upper"]) - np.arctanh(table["ci_lower"])
    assert widths.mean() == pytest.approx(2 * stats.norm.ppf(0.95) / np.sqrt(117), rel=0.1)


def test_resamples_are_aligned_where_components_swap():
    X, _ = ordinary.factors(150, 20, (5, 5), load=2)
    table = compute_loading_statistics(SparseComponents(2, n_nonzero=5).fit(X), X, n_resamples=20)
    selected = table[table["loading"] != 0]
    assert (selected["ci_upper"] - selected["ci_lower"]).max() < 0.12
    assert (selected["selection_frequency"] == 1).all()


def test_repeated_rows_add_no_evidence():
    X, _ = ordinary.factors(60, 60, (8,), load=1.5)
    rows = np.repeat(np.arange(60), 4)
    model = SparseComponents(1, n_nonzero=8).fit(X)
    expected = compute_loading_statistics(model, X, n_resamples=10)
    table = compute_loading_statistics(model, X[rows], groups=rows, n_resamples=10)
    assert (table.attrs["resampling_unit"], table.attrs["n_units"]) == ("group", 60)
    assert_allclose(table["p_value"], expected["p_value"], atol=1e-6)
    widths = [each.eval("ci_upper - ci_lower").mean() for each in (table, expected)]
    assert widths[0] == pytest.approx(widths[1], rel=0.15)  # The minimum width counts rows.
    detected = compute_loading_statistics(model, X[rows], n_resamples=0)
    assert detected.attrs["n_units"] <= 60
    assert get_discoveries(detected) == get_discoveries(expected)


def test_time_series_is_resampled_in_blocks():
    X, (support,) = generators.make_autoregressive_rows(sizes=(8,), n=200, p=60, coefficient=0.8)
    table = compute_loading_statistics(SparseComponents(1, n_nonzero=12).fit(X), X, n_resamples=20)
    assert table.attrs["resampling_unit"] == "block"
    assert get_discoveries(table) == {f"x{j}" for j in support}
    widths = (table["ci_upper"] - table["ci_lower"]).drop(support)
    assert widths.mean() > 1.5 * 2 * 1.96 / np.sqrt(200)  # That of independent rows.


def test_intervals_of_persistent_series_cover_zero():
    X, _ = generators.make_autoregressive_rows(sizes=(), n=300, p=200, coefficient=0.95)
    table = compute_loading_statistics(SparseComponents(1, n_nonzero=1).fit(X), X, n_resamples=20)
    assert table.eval("ci_lower <= 0 <= ci_upper").mean() >= 0.92


def test_covariate_effects_are_not_discoveries(groups):
    batch = np.arange(120) % 3
    X = groups + 3 * batch[:, None]
    model = SparseComponents(2, n_nonzero=7).fit(X, covariates=batch.astype(str))
    table = compute_loading_statistics(model, X, covariates=batch.astype(str), n_resamples=0)
    assert get_discoveries(table) == MEMBERS


def test_rows_of_zero_weight_are_ignored(groups):
    weights = np.random.default_rng(0).uniform(1, 3, 120) * (np.arange(120) % 3 > 0)
    model = SparseComponents(2, n_nonzero=7).fit(groups, sample_weight=weights)
    table, expected = (
        compute_loading_statistics(model, groups[rows], sample_weight=weights[rows], n_resamples=4)
        for rows in (slice(None), weights > 0)
    )
    pd.testing.assert_frame_equal(table, expected)
    assert_allclose(table["correlation"], model.correlations_.ravel(), atol=1e-10)


def test_result_depends_on_neither_n_jobs_nor_storage(groups, tmp_path):
    model = SparseComponents(2, n_nonzero=7).fit(groups)
    save(model, tmp_path / "model.json")
    expected = compute_loading_statistics(model, groups, n_resamples=6, n_jobs=1)
    loaded, reordered = load(tmp_path / "model.json"), groups[groups.columns[::-1]]
    table = compute_loading_statistics(loaded, reordered, n_resamples=6, n_jobs=2)
    pd.testing.assert_frame_equal(table, expected, atol=1e-12)


def test_sparse_input_with_a_constant_column_matches_dense():
    X = np.maximum(ordinary.factors(60, 220, (8,), load=2)[0], 0)
    X[:, 0] = 0
    model = SparseComponents(1, n_nonzero=6).fit(X)
    table = compute_loading_statistics(model, sparse.csr_array(X), n_resamples=3)
    pd.testing.assert_frame_equal(table, compute_loading_statistics(model, X, n_resamples=3))
    assert np.isnan(table["correlation"][0])
    assert table["q_value"][0] == 1


def test_terminal_shows_progress(groups, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr("fps_admm.progress.DELAY", 0)
    compute_loading_statistics(SparseComponents(1, n_nonzero=6).fit(groups), groups, n_resamples=2)
    assert "resample" in terminal.getvalue()


def test_model_without_components_has_an_empty_table(groups):
    noise = groups.iloc[:, 10:]
    table = compute_loading_statistics(SparseComponents("auto").fit(noise), noise)
    assert table.shape == (0, 9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence_level": 95}, r"confidence_level must be in \(0, 1\), got 95"),
        ({"n_resamples": -1}, "n_resamples"),
        ({"groups": [1, 2]}, "groups"),
    ],
)
def test_invalid_arguments_are_named(groups, options, message):
    with pytest.raises(ValueError, match=message):
        compute_loading_statistics(SparseComponents(1).fit(groups), groups, **options)


def test_precomputed_model_is_rejected(groups):
    model = SparseComponents(1, n_nonzero=3, covariance="precomputed").fit(groups.cov())
    with pytest.raises(ValueError, match="no rows to resample"):
        compute_loading_statistics(model, groups.cov())
