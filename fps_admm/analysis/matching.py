"""One-to-one alignment of the components of two models."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from fps_cvx.messages import InputError, Parameter

from ..estimator.base import BaseSparsePCA
from ..inference.diagnostics import compute_score_correlations
from ..linalg.matrix import SymmetricMatrix
from ..model.result import FitResult
from ..search.truncated_power import normalize_rows
from .refit import Refit, Refitter

MIN_MATCH_CORRELATION = 0.5  # Scores with a lower correlation belong to different components.


def match_components(reference: BaseSparsePCA, other: BaseSparsePCA) -> pd.DataFrame:
    """Find the component of ``other`` that corresponds to each component of ``reference``.

    The pairs are one to one, and maximize the total congruence: the absolute cosine between two
    loading vectors (Tucker's coefficient), on the variables that both models were fitted to.

    Parameters
    ----------
    reference, other : estimator
        Fitted or loaded models of any kind. Variables are matched by name, and a repeated name in
        order of occurrence. If neither model has names, they are matched by position.

    Returns
    -------
    DataFrame
        A row for each component of ``reference``, indexed by its name. ``component`` names the
        match in ``other``, which agrees with the reference once it is multiplied by ``sign``.
        ``congruence`` is from 0 to 1. Where no remaining component shares a selected variable,
        ``component`` is missing and the other two are 0.

    Examples
    --------
    >>> import numpy as np
    >>> from fps_admm import SparseComponents, match_components
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((400, 30))
    >>> X[:, :5] += np.repeat([3, 2], 200)[:, None] * rng.standard_normal((400, 1))
    >>> X[:, 5:10] += np.repeat([2, 3], 200)[:, None] * rng.standard_normal((400, 1))
    >>> early, late = (SparseComponents(2, n_nonzero=5).fit(half) for half in np.split(X, 2))
    >>> match_components(early, late).round(2)  # doctest: +NORMALIZE_WHITESPACE
              component  sign  congruence
    reference
    PC1             PC2     1         1.0
    PC2             PC1     1         1.0
    """
    first, second = get_fit_result(reference, "reference"), get_fit_result(other, "other")
    first_indices, second_indices = _find_shared_features(first, second)
    V = normalize_rows(first.components[:, first_indices])
    W = normalize_rows(second.components[:, second_indices])
    matches, cosines = assign_components(V @ W.T)
    names = [second.component_names[index] if index >= 0 else None for index in matches]
    columns = {
        "component": pd.array(names, dtype="str"),
        "sign": np.sign(cosines).astype(int),
        "congruence": np.minimum(np.abs(cosines), 1.0),
    }
    return pd.DataFrame(columns, pd.Index(first.component_names, dtype="str", name="reference"))


def assign_components(similarities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's column in the assignment of most absolute similarity, and that entry.

    A row without a column of non-zero similarity gets the index -1 and the entry 0.
    """
    similarities = np.nan_to_num(similarities)
    rows, columns = linear_sum_assignment(np.abs(similarities), maximize=True)
    matches, entries = np.full(len(similarities), -1), np.zeros(len(similarities))
    matches[rows], entries[rows] = columns, similarities[rows, columns]
    return np.where(entries != 0, matches, -1), entries


def align_components(
    S: SymmetricMatrix, reference: np.ndarray, V: np.ndarray, has_shared_support: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of V in the order and signs of ``reference``, and a mask of their members.

    Rows are matched by the correlation of their scores under S, and a row without a match is zero.
    A weak match has no members. With ``has_shared_support``, a variable is a member only of the
    component in which its loading is largest.
    """
    if not V.any() or not len(reference):
        return np.zeros(reference.shape), np.zeros(reference.shape, bool)
    both, k = np.vstack([reference, V]), len(reference)
    support = np.flatnonzero(both.any(axis=0))
    covariance = S.take(support).multiply_rows(both[:, support]) @ both[:, support].T
    R = compute_score_correlations(covariance, covariance.diagonal(), covariance.diagonal())
    matches, correlations = assign_components(R[:k, k:])
    is_member = V != 0
    if has_shared_support:
        is_member &= np.abs(V) == np.abs(V).max(axis=0)
    is_match = np.abs(correlations[:, None]) >= MIN_MATCH_CORRELATION
    return np.sign(correlations)[:, None] * V[matches], is_member[matches] & is_match


def count_selections(refitter: Refitter, reference: np.ndarray, refits: list[Refit]) -> np.ndarray:
    """Return the number of ``refits`` in which each variable belongs to each reference row."""
    S, varying = refitter.training.estimate.matrix, refitter.training.estimate.varying_indices
    counts, has_shared_support = np.zeros(reference.shape), refitter.estimator._has_shared_support
    for refit in refits:
        V = refit.components.toarray()[:, varying]
        counts[:, varying] += align_components(S, reference[:, varying], V, has_shared_support)[1]
    return counts


def get_fit_result(model: object, parameter_name: str) -> FitResult:
    """Return the result of a fitted estimator, or raise an error that names the parameter."""
    if not isinstance(model, BaseSparsePCA):
        raise InputError(
            Parameter(parameter_name),
            f" must be a fitted estimator of fps_admm, got {type(model).__name__}.",
        )
    return model.get_result()


def _find_shared_features(first: FitResult, second: FitResult) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices, in each model, of the variables that both have."""
    if first.schema.feature_names is None or second.schema.feature_names is None:
        has_names = first.schema.feature_names is not second.schema.feature_names
        counts = first.schema.n_features, second.schema.n_features
        if has_names or counts[0] != counts[1]:
            cause = "only one has names" if has_names else "they have no names"
            raise InputError(
                f"The {counts[0]:,} variables of reference cannot be matched to the {counts[1]:,} "
                f"of other, since {cause}. Fit both models to DataFrames."
            )
    indices = _number_occurrences(second).get_indexer(_number_occurrences(first))
    if (indices < 0).all():
        raise InputError(
            "reference and other have no variable name in common: their first names are "
            f"{first.feature_names[0]!r} and {second.feature_names[0]!r}."
        )
    return np.flatnonzero(indices >= 0), indices[indices >= 0]


def _number_occurrences(result: FitResult) -> pd.MultiIndex:
    """Return each variable's name with the count of its earlier occurrences."""
    names = pd.Series(result.feature_names)
    return pd.MultiIndex.from_arrays([names, names.groupby(names).cumcount()])
