"""Rows of unequal scale add no false variables, and rows of equal scale are not rescaled."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fps_admm import FantopePCA, FantopePCACV, NoiseWarning, SparseComponents
from fps_admm.data.dataset import Dataset
from fps_admm.inference.column_sample import standardize_columns
from fps_admm.inference.row_model import RowModel
from fps_admm.inference.row_scales import multiply_rows
from fps_cvx.messages import FitWarning
from verification.benchmarks.quality.ordinary_data import compute_group_f1
from verification.models import ordinary

pytestmark = pytest.mark.filterwarnings("ignore::fps_cvx.messages.FitWarning")


def make_corrupted_block():
    X, groups = ordinary.factors(p=600)
    X[:5, :200] = 10 * np.random.default_rng(1).standard_normal((5, 200))
    return X, groups


def make_missing_values_with_offset():
    X, groups = ordinary.uneven_rows(p=600)
    X[np.random.default_rng(5).random(X.shape) < 0.3] = np.nan
    return X + 100, groups


def make_depth_normalized_counts():
    rng, groups = np.random.default_rng(0), np.split(np.arange(35), [20])
    rates, depth = np.tile(rng.lognormal(0, 0.5, 600), (500, 1)), rng.lognormal(0, 1, (500, 1))
    for group in groups:
        rates[:, group] *= rng.lognormal(0, 0.7, (500, 1))
    return sparse.csr_array(rng.poisson(rates * depth) / depth), groups


CASES = {
    "two rows times 2.5": lambda: ordinary.outlier_rows(row_count=2, scale=2.5),
    "ten rows": lambda: ordinary.outlier_rows(p=600, row_count=10, scale=4),
    "five rows times 20": lambda: ordinary.outlier_rows(p=600, row_count=5, scale=20),
    "one row in other units": lambda: ordinary.outlier_rows(p=600, row_count=1, scale=1e6),
    "log-normal": lambda: ordinary.uneven_rows(p=600, spread=1),
    "long": lambda: ordinary.uneven_rows(n=4000, p=100, spread=1),
    "narrow": lambda: ordinary.uneven_rows(p=60, spread=1),
    "corrupted block": make_corrupted_block,
    "missing values": make_missing_values_with_offset,
    "cells": make_depth_normalized_counts,
}


@pytest.mark.parametrize("name", CASES)
def test_default_penalty_selects_only_factor_members(name):
    X, groups = CASES[name]()
    support = FantopePCA(2).fit(X).get_support()
    assert not np.delete(support, np.concatenate(groups)).any()
    assert compute_group_f1(support, groups) >= 0.95


@pytest.mark.parametrize("model", [SparseComponents("auto"), FantopePCACV(2, cv=2, n_rhos=5)])
def test_other_estimators_select_factor_members(model):
    X, groups = ordinary.outlier_rows(p=400, row_count=4, scale=8)
    assert compute_group_f1(model.fit(X).get_support(), groups) >= 0.95


def test_covariates_are_regressed_out_of_scaled_rows():
    X, groups = ordinary.uneven_rows(p=400, spread=0.8)
    rng = np.random.default_rng(3)
    age = 50 + 10 * rng.standard_normal((len(X), 1))
    model = FantopePCA(2).fit(X + age * rng.standard_normal(400), covariates=age)
    assert compute_group_f1(model.get_support(), groups) >= 0.95


@pytest.mark.parametrize("covariance", ["pearson", "spearman", "kendall"])
def test_noise_with_unequal_row_scales_warns(covariance):
    X = ordinary.noise("gaussian", n=100, p=600)[0]
    X *= np.random.default_rng(1).lognormal(0, 1, (len(X), 1))
    with pytest.warns(NoiseWarning, match="PC1.* and PC2"):
        assert FantopePCA(2, covariance=covariance).fit(X).get_support().sum() <= 10


def test_row_scales_ignore_broad_factor():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 400)) + 3 * rng.standard_normal((200, 1))
    assert RowModel.from_dataset(Dataset(X)).row_scales is None
    X[:3] *= 10
    scales = RowModel.from_dataset(Dataset(X)).row_scales
    assert_allclose(scales, np.where(np.arange(200) < 3, 10, 1), rtol=0.25)


@pytest.mark.parametrize("kind", ordinary.NOISE)
def test_heavy_tailed_cells_give_no_row_scales(kind):
    assert RowModel.from_dataset(Dataset(ordinary.noise(kind, p=400)[0])).row_scales is None


def test_warning_names_dominant_rows():
    with pytest.warns(FitWarning, match=r"worth only 1\d equal ones.*row \d, row \d and"):
        FantopePCA(2).fit(ordinary.outlier_rows(p=200, row_count=10, scale=15)[0])


@pytest.mark.parametrize("sizes", [(20, 15), ()])
def test_partial_fit_normalizes_row_scales(sizes):
    X, groups = ordinary.factors(3000, 100, sizes)
    X *= np.random.default_rng(1).lognormal(0, 0.9, (len(X), 1))
    support = FantopePCA(2).partial_fit(X).get_support()
    assert compute_group_f1(support, groups) == 1 if groups else support.sum() == 2


def test_large_sparse_matrix_stays_sparse_and_is_scaled_as_dense_one():
    rng, columns = np.random.default_rng(0), np.arange(10)
    dense = ordinary.factors(2000, 10, (6,))[0] + 5
    zeros = sparse.csr_array((2000, 2200))
    X, multipliers = sparse.hstack([dense, zeros], format="csr"), rng.lognormal(0, 0.5, 2000)
    scaled = multiply_rows(Dataset(X), multipliers)
    assert sparse.issparse(scaled.X)
    actual = standardize_columns(scaled.select_columns(columns))
    expected = multiply_rows(Dataset(dense), multipliers).X
    # The sparse form regresses out one more term, of 2,000 degrees of freedom.
    assert_allclose(np.corrcoef(actual.T), np.corrcoef(expected.T), atol=0.005)
