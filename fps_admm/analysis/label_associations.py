"""A table of the associations between a model's components and the labels of the rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from fps_cvx.messages import InputError, Parameter, Row

from ..data.alignment import align_rows
from ..data.dataset import Dataset
from ..data.inputs import LabeledArray, to_labeled_array
from ..data.schema import InputSchema
from ..estimator.base import BaseSparsePCA
from ..inference.resampling import SamplingUnits
from ..inference.row_model import find_sampling_units
from ..model.result import FitResult
from ..model.transform import Projection
from ..search.truncated_power import normalize_rows
from .label_tests import LabelTests
from .matching import get_fit_result
from .significance import compute_q_values

MAX_LEVEL_COUNT = 1000
LABELS = Parameter("labels")

# The label, the level, and the effect size and p-value of each component.
type Association = tuple[str, str | None, np.ndarray, np.ndarray]


def compute_label_associations(
    model: BaseSparsePCA,
    X: Any,
    labels: Any,
    *,
    covariates: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Test each component's score against each label, with the sampling unit as the observation.

    The null hypothesis is that the score is independent of the label, given the covariates. Each
    level of a categorical label is compared with all its other levels. A label that varies mainly
    between units is tested on the units' means, by permutation if there are at most 100. One that
    varies mainly within units gets a t test of the units' own effects. A time series gets a
    regression with autoregressive errors. The tests are two-sided, and use the scores' ranks.

    Parameters
    ----------
    model : estimator
        A fitted or loaded model.
    X : array, DataFrame, sparse matrix, AnnData or Dask collection
        The training rows or new ones, as in ``transform``.
    labels : array, Series, DataFrame, or names in ``obs``
        Text, categorical and boolean columns are categorical; numbers and dates are numeric. Rows
        with a missing value are omitted for that label only.
    covariates : array, Series, DataFrame, or names in ``obs``, optional
        Those of the model, if it has any. Otherwise any variables to adjust the scores for.
    sample_weight : array or Series of length n, optional
        Non-negative row weights, for the effect sizes and the tests.
    groups : array or Series of length n, optional
        Each row's sampling unit. By default, replicates and serial dependence are detected in X.
    random_state : int, Generator or None
        The seed of the permutations, and of the order of tied scores.

    Returns
    -------
    DataFrame
        A row for each ``component``, ``label`` and ``level``, which is missing for a numeric label.
        ``effect_size`` is the level's AUC, where 0.5 is no effect, or the correlation with a
        number. ``q_value`` adjusts ``p_value`` over the whole table (Benjamini and Hochberg). Both
        are NaN if the label is constant, is determined by the covariates, or has too few units.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from fps_admm import SparseComponents, compute_label_associations
    >>> rng = np.random.default_rng(0)
    >>> labels = pd.DataFrame({"tissue": ["liver", "lung"] * 60, "age": rng.uniform(20, 80, 120)})
    >>> X = rng.standard_normal((120, 30))
    >>> X[labels["tissue"] == "lung", :5] += 3
    >>> table = compute_label_associations(SparseComponents(1).fit(X), X, labels)
    >>> table.query("q_value < 0.05")[["component", "level", "effect_size"]]
      component  level  effect_size
    0       PC1  liver          0.0
    1       PC1   lung          1.0
    """
    result, table = get_fit_result(model, "model"), to_labeled_array(X)
    frame = align_rows(labels, table, LABELS.name)
    scores, dataset = _score_rows(result, table, covariates, sample_weight, groups)
    units, rng = find_sampling_units(dataset), np.random.default_rng(random_state)
    weights = np.ones(len(scores)) if dataset.sample_weight is None else dataset.sample_weight
    design = np.ones((len(scores), 1))
    if dataset.covariates is not None:
        design = np.hstack([design, dataset.covariates - dataset.covariates.mean(axis=0)])

    seed = int(rng.integers(2**63))
    associations: list[Association] = []
    for name, column in frame.items():
        rows = np.flatnonzero(column.notna().to_numpy() & (weights > 0))
        label_units = SamplingUnits.from_labels(units.labels[rows])
        label_units = replace(label_units, is_serial=units.is_serial)
        tests = LabelTests(
            scores[rows], design[rows], weights[rows] / weights.max(), label_units, seed
        )
        if not len(rows):
            undefined = np.full(scores.shape[1], np.nan)
            associations.append((str(name), None, undefined, undefined))
        elif column.dtype.kind in "mM" or (is_numeric_dtype(column) and not is_bool_dtype(column)):
            associations.append(_test_number(str(name), column, rows, tests))
        else:
            associations += _test_levels(str(name), column.iloc[rows], tests)
    return _build_table(result.component_names, associations)


