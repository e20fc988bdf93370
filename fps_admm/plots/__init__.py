"""Plots of fitted estimators. Importing this package loads matplotlib.

Each function draws on ``ax``, or on a new figure, and returns the axes. `plot_components` has
several panels, so it takes and returns a figure.
"""

from .associations import plot_label_associations
from .components import plot_components
from .loadings import plot_loadings, plot_projection
from .scores import plot_biplot, plot_scores
from .strengths import plot_strengths
from .tuning import plot_cv, plot_path
from .two_sample import plot_null_distribution

__all__ = [
    "plot_biplot",
    "plot_components",
    "plot_cv",
    "plot_label_associations",
    "plot_loadings",
    "plot_null_distribution",
    "plot_path",
    "plot_projection",
    "plot_scores",
    "plot_strengths",
]
