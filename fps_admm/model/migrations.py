"""Conversion of models that earlier releases stored. No other module knows their layout.

Version 1 (releases 0.1.0 and 0.2.0) was the estimator's ``__dict__``, in pickles and in JSON. Its
private objects are read as `SimpleNamespace` records, and converted to the current state.
"""

import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from fps_cvx.solution import Solution, StoredDual

from ..covariance.standardization import Standardization
from ..data.covariates import CovariateEncoding
from ..data.preprocessing import Preprocessing
from ..data.schema import InputSchema
from ..inference.diagnostics import Diagnostics
from ..search.adjusted_variance import compute_adjusted_variances
from .imputation import ImputationModel
from .result import FitResult
from .state import FORMAT_VERSION, State, serialize_result, serialize_schema

# The classes that version 1 pickles name and that no longer exist there, with their replacements.
RELEASED_CLASSES: dict[str, dict[str, type]] = {
    "fps_admm.covariance.sums": {"Sums": SimpleNamespace, "GapSums": SimpleNamespace},
    "fps_admm.covariance.totals": {"Totals": SimpleNamespace},
    "fps_admm.estimator.covariates": {"Encoding": SimpleNamespace},
    "fps_admm.estimator.missing": {"FactorModel": SimpleNamespace},
    "fps_admm.estimator.preprocessing": {"Preprocessing": Preprocessing},
}
RECORD_TYPES: dict[str, Any] = {
    "Encoding": SimpleNamespace,
    "FactorModel": SimpleNamespace,
    "Preprocessing": Preprocessing,
    "Solution": Solution,
    "StoredDual": StoredDual,
}
PRIVATE_KEYS = ("_encoding", "_support", "_loaded", "_factor_model", "_sums", "_unsolved")


def register_released_modules() -> None:
    """Make the module names in version 1 pickles importable, so that ``pickle.load`` works."""
    for module_name, classes in RELEASED_CLASSES.items():
        vars(sys.modules.setdefault(module_name, ModuleType(module_name))).update(classes)


def migrate_pickle_v1(attributes: dict[str, Any]) -> State:
    """Return the current pickle state of a version 1 estimator."""
    schema, result = _migrate_fit(attributes)
    sums = attributes.get("_sums")
    return {
        "format_version": FORMAT_VERSION,
        "settings": {
            name: value
            for name, value in attributes.items()
            if not (_is_fitted_name(name) or name in PRIVATE_KEYS)
        },
        "input": schema and serialize_schema(schema),
        "result": result and serialize_result(result, include_dual=True),
        "accumulator": sums and _migrate_sums(sums),
    }


