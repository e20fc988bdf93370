"""The estimators that FPS is compared with. Each returns a ``p x p`` projector of rank k."""

import math
from itertools import combinations

import numpy as np

from .matrices import embed_block

MAX_SUBSET_COUNT = 500_000


def pca(S: np.ndarray, k: int) -> np.ndarray:
    """Return the projector onto the k leading eigenvectors of S.

    Parameters
    ----------
    S : ndarray of shape (p, p)
        A symmetric matrix.
    k : int
        The rank.

    Returns
    -------
    ndarray of shape (p, p)
    """
    if not 1 <= k <= len(S):
        raise ValueError(f"k must be from 1 to the number of variables, {len(S)}, got k={k}.")
    U = np.linalg.eigh(S).eigenvectors[:, -k:]
    return U @ U.T


def diagonal_thresholding(S: np.ndarray, k: int, s: int) -> np.ndarray:
    """Return `pca` on the s variables of largest variance.

    Parameters
    ----------
    S : ndarray of shape (p, p)
        A symmetric matrix.
    k : int
        The rank.
    s : int
        The number of selected variables.

    Returns
    -------
    ndarray of shape (p, p)
    """
    return compute_restricted_pca(S, k, np.argsort(-S.diagonal(), kind="stable")[:s])


def l0_estimator(S: np.ndarray, k: int, s: int) -> np.ndarray:
    """Return the projector with at most s nonzero rows that maximises ``<S,H>``, by enumeration.

    Parameters
    ----------
    S : ndarray of shape (p, p)
        A symmetric matrix.
    k : int
        The rank.
    s : int
        The number of selected variables. More than 500,000 subsets raise ValueError.

    Returns
    -------
    ndarray of shape (p, p)
    """
    if not 1 <= k <= s <= len(S):
        raise ValueError(f"l0_estimator needs 1 <= k <= s <= p, got {k=}, {s=}, p={len(S)}.")
    count = math.comb(len(S), s)
    if count > MAX_SUBSET_COUNT:
        raise ValueError(
            f"s={s} of {len(S)} variables gives {count:,} subsets; "
            f"the limit is {MAX_SUBSET_COUNT:,}."
        )
    subsets = np.array(list(combinations(range(len(S)), s)))
    values = np.linalg.eigvalsh(S[subsets[:, :, None], subsets[:, None, :]])[:, -k:].sum(axis=1)
    return compute_restricted_pca(S, k, subsets[values.argmax()])


def compute_restricted_pca(S: np.ndarray, k: int, J: np.ndarray) -> np.ndarray:
    """Return `pca` on the variables J: the oracle estimator, when J is the true support."""
    return embed_block(pca(S[np.ix_(J, J)], k), J, len(S))
