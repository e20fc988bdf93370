import datetime as dt
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fps_admm
from fps_admm import FantopePCA, FantopePCACV, SparseComponents

SAMPLES = Path(__file__).parents[1] / "samples"


def mask_cells(frame, missing_rate=0.15):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < missing_rate)


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        sparse.csr_matrix,
        sparse.coo_array,
        np.float32,
        np.uint8,
        np.ndarray.tolist,
        lambda X: pd.DataFrame(X).astype("Int64"),
    ],
)
@pytest.mark.parametrize("covariance", ["pearson", "spearman", "kendall"])
def test_all_input_types_give_the_same_model(groups, convert, covariance):
    X = np.round(3 * (groups - groups.mean()).clip(lower=0).to_numpy())
    options = {"rho": 0.25, "standardize": True, "covariance": covariance, "tol": 1e-9}
    expected, model = FantopePCA(**options).fit(X), FantopePCA(**options).fit(convert(X))
    assert_allclose(model.components_, expected.components_, atol=1e-6)
    assert_allclose(model.transform(convert(X)), expected.transform(X), atol=1e-5)
    assert model.score(convert(X[:30])) == pytest.approx(expected.score(X[:30]), rel=1e-6)


def test_all_missing_value_markers_are_equivalent(groups):
    incomplete = mask_cells(groups).to_numpy()
    masked = np.ma.masked_equal(np.nan_to_num(incomplete, nan=-999), -999)
    expected = FantopePCA(rho=1).fit_transform(incomplete)
    for X in (masked, pd.DataFrame(incomplete).astype("Float64"), sparse.csr_array(incomplete)):
        assert_allclose(FantopePCA(rho=1).fit_transform(X), expected, atol=1e-6)


def test_transform_scores_rows_independently_with_the_training_mean(groups):
    model = FantopePCA(rho=0.3, standardize=True).fit(groups[:80])
    expected = (groups[80:] - groups[:80].mean()) / groups[:80].std(ddof=0) @ model.components_.T
    assert_allclose(model.transform(groups[80:]), expected)
    incomplete = mask_cells(groups[80:])
    row_by_row = np.vstack([model.transform(incomplete[i : i + 1]) for i in range(10)])
    assert_allclose(row_by_row, model.transform(incomplete)[:10])
    assert_array_equal(model.transform(incomplete[:1] * np.nan), [[0, 0]])


def test_imputation_is_more_accurate_than_the_mean(groups):
    incomplete = mask_cells(groups, 0.3)
    model = FantopePCA().fit(incomplete)
    assert_array_equal(model.get_support(indices=True), np.arange(10))
    complete_scores = model.transform(groups)
    by_mean = model.transform(incomplete.fillna(incomplete.mean()))
    assert np.linalg.norm(model.transform(incomplete) - complete_scores) < 0.6 * np.linalg.norm(
        by_mean - complete_scores
    )


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_inverse_transform_restores_the_original_units(wine):
    full = FantopePCA(13, rho=0, standardize=True).fit(wine)
    assert_allclose(full.inverse_transform(full.transform(wine)), wine)
    with pytest.raises(ValueError, match="each of the 13 components"):
        full.inverse_transform(np.ones((1, 2)))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_score_is_the_predictive_covariance_about_the_training_mean(groups, standardize, rows):
    train, test = groups[:80], groups[80 : 80 + rows] + 1
    centered = ((test - train.mean()) / (train.std(ddof=0) if standardize else 1)).to_numpy()
    S = centered.T @ centered / rows
    model = FantopePCA(3, rho=0.3, tau=2.0, standardize=standardize).fit(train)
    assert model.solution_.rank > 3
    assert model.score(test) == pytest.approx(np.vdot(S, model.solution_.H))
    V = model.set_params(refit=True).fit(train).components_
    assert model.score(test) == pytest.approx(np.trace(V @ S @ V.T))


@pytest.mark.parametrize("covariance", ["spearman", "kendall"])
def test_rank_correlations_are_invariant_to_monotone_transforms(groups, covariance):
    heavy_tailed = np.sinh(3 * (groups - groups.mean()))
    model = FantopePCA(covariance=covariance).fit(heavy_tailed)
    gaussian_model = FantopePCA(covariance=covariance).fit(groups)
    assert_array_equal(model.components_, gaussian_model.components_)
    assert model.leverage_[:10].sum() > 1.99
    S = groups.corr(covariance).to_numpy()
    direct = fps_admm.solve(S, 2, model.rho_, weights=model.feature_weights_)
    assert model.solution_.objective == pytest.approx(direct.objective, rel=1e-3)
    assert model.score(heavy_tailed) == pytest.approx(np.vdot(S, model.solution_.H))


