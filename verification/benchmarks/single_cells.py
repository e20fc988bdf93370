"""Sparse components of sorted blood cells: their agreement with cell types, and their cost."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

from fps_admm import SparseComponents

from .timing import measure_peak_megabytes, time_call

ROW_TOTAL = 10_000


def load_counts(data_dir: Path) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the counts of pbmc_facs, and each cell's population."""
    from anndata import read_h5ad

    with warnings.catch_warnings(action="ignore"):  # Nine gene names are duplicates.
        cells = read_h5ad(data_dir / "pbmc_facs.h5ad")
    return sparse.csr_array(cells.X, dtype=float), np.asarray(cells.obs["subpop"], str)


def load_cells(data_dir: Path) -> tuple[sparse.csr_array, np.ndarray]:
    """Return `load_counts`, with each row scaled to `ROW_TOTAL` and then log1p-transformed."""
    counts, populations = load_counts(data_dir)
    scaled = sparse.csr_array(sparse.diags_array(ROW_TOTAL / counts.sum(axis=1)) @ counts)
    return scaled.log1p(), populations


def select_variable_genes(X: sparse.csr_array, count: int = 2000) -> np.ndarray:
    """Return the columns of largest variance, as a dense array."""
    variances = (X * X).mean(axis=0) - X.mean(axis=0) ** 2
    return X[:, np.sort(np.argsort(-variances)[:count])].toarray()


def score_populations(X: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """Return each population's best AUC on one of ten scores, and the accuracy from all ten."""
    models = {
        "non-negative, 10 x 30": SparseComponents(10, n_nonzero=30, nonnegative=True),
        "PCA, 10 x 2000": PCA(10, random_state=0),
    }
    rows = {}
    for name, model in models.items():
        scores = model.fit_transform(X)
        rows[name] = {
            label: _compute_best_auc(labels == label, scores) for label in np.unique(labels)
        }
        classifier = LogisticRegression(max_iter=2000)
        rows[name]["accuracy"] = cross_val_score(classifier, scores, labels).mean()
    return pd.DataFrame(rows).T


def _compute_best_auc(is_member: np.ndarray, scores: np.ndarray) -> float:
    return max(roc_auc_score(is_member, sign * score) for score in scores.T for sign in (1, -1))


def measure_all_genes(X: sparse.csr_array) -> pd.DataFrame:
    """Return the cost of 30 components of 30 genes, from the sparse table of every gene."""
    model = SparseComponents(30, n_nonzero=30)
    row = {
        "seconds": time_call(lambda: model.fit(X))[0],
        "peak MB": measure_peak_megabytes(lambda: model.fit(X)),
        "adjusted variance": model.adjusted_variance_ratio_.sum(),
    }
    return pd.DataFrame(row, index=[f"{X.shape[0]} x {X.shape[1]}"])
