"""Saving and loading estimators as ``model.json``."""

import os
from importlib import import_module
from typing import Any

from fps_cvx.messages import InputError

from ..model.model_file import StoredModel, format_model_file, read_model_file, write_model_file
from .base import BaseSparsePCA


def save(model: BaseSparsePCA, path: str | os.PathLike) -> None:
    """Write a fitted estimator to a JSON file, which `load` opens in this and later releases.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package.
    path : str or path
        The file to write. If the write fails, an existing file is left intact.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_wine
    >>> from fps_admm import SparseComponents, load, save
    >>> X = load_wine(as_frame=True).data
    >>> model = SparseComponents(1, n_nonzero=2, standardize=True).fit(X)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save(model, f"{directory}/model.json")
    ...     load(f"{directory}/model.json").required_features()
    ['total_phenols', 'flavanoids']
    """
    write_model_file(_to_stored_model(model), path)


def load(path: str | os.PathLike) -> BaseSparsePCA:
    """Read an estimator that `save` or ``fantope fit --out`` wrote, in this or an earlier release.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    estimator
        The fitted estimator, of the class that was saved.
    """
    stored = read_model_file(path)
    estimator_class = _find_estimator_class(stored.estimator_name)
    if estimator_class is None:
        raise InputError(
            f"{path} has the unknown estimator {stored.estimator_name!r}. Upgrade fantope."
        )
    model = estimator_class().set_params(**stored.parameters)
    model._set_fit_state(stored.result.schema, stored.result)
    return model.set_output(transform=stored.transform_output)


def format_model(model: BaseSparsePCA, metadata: dict[str, Any] | None = None) -> str:
    """Return the text that `save` writes, with the caller's JSON ``metadata``."""
    return format_model_file(_to_stored_model(model, metadata))


def _to_stored_model(model: BaseSparsePCA, metadata: dict[str, Any] | None = None) -> StoredModel:
    name = type(model).__name__
    if not isinstance(model, BaseSparsePCA) or _find_estimator_class(name) is None:
        raise InputError(f"model must be an estimator of fps_admm, such as FantopePCA, got {name}.")
    return StoredModel(
        estimator_name=name,
        parameters=model.get_params(deep=False),
        result=model.get_result(),
        transform_output=vars(model).get("_sklearn_output_config", {}).get("transform"),
        metadata=metadata or {},
    )


def _find_estimator_class(name: str) -> type[BaseSparsePCA] | None:
    """Return the estimator that the top-level package exports by this name: its registration."""
    export = getattr(import_module("fps_admm"), str(name), None)
    return export if isinstance(export, type) and issubclass(export, BaseSparsePCA) else None
