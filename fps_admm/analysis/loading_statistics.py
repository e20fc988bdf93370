"""A table of p-values, confidence intervals and selection frequencies for a model's variables."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fps_cvx.checks import check_count, check_number
from fps_cvx.messages import InputError, Parameter

from ..estimator.base import BaseSparsePCA
from ..estimator.cv import FantopePCACV
from ..model.training import WarmStart
from .bootstrap import (
    compute_correlations,
    compute_intervals,
    compute_reselection_frequencies,
    run_bootstrap,
)
from .cross_fitting import compute_cross_fitted_p_values
from .matching import get_fit_result
from .refit import Refitter
from .refit_plan import build_refit_plan
from .significance import compute_q_values

NULL_HYPOTHESIS = (
    "The variable is unrelated to the component's score as computed without it, or is related to "
    "it only through the covariates and the other components."
)
MIN_WHOLE_FIT_COUNT = 20
STATISTICS = ("correlation", "ci_lower", "ci_upper", "p_value", "q_value", "selection_frequency")


def compute_loading_statistics(
    model: BaseSparsePCA,
    X: Any,
    *,
    y: Any = None,
    confidence_level: float = 0.95,
    n_resamples: int = 200,
    covariates: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Test each variable against each component, and give its correlation an interval.

    The null hypothesis is that the variable is unrelated to the component's score as computed
    without it, or is related to it only through the covariates and the other components. The
    p-values hold although the same rows selected the variables: a selected variable is tested
    against a refit that omits it. So a component of one variable has no significant member.

    The intervals are from a bootstrap of sampling units. Each resample is refitted from the model,
    at its penalty or sizes, and the components are aligned with the model's in order and sign.

    Parameters
    ----------
    model : estimator
        A fitted or loaded model, of a covariance that is not precomputed.
    X : array, DataFrame, sparse matrix or AnnData of shape (n, p)
        The training rows, in memory. The model applies its own preprocessing.
    y : array of length n, optional
        Required for `ContrastivePCA`, whose correlations and tests are those of the target rows.
    confidence_level : float
        Of the intervals, between 0 and 1.
    n_resamples : int
        The number of bootstrap resamples. With 0, the intervals and frequencies are NaN.
    covariates, sample_weight : optional
        As they were given to ``fit``.
    groups : array or Series of length n, optional
        Each row's sampling unit. By default the units are detected replicates, blocks of a time
        series, or otherwise the rows.
    n_jobs : int, optional
        The number of parallel joblib tasks. The result does not depend on it.
    random_state : int, Generator or None
        The seed of the folds and the resamples.

    Returns
    -------
    DataFrame
        A row for each ``component`` and ``feature``, selected or not, with these columns:

        - ``loading``: the entry of ``components_``.
        - ``correlation``, ``ci_lower``, ``ci_upper``: of the variable with the score, which
          includes the variable's own term. They are NaN for a constant variable.
        - ``p_value``, ``q_value``: the q-value is the larger of the Benjamini-Hochberg adjustments
          within the component and over the whole table.
        - ``selection_frequency``: the fraction of resamples that select the variable for this
          component. Where significance tests chose the variables, as with "auto", it is from
          whole fits to a tenth as many resamples, at least 20, with each drawn unit taken once.

        ``attrs`` has ``"confidence_level"``, ``"n_resamples"``, ``"n_units"``,
        ``"resampling_unit"`` ("row", "group" or "block") and ``"null_hypothesis"``.

    Examples
    --------
    >>> import numpy as np
    >>> from fps_admm import SparseComponents, compute_loading_statistics
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 50))
    >>> X[:, :3] += 2 * rng.standard_normal((200, 1))
    >>> model = SparseComponents(1, n_nonzero=8).fit(X)  # Five variables too many.
    >>> table = compute_loading_statistics(model, X, n_resamples=20)
    >>> table.query("q_value < 0.01")["feature"].tolist()
    ['x0', 'x1', 'x2']
    """
    result = get_fit_result(model, "model")
    if not 0 < check_number("confidence_level", confidence_level) < 1:
        raise InputError(
            Parameter("confidence_level"), f" must be in (0, 1), got {confidence_level}."
        )
    n_resamples = check_count("n_resamples", n_resamples, minimum=0)
    if isinstance(model, FantopePCACV):  # Its folds are not used, and may list row indices.
        model = copy.copy(model).set_params(cv=None)
    refitter = Refitter.from_input(model, X, y, covariates, None, sample_weight, groups)
    plan = build_refit_plan(model, _drop_unweighted_rows(refitter))
    units, V, rng = (
        plan.find_sampling_units(),
        result.components,
        np.random.default_rng(random_state),
    )
    columns = {name: np.full(V.shape, np.nan) for name in STATISTICS}
    if len(V):
        correlations = compute_correlations(plan.refitter.training.estimate, V)
        p_values = compute_cross_fitted_p_values(plan.refitter, V, n_jobs, rng)
        q_values = np.maximum(compute_q_values(p_values), [*map(compute_q_values, p_values)])
        columns["correlation"] = correlations
        columns["p_value"], columns["q_value"] = np.nan_to_num([p_values, q_values], nan=1.0)
    if len(V) and n_resamples:
        sums = run_bootstrap(plan, WarmStart.from_result(result), units, n_resamples, n_jobs, rng)
        columns["ci_lower"], columns["ci_upper"] = compute_intervals(
            plan, units, sums, V, correlations, confidence_level
        )
        columns["selection_frequency"] = sums.selection_counts / (sums.fit_count or np.nan)
        if plan.is_selection_fixed:
            fit_count = max(n_resamples // 10, min(n_resamples, MIN_WHOLE_FIT_COUNT))
            columns["selection_frequency"] = compute_reselection_frequencies(
                plan.refitter, V, units, fit_count, n_jobs, rng
            )

    table = pd.DataFrame(
        {
            "component": pd.array(np.repeat(result.component_names, V.shape[1]), dtype="str"),
            "feature": pd.array(np.tile(result.feature_names, len(V)), dtype="str"),
            "loading": V.ravel(),
            **{name: values.ravel() for name, values in columns.items()},
        }
    )
    table.attrs = {
        "confidence_level": float(confidence_level),
        "n_resamples": n_resamples,
        "n_units": units.count,
        "resampling_unit": "block" if units.is_serial else "row" if units.is_trivial else "group",
        "null_hypothesis": NULL_HYPOTHESIS,
    }
    return table


def _drop_unweighted_rows(refitter: Refitter) -> Refitter:
    """Return the refitter without the rows of zero weight, which are no sampling units."""
    weights, y = refitter.dataset.sample_weight, refitter.y
    if weights is None or weights.all():
        return refitter
    rows = np.flatnonzero(weights)
    return replace(refitter, dataset=refitter.dataset[rows], y=None if y is None else y[rows])
