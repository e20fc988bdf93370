"""Tools for an AnnData, with the conventions of ``scanpy.tl``."""

from __future__ import annotations  # Lets inspect.signature work without importing anndata.

from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike

from fps_cvx.messages import InputError, Parameter

from .analysis import two_sample
from .analysis.label_associations import compute_label_associations
from .analysis.loading_statistics import compute_loading_statistics
from .covariance.estimate import CovarianceEstimate
from .data.alignment import align_rows
from .data.inputs import LabeledArray
from .estimator.base import BaseSparsePCA
from .estimator.contrastive import ContrastivePCA
from .estimator.sparse_components import SparseComponents
from .estimator.validation import check_choice
from .model.result import MethodResult
from .model.training import TrainingData, WarmStart

if TYPE_CHECKING:
    from anndata import AnnData

__all__ = ["compare_covariances", "contrastive_pca", "sparse_pca"]

DEFAULT_COMPONENT_COUNT = 10
DEFAULT_NONZERO_COUNT = 30


class _Default(Enum):
    """The default of ``mask_var``, for which None means all genes."""

    HIGHLY_VARIABLE = "highly_variable"


def sparse_pca(
    adata: AnnData,
    n_comps: int | str | None = None,
    *,
    n_nonzero: int | Sequence[int] | str | None = None,
    nonnegative: bool = False,
    standardize: bool = False,
    covariance: str = "pearson",
    covariates: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    labels: Any = None,
    statistics: bool = False,
    n_resamples: int = 200,
    layer: str | None = None,
    mask_var: ArrayLike | str | _Default | None = _Default.HIGHLY_VARIABLE,
    key_added: str | None = "spca",
    dtype: DTypeLike = "float32",
    copy: bool = False,
) -> AnnData | None:
    """Find components that each have a few genes, and store them as ``scanpy.pp.pca`` does.

    Parameters
    ----------
    adata : AnnData
        Cells by genes, usually normalized and log-transformed. If it is backed, or holds a Dask
        array, it is read in chunks.
    n_comps : int or "auto", optional
        The number of components. The default is 10, or fewer if there are too few genes or cells.
    n_nonzero : int, sequence of int, or "auto", optional
        The number of genes in each component. The default is 30, or as many as can have a loading.
    nonnegative, standardize, covariance
        As in `SparseComponents`.
    covariates : str, list of str or table, optional
        What to regress out first: names in ``obs``, such as a batch.
    sample_weight : str or array, optional
        Each cell's weight, or the name of a column of ``obs``.
    groups : str or array, optional
        Each cell's sampling unit, such as its donor, or the name of a column of ``obs``.
    labels : str, list of str or table, optional
        Names in ``obs``, such as a cell type, to test each component against.
    statistics : bool
        Compute p-values and confidence intervals for the genes. It needs the cells in memory.
    n_resamples : int
        The number of bootstrap resamples for ``statistics``. With 0, there are no intervals.
    layer : str, optional
        The layer to use instead of ``X``.
    mask_var : str, boolean array or None
        The candidate genes: a column of ``var``, a mask, or None for all. The default is
        ``var["highly_variable"]`` if that exists.
    key_added : str
        The name of the results. With "pca" they replace those of ``scanpy.pp.pca``, including
        ``varm["PCs"]``, so that scanpy's PCA plots show them.
    dtype : data type
        Of the scores.
    copy : bool
        Return a copy with the results, and leave ``adata`` unchanged.

    Returns
    -------
    AnnData or None
        The scores are in ``obsm["X_" + key_added]``, and the loadings in ``varm[key_added]``, with
        zeros outside the mask. ``uns[key_added]`` has ``variance``, ``variance_ratio``,
        ``adjusted_variance_ratio``, ``pca_variance_ratio``, ``strength``, ``effective_n_samples``
        and ``params``. With ``labels`` it has ``label_associations``, and with ``statistics``
        ``loading_statistics``: the tables of `compute_label_associations` and
        `compute_loading_statistics`, with categorical text columns.

    Examples
    --------
    >>> import anndata
    >>> from fps_admm import tl
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 50))
    >>> X[:, :3] += 2 * rng.standard_normal((200, 1))
    >>> adata = anndata.AnnData(X)
    >>> tl.sparse_pca(adata, 1, n_nonzero=3)
    >>> adata.obsm["X_spca"].shape, np.flatnonzero(adata.varm["spca"]).tolist()
    ((200, 1), [0, 1, 2])
    """
    table, input_params = _select_table(adata, layer, mask_var)
    if covariance == "precomputed":
        raise InputError(Parameter("covariance", covariance), " has no cells to score.")
    params: dict[str, Any] = {
        "nonnegative": nonnegative,
        "standardize": standardize,
        "covariance": covariance,
    }
    adata = adata.copy() if copy else adata
    model = _DefaultSizeComponents(n_comps, n_nonzero=n_nonzero, **params)  # type: ignore[arg-type]
    row_data = {"covariates": covariates, "sample_weight": sample_weight, "groups": groups}
    model.fit(table, **row_data)
    tables = _compute_tables(model, table, None, row_data, labels, statistics, n_resamples)
    params |= input_params | _select_obs_names(sample_weight=sample_weight, groups=groups)
    params["n_nonzero"] = model.n_nonzero_
    key = "spca" if key_added is None else key_added
    _store_model(adata, key, model, table, covariates, dtype, params)
    adata.uns[key] |= tables
    return adata if copy else None


