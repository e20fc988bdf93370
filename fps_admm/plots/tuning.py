"""Plots against the penalty rho: the solution path and the cross-validation curve."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator, NullFormatter
from sklearn.utils.validation import check_is_fitted

from fps_cvx import Solution
from fps_cvx.checks import check_count
from fps_cvx.messages import InputError

from ..estimator.base import BaseSparsePCA, get_feature_names
from ..estimator.cv import FantopePCACV
from .axes import add_legend, ensure_axes


def plot_path(
    path: FantopePCACV | Sequence[Solution],
    *,
    names: Sequence[str] | None = None,
    n_named: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Plot each variable's leverage against rho.

    Parameters
    ----------
    path : fitted FantopePCACV, or the result of `solve_path`
        For an estimator, a dashed line marks ``rho_``.
    names : sequence of length p, optional
        The variables' names. By default those of the estimator, or x0, x1, ...
    n_named : int
        The number of variables with a color and a legend entry: those of largest mean leverage.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    model = path if isinstance(path, FantopePCACV) else None
    if model is not None:
        check_is_fitted(model)
    elif isinstance(path, BaseSparsePCA) or not len(path):
        raise InputError(
            f"path must be a fitted FantopePCACV or the solutions from solve_path, got {path!r}."
        )
    solutions = path.path_ if isinstance(path, FantopePCACV) else path
    solutions = sorted(solutions, key=lambda solution: solution.rho)
    p = solutions[0].p
    if names is None:
        names = [f"x{j}" for j in range(p)] if model is None else list(get_feature_names(model))
    if len(names) != p:
        raise InputError(f"names must name all {p} variables, got {len(names)}.")

    rhos = np.array([solution.rho for solution in solutions])
    support = np.unique(np.concatenate([solution.support for solution in solutions]))
    leverage = np.column_stack([solution.leverage[support] for solution in solutions])
    order = np.argsort(-leverage.mean(axis=1), kind="stable")
    labeled, unlabeled = np.split(order, [check_count("n_named", n_named, minimum=0)])

    ax = ensure_axes(ax)
    curves = [np.column_stack([rhos, leverage[index]]) for index in unlabeled]
    ax.add_collection(LineCollection(curves, colors="0.75", linewidths=0.6))
    lines = [ax.plot(rhos, leverage[index])[0] for index in labeled]
    if model is not None:
        ax.axvline(model.rho_, color="black", linestyle="--", linewidth=1)
    _configure_rho_axis(ax, rhos)
    # A leverage is a squared loading. A linear scale would show only the sparse end of the path.
    ax.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
    ax.set_yticks([0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1])
    ax.set(ylabel="leverage", ylim=(0, 1.05 * leverage.max()))
    add_legend(ax, lines, np.asarray(names, dtype=object)[support[labeled]])
    return ax


def plot_cv(model: FantopePCACV, *, ax: Axes | None = None) -> Axes:
    """Plot the held-out predictive covariance against rho, with its standard error.

    Parameters
    ----------
    model : fitted FantopePCACV
        Vertical lines mark its ``rho_best_`` and ``rho_1se_``.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    if not isinstance(model, FantopePCACV):
        raise InputError(f"model must be a fitted FantopePCACV, got {type(model).__name__}.")
    check_is_fitted(model)
    results = model.cv_results_
    rhos, mean, error = results["rho"], results["mean_test_score"], results["std_error"]
    ax = ensure_axes(ax)
    ax.fill_between(rhos, mean - error, mean + error, alpha=0.2, linewidth=0)
    ax.plot(rhos, mean, marker="o", markersize=3)
    for rho, style, rule in ((model.rho_best_, "--", "best"), (model.rho_1se_, ":", "1 SE")):
        label = f"{rule}: rho = {rho:.3g}, {results['n_selected'][rhos == rho][0]} variables"
        ax.axvline(rho, color="black", linestyle=style, linewidth=1, label=label)
    _configure_rho_axis(ax, rhos)
    ax.set_ylabel("held-out predictive covariance")
    ax.legend(fontsize="small", loc="lower left")
    return ax


def _configure_rho_axis(ax: Axes, rhos: np.ndarray) -> None:
    if rhos.min() > 0 and rhos.max() > 5 * rhos.min():
        ax.set_xscale("log")
        if rhos.max() < 300 * rhos.min():
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel("rho")
