"""Parameter checks that the estimators share."""

from typing import Any

import numpy as np

from fps_cvx.checks import check_count
from fps_cvx.messages import InputError, Parameter

from ..covariance.estimate import CovarianceEstimate


def check_choice(name: str, value: object, choices: tuple) -> None:
    """Raise InputError unless ``value`` is one of ``choices``."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        choice_list = ", ".join(map(repr, choices))
        raise InputError(Parameter(name), f" must be one of {choice_list}, got {name}={value!r}.")


def is_auto(name: str, value: object) -> bool:
    """Return whether a numeric parameter is "auto". Raise InputError for any other string."""
    if isinstance(value, str) and value != "auto":
        raise InputError(
            Parameter(name), " must be a number or 'auto', got ", Parameter(name, value), "."
        )
    return isinstance(value, str)


def validate_sizes(n_nonzero: Any, component_count: int | None) -> np.ndarray | None:
    """Return one size for all components, or one per component, or None for "auto"."""
    if np.ndim(n_nonzero) != 1:
        is_automatic = is_auto("n_nonzero", n_nonzero)
        return None if is_automatic else np.array(check_count("n_nonzero", n_nonzero))
    sizes = np.array([check_count("n_nonzero", size) for size in np.array(n_nonzero, object)], int)
    if len(sizes) != component_count:
        raise InputError(
            Parameter("n_nonzero"),
            f" lists {len(sizes)} sizes, but ",
            Parameter("n_components", component_count or "auto"),
            ". Give one size for all components, or one per component.",
        )
    return sizes


def check_feature_count(estimate: CovarianceEstimate, name: str, count: int | None) -> None:
    """Raise InputError if the parameter ``name`` asks for more features than vary."""
    varying_count = len(estimate.varying_indices)
    if count is not None and count > varying_count:
        raise InputError(
            Parameter(name, count), f" exceeds the {varying_count} non-constant feature(s)."
        )