def contrastive_pca(
    adata: AnnData,
    by: str,
    n_comps: int = 2,
    *,
    target: Any = None,
    alpha: float | str = "auto",
    n_nonzero: int | Sequence[int] | str = "auto",
    standardize: bool = False,
    covariates: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    labels: Any = None,
    statistics: bool = False,
    n_resamples: int = 200,
    layer: str | None = None,
    mask_var: ArrayLike | str | _Default | None = _Default.HIGHLY_VARIABLE,
    key_added: str = "cpca",
    dtype: DTypeLike = "float32",
    copy: bool = False,
) -> AnnData | None:
    """Find sparse components that vary more in the target cells than in the others.

    Parameters
    ----------
    adata : AnnData
    by : str
        The column of ``obs`` that divides the cells.
    n_comps, alpha, n_nonzero, standardize
        As in `ContrastivePCA`, whose ``n_components`` is ``n_comps``.
    target : optional
        The value of ``by`` in the target cells. All other cells are the background. By default,
        ``by`` has two values, and the larger marks the target.
    covariates, sample_weight, groups, labels, statistics, n_resamples
        As in `sparse_pca`.
    layer, mask_var, key_added, dtype, copy
        As in `sparse_pca`.

    Returns
    -------
    AnnData or None
        The results are stored as by `sparse_pca`, with scores for all cells. ``uns[key_added]``
        also has ``alpha``, ``target_variance_ratio`` and ``contrast_strength``.
    """
    table, params = _select_table(adata, layer, mask_var)
    y = _select_target_cells(table, by, target)
    adata = adata.copy() if copy else adata
    model = ContrastivePCA(n_comps, alpha=alpha, n_nonzero=n_nonzero, standardize=standardize)
    row_data = {"covariates": covariates, "sample_weight": sample_weight, "groups": groups}
    model.fit(table, y, **row_data)
    tables = _compute_tables(model, table, y, row_data, labels, statistics, n_resamples)
    params |= _select_obs_names(sample_weight=sample_weight, groups=groups)
    params |= {
        "by": by,
        "target": target,
        "standardize": standardize,
        "n_nonzero": model.n_nonzero_,
    }
    _store_model(adata, key_added, model, table, covariates, dtype, params)
    adata.uns[key_added] |= tables | {
        "alpha": model.alpha_,
        "target_variance_ratio": model.variance_ratio_,
        "contrast_strength": model.contrast_strength_,
    }
    return adata if copy else None


