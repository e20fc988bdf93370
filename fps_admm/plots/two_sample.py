"""The permutation distribution of a test of two covariance matrices."""

import numpy as np
from matplotlib.axes import Axes

from ..analysis.two_sample import CovarianceTestResult
from .axes import ensure_axes


def plot_null_distribution(result: CovarianceTestResult, *, ax: Axes | None = None) -> Axes:
    """Plot a histogram of the statistic under permutation, with a line at its observed value.

    Parameters
    ----------
    result : CovarianceTestResult
        From `compare_covariances`.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax, null_values = ensure_axes(ax, height=3.2), np.asarray(result.null_distribution)
    ax.hist(null_values, bins="sqrt", color="0.7", label=f"{len(null_values):,} permutations")
    label = f"observed: {result.statistic:.3g}, p = {result.p_value:.2g}"
    ax.axvline(result.statistic, color="C3", linewidth=2, label=label)
    ax.set(xlabel="statistic", ylabel="permutations")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small")
    return ax
