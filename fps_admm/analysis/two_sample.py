"""`compare_covariances`: the two-sample test of equal covariance matrices."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from fps_cvx.checks import check_count
from fps_cvx.messages import InputError, Parameter

from ..data.dataset import Dataset
from ..data.inputs import to_labeled_array
from ..data.preprocessing import Preprocessing
from ..data.schema import read_training_data
from ..inference.two_sample.permutation_test import run_permutation_test, select_differing_variables
from ..inference.two_sample.samples import (
    build_design,
    build_residuals,
    check_independent_units,
    read_sample_labels,
)
from ..model.result import build_feature_index

MIN_RELABELLING_COUNT = 40  # A two-sided p-value cannot reach 0.05 with fewer.


@dataclass(frozen=True, eq=False)
class CovarianceTestResult:
    """The result of `compare_covariances`.

    Attributes
    ----------
    statistic : float
        The log-sum-exp of the z-scores of the sparse eigenvalues of the difference.
    p_value : float
        ``(1 + b) / (1 + n_permutations)``, where b permutations have a statistic as large.
    null_distribution : ndarray of shape (n_permutations,)
    loadings : Series
        The unit weights of the standardized variables that differ most, by name and by decreasing
        size. They describe a finding only if ``p_value`` is small.
    direction : int
        1 if the target has more variance along ``loadings``, and -1 if the background has.
    variance_ratio : float
        The target's variance along ``loadings`` over the background's. Selection exaggerates it.
    target, background : object
        The values of ``y``.
    design : {"independent", "grouped", "paired"}
        What was permuted: rows, whole units, or the labels within units.
    n_samples, n_units : tuple of int
        For the target and the background.
    """

    statistic: float
    p_value: float
    null_distribution: np.ndarray = field(repr=False)
    loadings: pd.Series = field(repr=False)
    direction: int
    variance_ratio: float
    target: Any
    background: Any
    design: Literal["independent", "grouped", "paired"]
    n_samples: tuple[int, int]
    n_units: tuple[int, int]


def compare_covariances(
    X: Any,
    y: Any,
    *,
    n_permutations: int = 999,
    groups: Any = None,
    covariates: Any = None,
    preprocessing: Preprocessing | None = None,
    n_jobs: int | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> CovarianceTestResult:
    """Test whether two samples have the same covariance matrix, and name the variables that differ.

    The null hypothesis is that the samples have the same distribution apart from their means and
    covariate effects. The test permutes the largest sparse eigenvalues of
    ``+-(S_target - S_background)``, at several sparsity levels, so there is none to choose. The
    result does not depend on the variables' units.

    Parameters
    ----------
    X : array, DataFrame, sparse matrix, AnnData or Dask collection of shape (n, p)
        NaN marks a missing value. The rows are held in memory, and sparse input stays sparse.
    y : array, Series or str
        Two distinct values. The larger, or True, marks the target, and the other the background.
    n_permutations : int
    groups : array, Series or str, optional
        Each row's sampling unit. Whole units are permuted. In a unit with rows of both samples,
        the labels are exchanged. By default, replicates and serial dependence are sought in X.
    covariates : array, Series, DataFrame or str, optional
        Numbers or categories to regress out, within each sample. With an AnnData, this, ``y`` and
        ``groups`` may be names in ``obs``.
    preprocessing : Preprocessing, optional
        Row scaling and logarithms, applied first.
    n_jobs : int, optional
        The number of threads for the permutations. The result does not depend on it.
    random_state : int, Generator or None

    Returns
    -------
    CovarianceTestResult

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.standard_normal((200, 50)), np.arange(200) < 100
    >>> X[y, :4] += 1.5 * rng.standard_normal((100, 1))
    >>> result = compare_covariances(X, y, n_permutations=199)
    >>> result.p_value, result.direction, sorted(result.loadings.index)
    (0.005, 1, ['x0', 'x1', 'x2', 'x3'])
    """
    permutation_count = check_count("n_permutations", n_permutations)
    table, rng = to_labeled_array(X), np.random.default_rng(random_state)
    labels = read_sample_labels(y, table)
    schema, data = read_training_data(table, covariates, preprocessing=preprocessing, groups=groups)
    dataset = data if isinstance(data, Dataset) else data.read_rows(slice(0, data.shape[0]))
    design = build_design(dataset, labels.is_target)
    residuals = build_residuals(dataset, design, rng)
    if residuals.design.log_relabelling_count < math.log(MIN_RELABELLING_COUNT):
        target_count, background_count = design.unit_counts
        raise InputError(
            f"The target has {target_count} independent sampling units and the background has "
            f"{background_count}, which is too few for a p-value below 0.05. Five in each group "
            "suffice, or seven pairs, plus one for each covariate. Rows that are replicates, or "
            "consecutive in a time series, form one unit; ",
            Parameter("groups"),
            " defines the units.",
        )
    check_independent_units(dataset, residuals, rng)
    test = run_permutation_test(residuals, permutation_count, rng, n_jobs=n_jobs)

    v = select_differing_variables(test, residuals, rng)
    squares, is_target = (
        residuals.matrix.compute_scores(v[None])[0] ** 2,
        residuals.design.is_target,
    )
    support = np.argsort(-np.abs(v), kind="stable")[: np.count_nonzero(v)]
    names = build_feature_index(schema)[residuals.columns[support]]
    is_grouped = design.row_counts.max() > 1
    return CovarianceTestResult(
        statistic=test.statistic,
        p_value=test.p_value,
        null_distribution=test.null_distribution,
        loadings=pd.Series(v[support] * np.sign(v[support[0]]), names, float, "loading"),
        direction=test.direction,
        variance_ratio=float(squares[is_target].mean())
        / max(float(squares[~is_target].mean()), 1e-300),
        target=labels.target,
        background=labels.background,
        design="paired" if design.is_paired.any() else "grouped" if is_grouped else "independent",
        n_samples=(int(labels.is_target.sum()), int((~labels.is_target).sum())),
        n_units=design.unit_counts,
    )