def compare_covariances(
    adata: AnnData,
    by: str,
    *,
    target: Any = None,
    n_permutations: int = 999,
    groups: Any = None,
    covariates: Any = None,
    layer: str | None = None,
    mask_var: ArrayLike | str | _Default | None = _Default.HIGHLY_VARIABLE,
    n_jobs: int | None = None,
    random_state: int = 0,
    key_added: str = "covariance_test",
    copy: bool = False,
) -> AnnData | None:
    """Test whether the target cells and the others have the same covariance matrix.

    Parameters
    ----------
    adata, by, target
        As in `contrastive_pca`.
    n_permutations, groups, covariates, n_jobs, random_state
        As in `fps_admm.compare_covariances`. Give the donors as ``groups``.
    layer, mask_var, key_added, copy
        As in `sparse_pca`.

    Returns
    -------
    AnnData or None
        ``uns[key_added]`` has the fields of `CovarianceTestResult`, with ``loadings`` as a
        DataFrame, and ``params``.
    """
    table, params = _select_table(adata, layer, mask_var)
    result = two_sample.compare_covariances(
        table,
        _select_target_cells(table, by, target),
        n_permutations=n_permutations,
        groups=groups,
        covariates=covariates,
        n_jobs=n_jobs,
        random_state=random_state,
    )
    params |= _select_obs_names(by=by, groups=groups, covariates=covariates)
    adata = adata.copy() if copy else adata
    adata.uns[key_added] = vars(result) | {
        "loadings": result.loadings.to_frame(),
        "n_samples": np.array(result.n_samples),
        "n_units": np.array(result.n_units),
        "params": {name: value for name, value in params.items() if value is not None},
    }
    if target is not None:
        adata.uns[key_added] |= {"target": target, "background": "rest"}
    return adata if copy else None


def _select_target_cells(table: LabeledArray, by: str, target: Any) -> Any:
    """Return ``y``: the name ``by``, or a mask of the cells in which it equals ``target``."""
    labels = align_rows(by, table, "by").iloc[:, 0]
    if target is None:
        return by
    if not (labels == target).any():
        values = labels.dropna().unique().tolist()
        raise InputError(Parameter("target", target), f" is not a value of {by!r}: {values}.")
    return np.where(labels.isna(), np.nan, (labels == target).fillna(False).astype(float))


class _DefaultSizeComponents(SparseComponents):
    """`SparseComponents` for which None selects a default size that the data can satisfy."""

    def _validate_parameters(self) -> None:
        self._resolve_defaults(DEFAULT_COMPONENT_COUNT, 1)._validate_parameters()

    def _find_components(self, training: TrainingData, start: WarmStart | None) -> MethodResult:
        feature_count = len(training.estimate.varying_indices)
        max_rank = max(int(training.estimate.sample_size or 0) - 1, 1)
        model = self._resolve_defaults(
            min(DEFAULT_COMPONENT_COUNT, feature_count, max_rank),
            min(DEFAULT_NONZERO_COUNT, feature_count),
        )
        model._requires_exact_sizes = self.n_nonzero is not None
        return model._find_components(training, start)

    def _restrict_parameters(
        self, estimate: CovarianceEstimate, features: np.ndarray
    ) -> dict[str, Any]:
        return {} if self.n_nonzero is None else super()._restrict_parameters(estimate, features)

    def _resolve_defaults(self, component_count: int, nonzero_count: int) -> SparseComponents:
        defaults: dict[str, Any] = {"n_components": component_count, "n_nonzero": nonzero_count}
        given = {name: value for name, value in self.get_params().items() if value is not None}
        return SparseComponents(**defaults | given)


