"""The strength of each component, against the null threshold and shuffled data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from fps_cvx.messages import InputError, Parameter

from ..analysis.refit import Refitter
from ..covariance.kinds import get_covariance_kind
from ..estimator.base import BaseSparsePCA
from ..inference.shuffling import compute_shuffled_strengths
from .axes import ensure_axes


def plot_strengths(
    model: BaseSparsePCA,
    X: Any = None,
    *,
    covariates: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    n_shuffles: int = 9,
    ax: Axes | None = None,
) -> Axes:
    """Plot each component's ``strength_``, to judge how many components are significant.

    The strength is the evidence that a component's variables share a factor, given the preceding
    components, divided by the null model's threshold. A component is significant above 1.

    Parameters
    ----------
    model : fitted estimator
        It may have no components.
    X : array-like of shape (n, p), optional
        The training rows. If given, a band shows the range of the largest strength in
        ``n_shuffles`` copies whose columns are shuffled independently. The null model
        determines how, so that a copy keeps the dependence between the rows.
    covariates, sample_weight, groups : optional
        As in ``fit``.
    n_shuffles : int
        The number of shuffled copies.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    check_is_fitted(model)
    row_data = {"covariates": covariates, "sample_weight": sample_weight, "groups": groups}
    shuffled = None if X is None else _compute_null_strengths(model, X, row_data, n_shuffles)
    strengths, ax = model.strength_, ensure_axes(ax)
    numbers, is_significant = np.arange(1, len(strengths) + 1), strengths > 1
    for mask, face_color, label in (
        (is_significant, "C0", "significant"),
        (~is_significant, "white", "not significant"),
    ):
        if mask.any():
            x, y = numbers[mask], strengths[mask]
            ax.plot(x, y, "oC0", markerfacecolor=face_color, label=label, clip_on=False, zorder=3)
    ax.axhline(1, color="black", linestyle="--", linewidth=1, label="threshold of the null model")
    if shuffled is not None:
        label = f"largest in each of {len(shuffled)} shuffled copies"
        ax.axhspan(shuffled.min(), shuffled.max(), color="0.8", label=label)
    ax.set_yscale("symlog", linthresh=1, linscale=0.5)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="component", ylabel="strength", xlim=(0.5, max(len(strengths), 1) + 0.5))
    ax.set_ylim(0, max(3 * strengths.max(initial=0), 10))
    ax.legend(fontsize="small", loc="upper right")
    return ax


def _compute_null_strengths(
    model: BaseSparsePCA, X: Any, row_data: dict[str, Any], n_shuffles: int
) -> np.ndarray:
    if not get_covariance_kind(model.covariance).has_rows:
        raise InputError(Parameter("covariance", model.covariance), " leaves no rows to shuffle.")
    dataset = Refitter.from_input(model, X, **row_data).dataset
    nonnegative = getattr(model, "nonnegative", False)
    return compute_shuffled_strengths(
        dataset, model.covariance, model.standardize, n_shuffles, nonnegative
    )