def migrate_file_v1(document: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a `StoredModel`, from the JSON object of a version 1 file."""
    parameters, attributes = (
        {name: _decode_value_v1(value) for name, value in document[key].items()}
        for key in ("parameters", "attributes")
    )
    result = _migrate_fit(parameters | attributes)[1]
    if result is None:
        raise KeyError("components_")
    return {
        "estimator_name": document["estimator"],
        "parameters": parameters,
        "result": result,
        "transform_output": attributes.get("_sklearn_output_config", {}).get("transform"),
        "metadata": {"reading": document["reading"]} if "reading" in document else {},
    }


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _migrate_fit(attributes: dict[str, Any]) -> tuple[InputSchema | None, FitResult | None]:
    """Return the schema and the result. An unfitted or unsolved estimator lacks one or both."""
    fitted = {name[:-1]: value for name, value in attributes.items() if _is_fitted_name(name)}
    if "n_features_in" not in fitted:
        return None, None
    encoding = attributes.get("_encoding")
    schema = InputSchema(
        n_features=fitted.pop("n_features_in"),
        feature_names=fitted.pop("feature_names_in", None),
        preprocessing=fitted.pop("preprocessing", None),
        encoding=encoding
        and CovariateEncoding.from_state({"terms": encoding.terms, "has_names": encoding.named}),
    )
    if "components" not in fitted:
        return schema, None
    if "_support" in attributes:
        support = attributes["_support"]
    else:
        support = fitted["solution"].support
        fitted = _build_defaults_for_0_1_0(attributes) | fitted
    fitted.pop("n_components", None)
    return schema, FitResult(
        schema=schema,
        covariance_kind=attributes["covariance"],
        standardization=Standardization(
            *map(fitted.pop, ("mean", "scale", "covariate_mean", "covariate_effects"))
        ),
        support=support,
        components=fitted.pop("components"),
        explained_variance=fitted.pop("explained_variance"),
        explained_variance_ratio=fitted.pop("explained_variance_ratio"),
        imputation=_migrate_factor_model(attributes, support),
        diagnostics=Diagnostics(
            adjusted_variance_ratio=fitted.pop("adjusted_variance_ratio"),
            pca_variance_ratio=fitted.pop("pca_variance_ratio"),
            pca_scores_kept=fitted.pop("pca_scores_kept"),
            strength=fitted.pop("strength"),
            correlations=fitted.pop("correlations"),
        ),
        effective_n_samples=np.nan,
        method_attributes=fitted,
    )


def _build_defaults_for_0_1_0(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return the fitted values that release 0.1.0 lacked. Those that need the data are NaN."""
    components = attributes["components_"]
    root = components[:, attributes["_loaded"]] @ attributes["_factor_model"].loadings
    covariance = root @ root.T
    variances = np.maximum(covariance.diagonal(), np.finfo(float).tiny)
    adjustment = compute_adjusted_variances(covariance) / variances
    return {
        **dict.fromkeys(("covariate_mean", "covariate_effects", "feature_weights")),
        **{
            name: np.full(len(components), np.nan)
            for name in ("pca_variance_ratio", "pca_scores_kept", "strength")
        },
        "adjusted_variance_ratio": attributes["explained_variance_ratio_"] * adjustment,
        "correlations": np.full(components.shape, np.nan),
    }


def _migrate_factor_model(attributes: dict[str, Any], support: np.ndarray) -> ImputationModel:
    """Return the imputation model on the support. In 0.1.0 it omitted features without loadings."""
    record, rows = attributes["_factor_model"], np.searchsorted(support, attributes["_loaded"])
    factor_loadings = np.zeros((len(support), record.loadings.shape[1]))
    residual_variance = np.ones(len(support))
    factor_loadings[rows], residual_variance[rows] = record.loadings, record.residual
    return ImputationModel(factor_loadings, residual_variance)


def _migrate_sums(sums: SimpleNamespace) -> State:
    """Return the state of the covariance accumulator of ``partial_fit``."""
    totals, gaps = sums.totals, sums.gaps
    return {
        "shift": totals.shift,
        "covariate_shift": totals.covariate_shift,
        "observed_weight": totals.count,
        "power_sums": totals.powers,
        "design_products": totals.cross,
        "design_gram": totals.design,
        "missing_design_gram": totals.lost,
        "row_count": int(totals.design[0, 0]),
        "squared_weight_sum": float(totals.design[0, 0]),
        "gram": sums.gram,
        "missing_sums": gaps
        and {"keys": gaps.keys, "cross_products": gaps.cross, "gram": gaps.gram},
    }


def _decode_value_v1(encoded: Any) -> Any:
    if isinstance(encoded, list):
        return [_decode_value_v1(item) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    type_name, value = encoded["type"], encoded["value"]
    if type_name in RECORD_TYPES:
        return RECORD_TYPES[type_name](**{key: _decode_value_v1(value[key]) for key in value})
    value = _decode_value_v1(value)
    if type_name == "array":
        dtype = "T" if encoded["dtype"].startswith("StringDType") else encoded["dtype"]
        return np.array(value, dtype).reshape(encoded["shape"])
    if type_name == "Series":
        index = [key for key, _ in value]
        is_range = index == list(range(len(index)))
        return pd.Series([item for _, item in value], None if is_range else index)
    return {"float": float, "tuple": tuple, "dict": dict}[type_name](value)
