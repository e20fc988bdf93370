"""What several plots read from a fitted model: component labels and leading variables."""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fps_cvx.checks import check_count
from fps_cvx.messages import InputError

from ..estimator.base import BaseSparsePCA
from ..formatting import format_percent


def require_components(model: BaseSparsePCA) -> None:
    """Raise unless ``model`` is fitted and has at least one component."""
    check_is_fitted(model)
    if not len(model.components_):
        raise InputError("model has no components to plot: n_components_ is 0.")


def format_component_label(model: BaseSparsePCA, index: int) -> str:
    """Return the component's name, with its adjusted variance ratio where that is defined."""
    ratio = model.adjusted_variance_ratio_[index]
    return f"PC{index + 1}" if np.isnan(ratio) else f"PC{index + 1} ({format_percent(ratio)})"


def select_leading_variables(
    model: BaseSparsePCA, max_variables: int, components: list[int] | slice = slice(None)
) -> np.ndarray:
    """Return indices into the support of the variables with the largest loadings.

    A variable belongs to the component on which it loads most. The components take variables in
    round-robin order, and the result is grouped by component.
    """
    require_components(model)
    magnitudes = np.abs(model.loadings().to_numpy())[:, components]
    assignments, max_magnitudes = magnitudes.argmax(axis=1), magnitudes.max(axis=1)
    assignments[max_magnitudes == 0] = magnitudes.shape[1]
    order = np.lexsort((-max_magnitudes, assignments))
    ranks = np.arange(len(order)) - np.searchsorted(assignments[order], assignments[order])
    priority = np.lexsort((ranks, max_magnitudes[order] == 0))
    return order[np.sort(priority[: check_count("max_variables", max_variables)])]
