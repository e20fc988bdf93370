"""Stability selection: how often each variable is selected in random subsamples."""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fps_cvx import ConvergenceWarning, TieWarning
from fps_cvx.checks import check_count, check_number
from fps_cvx.messages import InputError, Parameter, emit_warning
from fps_cvx.solution import DEFAULT_CONVERGENCE_HINT

from ..data.preprocessing import Preprocessing
from ..estimator.base import BaseSparsePCA
from ..estimator.validation import check_choice
from ..inference.row_model import find_sampling_units
from ..model.result import build_component_names, build_feature_index
from ..parallel import run_parallel, share_blas_threads
from .matching import count_selections
from .refit import Refit, Refitter, check_refittable


def stability_selection(
    estimator: BaseSparsePCA,
    X: Any,
    *,
    by_component: bool = False,
    covariates: Any = None,
    preprocessing: Preprocessing | None = None,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    n_subsamples: int = 50,
    fraction: float = 0.5,
    threshold: float = 0.9,
    n_jobs: int | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> pd.Series | pd.DataFrame:
    """Compute the fraction of subsamples in which each variable is selected.

    Parameters
    ----------
    estimator : estimator
        Any estimator of this package. A clone is fitted to each subsample, so "auto" adapts to the
        smaller n.
    X : array, DataFrame, sparse matrix or AnnData of shape (n, p)
        In memory.
    by_component : bool
        Add a column for each component of the fit to all rows. A subsample's components are
        matched to those, one to one, by the correlations of their scores. If the components share
        their variables, as in FPS, a variable counts for the one in which its loading is largest.
    covariates, preprocessing, y, sample_weight : optional
        As in the estimator's ``fit``. Each subsample estimates its own covariate effects.
    groups : array or Series of length n, optional
        Each row's sampling unit. Subsamples consist of whole units. By default the units are
        detected replicates, blocks of a time series, or otherwise the rows.
    n_subsamples : int
        The number of subsamples.
    fraction : float
        The fraction of the units in a subsample, drawn without replacement.
    threshold : float
        The frequency, above 0.5, from which a variable counts as stable in the bound below.
    n_jobs : int, optional
        The number of parallel joblib tasks. By default, the subsamples of medium-sized data share
        the threads that BLAS may use. The result does not depend on it.
    random_state : int, Generator or None
        The seed of the subsamples.

    Returns
    -------
    Series of length p, or DataFrame of shape (p, n_components_ + 1)
        Frequencies from 0 to 1, indexed by variable name, in the data's order. The DataFrame's
        columns are PC1, PC2... and "any", which is the Series. Its ``attrs`` has ``"threshold"``,
        ``"mean_selected"`` (q, the mean number of variables that a subsample selects) and
        ``"false_selection_bound"``.

    Notes
    -----
    ``"false_selection_bound"`` is ``q**2 / ((2 * threshold - 1) * p)``, where p counts the
    non-constant variables. It bounds the expected number of noise variables with a frequency of at
    least ``threshold`` (Meinshausen and Bühlmann, 2010, Theorem 1). It assumes that the units are
    independent, that the noise variables are exchangeable, and that the estimator is no worse than
    random selection. Noise variables of unequal variance are not exchangeable without
    ``standardize=True``. The theorem is for half samples, so the bound is NaN for a larger
    ``fraction``.

    Examples
    --------
    >>> import numpy as np
    >>> from fps_admm import SparseComponents, stability_selection
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 100))
    >>> X[:, :5] += 2 * rng.standard_normal((200, 1))
    >>> frequency = stability_selection(SparseComponents(1, n_nonzero=8), X, n_subsamples=20)
    >>> frequency.index[frequency >= 0.9].tolist()
    ['x0', 'x1', 'x2', 'x3', 'x4']
    >>> round(frequency.attrs["false_selection_bound"], 2)
    0.8
    """
    check_refittable(estimator)
    check_choice("by_component", by_component, (False, True))
    n_subsamples = check_count("n_subsamples", n_subsamples)
    fraction = check_number("fraction", fraction, strict=True)
    if not 0.5 < check_number("threshold", threshold) <= 1:
        raise InputError(Parameter("threshold"), f" must be in (0.5, 1], got {threshold}.")
    refitter = Refitter.from_input(
        clone(estimator), X, y, covariates, preprocessing, sample_weight, groups
    )
    varying_count = len(refitter.training.estimate.varying_indices)  # It validates all rows.
    dataset, rng = refitter.dataset, np.random.default_rng(random_state)
    rows = dataset.find_weighted_rows()
    units = find_sampling_units(dataset[rows] if len(rows) < dataset.shape[0] else dataset)
    tasks = [(refitter, rows[units.draw_subsample(fraction, rng)]) for _ in range(n_subsamples)]
    with share_blas_threads(n_jobs, dataset.X.size):
        refits = run_parallel(_refit_subsample, tasks, n_jobs, "subsample")
    _emit_summary_warnings(refits)

    names = build_feature_index(refitter.schema)
    counts = np.bincount(np.concatenate([refit.support for refit in refits]), minlength=len(names))
    table = pd.Series(counts / n_subsamples, index=names, name="frequency")
    if by_component:
        reference = refitter.refit().components.toarray()
        frequencies = count_selections(refitter, reference, refits).T / n_subsamples
        columns = build_component_names(frequencies.shape[1])
        table = pd.DataFrame(frequencies, names, columns).assign(any=table.to_numpy())
    mean_selected = float(counts.sum() / n_subsamples)
    bound = mean_selected**2 / ((2 * threshold - 1) * varying_count)
    table.attrs = {
        "threshold": float(threshold),
        "mean_selected": mean_selected,
        "false_selection_bound": float(bound) if fraction <= 0.5 else math.nan,
    }
    return table


def _refit_subsample(refitter: Refitter, rows: np.ndarray) -> Refit:
    try:
        return refitter.refit(rows)
    except InputError as error:
        raise InputError(f"In a subsample of {len(rows)} rows: ", *error.args) from error


def _emit_summary_warnings(refits: list[Refit]) -> None:
    """Emit at most one warning per category, with the number of subsamples that had it."""
    messages = {
        ConvergenceWarning: ("the solver did not converge. ", *DEFAULT_CONVERGENCE_HINT),
        TieWarning: ("there was a tie, so the choice of variables was partly arbitrary.",),
    }
    for category, message in messages.items():
        if count := sum(category in refit.warning_types for refit in refits):
            emit_warning(category(f"In {count} of {len(refits)} subsamples ", *message))