def _select_table(
    adata: AnnData, layer: str | None, mask_var: ArrayLike | str | _Default | None
) -> tuple[LabeledArray, dict[str, Any]]:
    """Return the matrix and the genes to fit, and the entries of ``params`` that record them."""
    if not hasattr(adata, "obsm"):
        raise InputError(
            f"adata must be an AnnData, got {type(adata).__name__}. Use an estimator for that."
        )
    X = adata.X if layer is None else adata.layers.get(layer)
    if X is None:
        source = "X" if layer is None else f"layer {layer!r}"
        raise InputError(f"adata has no {source}. Its layers are {list(adata.layers)}.")
    if isinstance(mask_var, _Default):
        mask_var = mask_var.value if mask_var.value in adata.var else None
    gene_indices = np.flatnonzero(_resolve_mask(adata, mask_var))
    table = LabeledArray(X, adata.var_names, adata.obs_names, adata.obs, gene_indices)
    stored_mask = mask_var if isinstance(mask_var, str | None) else np.asarray(mask_var)
    return table, {"layer": layer, "mask_var": stored_mask}


def _resolve_mask(adata: AnnData, mask_var: ArrayLike | str | None) -> np.ndarray:
    if mask_var is None:
        return np.ones(adata.n_vars, bool)
    if isinstance(mask_var, str) and mask_var not in adata.var:
        raise InputError(f"mask_var={mask_var!r} is not in var, which has {list(adata.var)}.")
    mask = np.asarray(adata.var[mask_var] if isinstance(mask_var, str) else mask_var)
    if mask.dtype != bool or mask.shape != (adata.n_vars,):
        raise InputError(
            f"mask_var must be True or False for each of the {adata.n_vars:,} genes, got values "
            f"of type {mask.dtype} and shape {mask.shape}."
        )
    if not mask.any():
        raise InputError("mask_var leaves no gene: all its values are False.")
    return mask


def _select_obs_names(**arguments: Any) -> dict[str, str]:
    """Return the per-cell arguments that were given as names of ``obs`` columns."""
    return {name: value for name, value in arguments.items() if isinstance(value, str)}


def _compute_tables(
    model: BaseSparsePCA,
    table: LabeledArray,
    y: Any,
    row_data: dict[str, Any],
    labels: Any,
    statistics: bool,
    n_resamples: int,
) -> dict[str, pd.DataFrame]:
    """Return the requested tables. Text is categorical, in which h5ad can store a missing value."""
    check_choice("statistics", statistics, (False, True))
    tables = {}
    if labels is not None:
        tables["label_associations"] = compute_label_associations(model, table, labels, **row_data)
    if statistics:
        tables["loading_statistics"] = compute_loading_statistics(
            model, table, y=y, n_resamples=n_resamples, **row_data
        )
    for frame in tables.values():
        for name, column in frame.select_dtypes("str").items():
            frame[name] = pd.Categorical(column, column.dropna().unique().astype(object))
    return tables


def _store_model(
    adata: AnnData,
    key: str,
    model: BaseSparsePCA,
    table: LabeledArray,
    covariates: Any,
    dtype: DTypeLike,
    params: dict[str, Any],
) -> None:
    """Write the scores, loadings and summary of a model that was fitted to ``table``."""
    scores = model.set_output(transform="default").transform(table, covariates)
    loadings = np.zeros((adata.n_vars, model.n_components_))
    loadings[table.used] = model.components_.T
    params = params | {"covariates": model.covariate_names_ or None}
    adata.obsm[f"X_{key}"], adata.varm[key] = scores.astype(dtype, copy=False), loadings
    if key == "pca":
        adata.varm["PCs"] = loadings.copy()
    adata.uns[key] = {
        "params": {name: value for name, value in params.items() if value is not None},
        "variance": model.explained_variance_,
        "variance_ratio": model.explained_variance_ratio_,
        "adjusted_variance_ratio": model.adjusted_variance_ratio_,
        "pca_variance_ratio": model.pca_variance_ratio_,
        "strength": model.strength_,
        "effective_n_samples": model.effective_n_samples_,
    }