def test_precomputed_matrix_gives_the_same_model_as_its_data(groups):
    S = groups.cov(ddof=0)
    model = FantopePCA(covariance="precomputed", n_samples=120).fit(S)
    expected = FantopePCA().fit(groups)
    assert model.rho_ == pytest.approx(expected.rho_)
    pd.testing.assert_frame_equal(model.loadings(), expected.loadings(), atol=1e-6)
    assert_allclose(model.explained_variance_ratio_, expected.explained_variance_ratio_)
    assert_allclose(model.transform(groups - groups.mean()), expected.transform(groups), atol=1e-5)
    assert model.score(S) == pytest.approx(expected.score(groups))
    with pytest.raises(ValueError, match="no rows to score"):
        model.fit_transform(S)


@pytest.mark.parametrize("options", [{}, {"rho": 0}, {"max_features": 100}, {"tau": 50.0}])
@pytest.mark.parametrize("standardize", [False, True])
def test_constant_columns_do_not_affect_the_model(groups, options, standardize):
    padded = np.hstack([np.full((120, 70), 0.1), groups])
    expected = FantopePCA(standardize=standardize, **options).fit(groups)
    model = FantopePCA(standardize=standardize, **options).fit(padded)
    assert_array_equal(model.get_support(indices=True), expected.get_support(indices=True) + 70)
    assert model.rho_ == pytest.approx(expected.rho_)
    assert np.isfinite(model.transform(padded + 1)).all()


def test_invalid_table_error_names_the_cause(groups):
    with pytest.raises(ValueError, match="column 'batch'"):
        FantopePCA().fit(groups.assign(batch="a"))
    with pytest.raises(ValueError, match="infinity"):
        FantopePCA().fit(groups.assign(g3=np.inf))
    with pytest.raises(ValueError, match="exceeds the 1 non-constant"):
        FantopePCA().fit(groups[["g0"]].assign(one=1))


@pytest.mark.parametrize("model", [FantopePCA(), FantopePCACV(n_rhos=3, max_features=20, cv=2)])
def test_pickle_contains_no_training_data(model):
    X = np.random.default_rng(0).standard_normal((300, 1200))
    X[:, :10] += X[:, 10:11]
    X[:, 20:30] += X[:, 30:31]
    stored = pickle.dumps(model.fit(X))
    assert len(stored) < X.nbytes / 20
    assert_array_equal(pickle.loads(stored).transform(X), model.transform(X))
    assert model.solution_.Z.shape == (1200, 1200)  # Pickling leaves the model unchanged.


@pytest.mark.parametrize(
    ("convert", "options"),
    [
        (np.asarray, {"max_features": 20, "refit": True}),
        (sparse.csr_array, {"max_features": 20}),
        (np.asarray, {"rho": 0, "refit": True}),
    ],
)
def test_wide_data_allocates_no_p_by_p_matrix(convert, options):
    rng, p = np.random.default_rng(0), 12_000
    X = rng.exponential(size=(30, p)) * (rng.random((30, p)) < 0.2)
    X[:, :20] += 8 * np.repeat(rng.standard_normal((30, 2)), 10, axis=1)
    X = convert(X)
    tracemalloc.start()
    try:
        model = FantopePCA(**options).fit(X)
        model.score(X), model.transform(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.get_support()[:20].all()
    assert peak < p * p  # An eighth of S.


@pytest.mark.parametrize("diagonal", [(0, 0), (-1, -1), (-3, 1), (0.1 + 0.2, -0.3)])
def test_variance_ratio_is_nan_for_a_non_positive_diagonal(diagonal):
    S = np.diag(diagonal) + np.array([[0, 2], [2, 0]])
    model = FantopePCA(1, rho=0, covariance="precomputed").fit(S)
    assert model.explained_variance_ == pytest.approx(np.linalg.eigvalsh(S)[1:])
    assert np.isnan(model.explained_variance_ratio_).all()


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
@pytest.mark.parametrize("covariance", ["pearson", "spearman", "kendall"])
def test_variance_ratio_does_not_exceed_one_with_missing_values(covariance):
    frame = pd.read_csv(SAMPLES / "over_100.csv").select_dtypes("number")
    model = FantopePCA(5, rho=0.1, standardize=True, covariance=covariance).fit(frame)
    assert model.explained_variance_ratio_.sum() <= model.pca_variance_ratio_.sum() <= 1


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_pandas_extension_dtypes_are_supported(groups):
    incomplete = mask_cells(groups.where(groups > groups.mean(), 0))
    expected = FantopePCA(rho=1).fit(incomplete.to_numpy())
    objects = incomplete.astype(object).where(incomplete.notna(), pd.NA)
    for X in (
        objects,
        objects.to_numpy(),
        incomplete.astype("Sparse[float]"),
        incomplete.astype(pd.SparseDtype(float, 0)),
        incomplete.astype({"g0": pd.SparseDtype(float, 0), "g1": "float64[pyarrow]"}),
    ):
        assert_allclose(FantopePCA(rho=1).fit(X).components_, expected.components_, atol=1e-6)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    "value", [dt.date(2020, 1, 1), dt.datetime(2020, 1, 1), dt.timedelta(1), dt.time(9)], ids=repr
)
def test_dates_and_durations_are_rejected_by_column_name(groups, library, value):
    frame = pytest.importorskip(library).DataFrame
    model = FantopePCA().fit(frame(groups.to_dict("list")))
    dated = frame(groups.to_dict("list") | {"when": [value] * 120})
    assert_allclose(model.transform(dated), model.transform(groups))
    with pytest.raises(ValueError, match="column 'when'"):
        model.fit(dated)


