"""The versioned state of a fitted model, which ``model.json`` and pickles share.

A state is a dict of strings, numbers, lists and arrays, and names no class. ``docs/estimators.md``
documents its keys. A change to them needs a new `FORMAT_VERSION` and a step in `migrations`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fps_cvx.solution import EmbeddedDual, ImplicitDual, Solution, StoredDual

from ..covariance.standardization import Standardization
from ..data.covariates import CovariateEncoding
from ..data.preprocessing import Preprocessing
from ..data.schema import InputSchema
from ..inference.diagnostics import Diagnostics
from .imputation import ImputationModel
from .result import FitResult

type State = dict[str, Any]

FORMAT_VERSION = 2
DIAGNOSTICS = ("adjusted_variance_ratio", "pca_variance_ratio", "pca_scores_kept", "strength")
SOLUTION_KEYS = (
    *("p", "support", "factor", "diagonal", "k", "rho", "tau", "radius", "objective", "gap"),
    *("n_iter", "converged", "tied", "ties", "restricted_to", "weights", "groups"),
)
SHARED_PATH_KEYS = ("restricted_to", "weights", "groups")  # Of length p, and equal along a path.


def serialize_schema(schema: InputSchema) -> State:
    """Return the state of a model's input schema."""
    return {
        "n_features": int(schema.n_features),
        "feature_names": None if schema.feature_names is None else schema.feature_names.tolist(),
        "preprocessing": schema.preprocessing and schema.preprocessing.to_state(),
        "covariates": schema.encoding and schema.encoding.to_state(),
    }


def deserialize_schema(state: State) -> InputSchema:
    """Return the input schema with this state."""
    return InputSchema(
        n_features=state["n_features"],
        feature_names=_to_array(state["feature_names"], object),
        preprocessing=state["preprocessing"] and Preprocessing.from_state(state["preprocessing"]),
        encoding=state["covariates"] and CovariateEncoding.from_state(state["covariates"]),
    )


def serialize_result(result: FitResult, include_dual: bool) -> State:
    """Return the state of a result, without its schema.

    ``include_dual`` keeps the dual matrix Z of an FPS solution, if it is small enough to be stored.
    """
    standardization = result.standardization
    return {
        "covariance": result.covariance_kind,
        "mean": standardization.mean,
        "scale": None if (standardization.scale == 1).all() else standardization.scale,
        "covariate_mean": standardization.covariate_mean,
        "covariate_effects": standardization.effects,
        "support": result.support,
        "components": [
            {"indices": np.flatnonzero(row), "loadings": row[row != 0]} for row in result.components
        ],
        "explained_variance": result.explained_variance,
        "explained_variance_ratio": result.explained_variance_ratio,
        **{name: getattr(result.diagnostics, name) for name in DIAGNOSTICS},
        "correlations": result.diagnostics.correlations,
        "effective_n_samples": result.effective_n_samples,
        "imputation": {
            "factor_loadings": result.imputation.factor_loadings,
            "residual_variance": result.imputation.residual_variance,
        },
        "method": _serialize_method(result.method_attributes, include_dual),
    }


def deserialize_result(state: State, schema: InputSchema) -> FitResult:
    """Return the result with this state. Arrays may be nested lists, with None for NaN."""
    support = np.asarray(state["support"], np.intp)
    components = np.zeros((len(state["components"]), schema.n_features))
    for row, component in zip(components, state["components"], strict=True):
        row[np.asarray(component["indices"], np.intp)] = component["loadings"]
    factor_loadings = _to_array(state["imputation"]["factor_loadings"])
    return FitResult(
        schema=schema,
        covariance_kind=state["covariance"],
        standardization=Standardization(
            _to_array(state["mean"]),
            np.ones(schema.n_features) if state["scale"] is None else _to_array(state["scale"]),
            _to_array(state["covariate_mean"]),
            _to_array(state["covariate_effects"]),
        ),
        support=support,
        components=components,
        explained_variance=_to_array(state["explained_variance"]),
        explained_variance_ratio=_to_array(state["explained_variance_ratio"]),
        imputation=ImputationModel(
            factor_loadings if len(support) else np.zeros((0, 0)),
            _to_array(state["imputation"]["residual_variance"]),
        ),
        diagnostics=Diagnostics(
            **{name: _to_array(state[name]) for name in DIAGNOSTICS},
            correlations=_to_array(state["correlations"]).reshape(components.shape),
        ),
        effective_n_samples=float(np.asarray(state["effective_n_samples"], float)),
        method_attributes=_deserialize_method(state["method"]),
    )


def _serialize_method(attributes: Mapping[str, Any], include_dual: bool) -> State:
    state = dict(attributes)
    if "solution" in state:
        solution = state["solution"]
        state.pop("leverage", None)  # The diagonal of the solution.
        state["solution"] = _serialize_solution(solution)
        if include_dual:
            state["solution"]["dual"] = _serialize_dual(solution.detached().dual)
    if "path" in state:
        state["path"] = [
            {
                key: value
                for key, value in _serialize_solution(item).items()
                if not (key in SHARED_PATH_KEYS and np.array_equal(value, state["solution"][key]))
            }
            for item in state["path"]
        ]
    return state


def _deserialize_method(state: State) -> dict[str, Any]:
    attributes = dict(state)
    if "solution" in state:
        solution = _deserialize_solution(state["solution"])
        attributes |= {"solution": solution, "leverage": solution.leverage}
    if "path" in state:
        shared = {key: state["solution"][key] for key in SHARED_PATH_KEYS}
        attributes["path"] = [_deserialize_solution(shared | item) for item in state["path"]]
    return attributes


def _serialize_solution(solution: Solution) -> State:
    return {key: getattr(solution, key) for key in SOLUTION_KEYS}


def _deserialize_solution(state: State) -> Solution:
    dual = _deserialize_dual(state.get("dual", {"Z": None}))
    return Solution(**{key: state[key] for key in SOLUTION_KEYS}, dual=dual)


def _serialize_dual(dual: ImplicitDual) -> State:
    if isinstance(dual, EmbeddedDual):
        return {"block": _serialize_dual(dual.inner), "indices": dual.columns, "size": dual.p}
    assert isinstance(dual, StoredDual)
    return {"Z": dual.Z}


def _deserialize_dual(state: State) -> ImplicitDual:
    if "block" in state:
        return EmbeddedDual(_deserialize_dual(state["block"]), state["indices"], state["size"])
    return StoredDual(state["Z"])


def _to_array(values: Any, dtype: type = float) -> Any:
    return None if values is None else np.asarray(values, dtype)
