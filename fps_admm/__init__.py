"""Sparse PCA by Fantope projection and selection: the fast solver, and the estimators on it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fps_cvx import ConvergenceWarning, Solution, TieWarning
    from fps_cvx.fantope import project_fantope

    from . import plots, tl
    from .analysis.label_associations import compute_label_associations
    from .analysis.loading_statistics import compute_loading_statistics
    from .analysis.matching import match_components
    from .analysis.reliability import compute_scale_statistics
    from .analysis.stability import stability_selection
    from .analysis.two_sample import CovarianceTestResult, compare_covariances
    from .data.preprocessing import Preprocessing
    from .estimator.best_subset import BestSubsetPCA
    from .estimator.contrastive import ContrastivePCA
    from .estimator.cv import FantopePCACV
    from .estimator.pca import FantopePCA
    from .estimator.persistence import load, save
    from .estimator.sparse_components import SparseComponents
    from .inference.fit_warnings import NoiseWarning
    from .solver import solve, solve_constrained, solve_max_features, solve_path

__all__ = [
    "BestSubsetPCA",
    "ContrastivePCA",
    "ConvergenceWarning",
    "CovarianceTestResult",
    "FantopePCA",
    "FantopePCACV",
    "NoiseWarning",
    "Preprocessing",
    "Solution",
    "SparseComponents",
    "TieWarning",
    "compare_covariances",
    "compute_label_associations",
    "compute_loading_statistics",
    "compute_scale_statistics",
    "load",
    "match_components",
    "plots",
    "project_fantope",
    "save",
    "solve",
    "solve_constrained",
    "solve_max_features",
    "solve_path",
    "stability_selection",
    "tl",
]
_MODULE_BY_NAME = {
    "BestSubsetPCA": ".estimator.best_subset",
    "ContrastivePCA": ".estimator.contrastive",
    "FantopePCA": ".estimator.pca",
    "FantopePCACV": ".estimator.cv",
    "NoiseWarning": ".inference.fit_warnings",
    "Preprocessing": ".data.preprocessing",
    "SparseComponents": ".estimator.sparse_components",
    "compute_label_associations": ".analysis.label_associations",
    "compute_loading_statistics": ".analysis.loading_statistics",
    "match_components": ".analysis.matching",
    "compute_scale_statistics": ".analysis.reliability",
    "stability_selection": ".analysis.stability",
    "project_fantope": "fps_cvx.fantope",
    **dict.fromkeys(["ConvergenceWarning", "Solution", "TieWarning"], "fps_cvx"),
    **dict.fromkeys(["CovarianceTestResult", "compare_covariances"], ".analysis.two_sample"),
    **dict.fromkeys(["load", "save"], ".estimator.persistence"),
    **dict.fromkeys(["solve", "solve_constrained", "solve_max_features", "solve_path"], ".solver"),
}


def __getattr__(name: str) -> object:
    """Import each name lazily, so that unused dependencies are never loaded."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in ("plots", "tl"):
        return import_module(f".{name}", __name__)
    return getattr(import_module(_MODULE_BY_NAME[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
