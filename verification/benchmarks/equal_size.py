"""Each peer against our estimators, at the number of variables that the peer selected."""

from pathlib import Path

import numpy as np
import pandas as pd

from fps_admm import BestSubsetPCA, FantopePCA, SparseComponents
from fps_admm.linalg.matrix import DenseMatrix
from fps_admm.search.adjusted_variance import compute_adjusted_variances
from fps_admm.search.components.ascent import refit_loadings

from .baselines import BaselineRunner, Split, make_splits, summarize_scores
from .cases import load_dataset

EXPRESSION_DATASETS = ("colon", "srbct", "lymphoma", "prostate", "nci60")  # By ascending p.
SIZES = (33, 33, 34)


def compute_adjusted_variance_ratio(X: np.ndarray, V: np.ndarray) -> float:
    """Return the adjusted variance of the unit rows V, over the total variance of centered X."""
    scores = X @ V.T
    return float(compute_adjusted_variances(scores.T @ scores).sum() / np.sum(X**2))


def build_tables(data_dir: Path, baselines: BaselineRunner) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the comparison at an equal total, and that with SparsePCA at equal sizes."""
    totals, per_component, peers = {}, {}, list(baselines.installed)
    for name in EXPRESSION_DATASETS:
        splits = make_splits(load_dataset(name, data_dir), standardize=False)
        for peer in list(peers):
            fits = list(
                zip(splits, (V for V, _ in baselines.iter_fits(peer, splits, SIZES)), strict=False)
            )
            if not fits:
                peers.remove(peer)  # It would also time out on the wider data sets.
                continue
            totals[peer, name] = _summarize_splits([_compare_at_equal_total(*fit) for fit in fits])
            if peer == "SparsePCA":
                per_component[name] = _summarize_splits(
                    [_compare_at_equal_sizes(*fit) for fit in fits]
                )
    return pd.DataFrame(totals).T.sort_index(
        kind="stable", level=0, sort_remaining=False
    ), pd.DataFrame(per_component).T


def _summarize_splits(results: list[dict[str, float]]) -> dict[tuple[str, str], float]:
    pairs = {name: summarize_scores([result[name] for result in results]) for name in results[0]}
    sides = ("all rows", "held out")
    return {(side, name): pair[i] for i, side in enumerate(sides) for name, pair in pairs.items()}


def _compare_at_equal_total(split: Split, V: np.ndarray) -> dict[str, float]:
    """Score three supports of equal size, each by the PCA of its training columns."""
    k, peer_support = len(V), np.flatnonzero(V.any(axis=0))
    supports = {
        "peer": peer_support,
        "FantopePCA": FantopePCA(k, max_features=len(peer_support))
        .fit(split.train)
        .get_support(True),
        "BestSubsetPCA": BestSubsetPCA(k, n_features=len(peer_support))
        .fit(split.train)
        .get_support(True),
    }
    ratios = {"variables": float(len(peer_support))}
    for name, support in supports.items():
        axes = np.linalg.svd(split.train[:, support], full_matrices=False)[2][:k]
        ratios[name] = float(np.sum((split.test[:, support] @ axes.T) ** 2) / np.sum(split.test**2))
    return ratios


def _compare_at_equal_sizes(split: Split, V: np.ndarray) -> dict[str, float]:
    """Refit the peer's loadings without shrinkage, and fit ours with the same sizes."""
    V = V[V.any(axis=1)]
    V = V[np.argsort(-np.linalg.norm(split.train @ V.T, axis=0))]
    sizes, support_mask = np.count_nonzero(V, axis=1), V.any(axis=0)
    columns = split.train[:, support_mask]
    V[:, support_mask] = refit_loadings(
        DenseMatrix(columns.T @ columns), V[:, support_mask], nonnegative=False
    )
    our_loadings = SparseComponents(len(V), n_nonzero=sizes).fit(split.train).components_
    return {
        "loadings": float(sizes.sum()),
        "peer": compute_adjusted_variance_ratio(split.test, V),
        "SparseComponents": compute_adjusted_variance_ratio(split.test, our_loadings),
    }
