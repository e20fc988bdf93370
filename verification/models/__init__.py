"""The paper's models, its conditions and its primal-dual witness, for matrices of your own."""

from .conditions import Instance, Population
from .estimators import diagonal_thresholding, l0_estimator, pca
from .inequality import Inequality
from .populations import autoregressive, clique_mean, limited_correlation, spiked, toy
from .samplers import gaussian_covariance, gaussian_sigma, planted_clique, sample_covariance
from .witness import Witness, witness

__all__ = [
    "Inequality",
    "Instance",
    "Population",
    "Witness",
    "autoregressive",
    "clique_mean",
    "diagonal_thresholding",
    "gaussian_covariance",
    "gaussian_sigma",
    "l0_estimator",
    "limited_correlation",
    "pca",
    "planted_clique",
    "sample_covariance",
    "spiked",
    "toy",
    "witness",
]