def _score_rows(
    result: FitResult, table: LabeledArray, covariates: Any, sample_weight: Any, groups: Any
) -> tuple[np.ndarray, Dataset]:
    """Return the scores, and the rows in which dependence is to be detected."""
    schema, features = result.schema, np.arange(result.schema.n_features)
    if schema.encoding is None and covariates is not None:
        schema = replace(schema, encoding=InputSchema.from_table(table, covariates).encoding)
    if table.names is not None and schema.feature_names is not None:
        features = np.flatnonzero(result.feature_names.isin(table.names))
    if table.is_chunked or groups is not None:
        features = features[:1]
    features = np.union1d(features, result.support)
    data = schema.read(
        table, covariates, features=features, sample_weight=sample_weight, groups=groups
    )
    dataset = data if isinstance(data, Dataset) else data.read_rows(slice(0, data.shape[0]))
    selected = dataset.select_columns(np.searchsorted(features, result.support))
    if result.schema.encoding is None:
        selected = replace(selected, covariates=None)
    return Projection.from_result(result).compute_scores(selected), dataset


def _test_number(name: str, column: pd.Series, rows: np.ndarray, tests: LabelTests) -> Association:
    values = pd.to_numeric(column.iloc[rows]).to_numpy(float)
    for index in np.flatnonzero(np.isinf(values))[:1]:
        raise InputError(LABELS, f" {name!r} is {values[index]} in ", Row(int(rows[index])), ".")
    residuals = tests.adjust_values(np.column_stack([values, tests.scores]))
    label, *scores = normalize_rows(residuals.T * np.sqrt(tests.weights))
    correlations = np.clip([score @ label for score in scores], -1, 1)
    correlations = correlations if label.any() else np.full(len(scores), np.nan)
    return name, None, correlations, tests.compute_p_values(values)


def _test_levels(name: str, column: pd.Series, tests: LabelTests) -> Iterator[Association]:
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    codes, levels = pd.factorize(column if is_categorical else column.astype(str), sort=True)
    if len(levels) > MAX_LEVEL_COUNT:
        raise InputError(
            LABELS,
            f" {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVEL_COUNT:,}. "
            "Omit it if it identifies the rows, or convert it if it holds numbers as text.",
        )
    weights = tests.weights
    scores = tests.scores if tests.design.shape[1] == 1 else tests.adjust_values(tests.scores)
    ranks = _compute_weighted_ranks(scores, weights)
    for code, level in enumerate(levels):
        is_member = codes == code
        inside, outside = weights[is_member].sum(), weights[~is_member].sum()
        auc = (weights[is_member] @ ranks[is_member] / inside - inside / 2) / (outside or np.nan)
        yield name, str(level), np.clip(auc, 0, 1), tests.compute_p_values(is_member.astype(float))


def _compute_weighted_ranks(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weight of the rows below each score, plus half that of the rows equal to it."""
    ranks = np.empty(scores.shape)
    for column, score in zip(ranks.T, scores.T, strict=True):
        codes = np.unique(score, return_inverse=True)[1]
        totals = np.bincount(codes, weights)
        column[:] = (totals.cumsum() - totals / 2)[codes]
    return ranks


def _build_table(components: list[str], associations: list[Association]) -> pd.DataFrame:
    records = [
        (component, label, level, effects[index], p_values[index])
        for index, component in enumerate(components)
        for label, level, effects, p_values in associations
    ]
    types = {"component": str, "label": str, "level": str, "effect_size": float, "p_value": float}
    table = pd.DataFrame(records, columns=list(types)).astype(types)
    return table.assign(q_value=compute_q_values(table["p_value"].to_numpy()))