def test_failed_refit_leaves_the_model_unchanged(groups):
    model = FantopePCA().fit(groups)
    before = pickle.dumps(model)
    for X in (groups[["g0"]], groups.to_numpy() * 0, groups.assign(g0="text")):
        with pytest.raises(ValueError, match=r"n_components|constant|numbers"):
            model.fit(X, covariates=np.arange(120))
        assert pickle.dumps(model) == before
    assert not hasattr(model.fit(groups.to_numpy()), "feature_names_in_")


def test_columns_are_matched_by_name_and_only_selected_ones_are_required(groups):
    model = FantopePCA(rho=1).fit(groups)
    assert model.required_features() == [f"g{j}" for j in range(10)]
    panel = groups[model.required_features()[::-1]].assign(label="a")
    assert_allclose(model.transform(panel), model.transform(groups))
    assert model.score(panel) == pytest.approx(model.score(groups))
    with pytest.raises(ValueError, match=r"lacks 2 of the 10 variables .*: 'g1', 'g4'"):
        model.transform(panel.drop(columns=["g4", "g1"]))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(model.transform(groups.to_numpy()), model.transform(groups))


def test_integer_column_labels_are_feature_names(groups):
    genes = groups.set_axis(7157 + np.arange(groups.shape[1]), axis=1)
    model = FantopePCA(rho=0.4).fit(genes)
    assert model.required_features()[0] == "7157"
    assert np.allclose(model.transform(genes.iloc[:, ::-1]), model.transform(genes))


@pytest.mark.filterwarnings("ignore::fps_admm.NoiseWarning")
def test_duplicate_name_is_matched_in_order_or_rejected(groups):
    duplicated = groups.rename(columns={"g30": "g0"})
    model = FantopePCA(rho=1).fit(duplicated)
    assert_allclose(model.transform(duplicated.iloc[:, :35]), model.transform(duplicated))
    with pytest.raises(ValueError, match="column name 'g0' is ambiguous"):
        model.transform(duplicated.iloc[:, :20])


def test_held_out_matrix_is_matched_by_name(groups):
    model = FantopePCA(rho=1, covariance="precomputed").fit(groups.cov())
    assert model.score(groups.iloc[:, 12::-1].cov()) == pytest.approx(model.score(groups.cov()))


@pytest.mark.parametrize("covariance", ["pearson", "spearman", "kendall"])
def test_pair_with_few_shared_rows_forms_no_component(covariance):
    frame = pd.read_csv(SAMPLES / "gaps.csv").select_dtypes("number")
    options = {"standardize": True, "covariance": covariance}
    signal = [f"signal{j}" for j in range(1, 7)]
    assert FantopePCA(1, max_features=6, **options).fit(frame).required_features() == signal
    loadings = FantopePCACV(1, n_rhos=6, **options).fit(frame).loadings().PC1
    assert set(loadings.abs().nlargest(4).index) < set(signal)


@pytest.mark.parametrize("covariance", ["pearson", "spearman", "kendall"])
@pytest.mark.parametrize("rows", [3, 12])
def test_block_observed_in_the_same_few_rows_forms_no_component(groups, rows, covariance):
    groups.iloc[rows:, 15:] = np.nan
    options = {"standardize": True, "covariance": covariance}
    for model in (FantopePCA(max_features=10, **options), SparseComponents("auto", **options)):
        assert_array_equal(model.fit(groups).get_support(indices=True), np.arange(10))
