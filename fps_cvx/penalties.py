"""The penalties on H: each has a value, a projection onto its dual set, and a screening rule.

All are sums of weighted Euclidean norms, over disjoint sets of H's entries. The dual set holds the
matrices ``D = rho * scales * Z`` in which Z has a norm of at most 1 on each set.

A diagonal entry that is a set by itself is never negative, so its penalty is linear. That part is
in `diagonal_coefficients`: `evaluate_matrix` excludes it, and Z is zero there.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .checks import CACHE_BYTES, check_groups, check_weights


@dataclass(frozen=True, eq=False)
class L1:
    """``sum(w[i] * w[j] * abs(H[i, j]))``. Without weights, it is the paper's penalty.

    With ``columns``, it applies to a block whose columns have that penalty. ``diagonal`` is the
    column in which the block's first row meets the diagonal of H, if it does.
    """

    weights: np.ndarray | None = None
    columns: Self | None = None
    diagonal: int | None = 0
    _bounds: dict = field(default_factory=dict, init=False, repr=False)

    groups = None
    sizes = 1  # Of each variable's group.

    def take_variables(self, rows: np.ndarray, cols: np.ndarray | None = None) -> Self:
        """Return the penalty on these variables or, given others as ``cols``, between the two."""
        columns = None if cols is None or cols is rows else self.take_variables(cols)
        return type(self)(
            _take_weights(self.weights, rows), columns, 0 if columns is None else None
        )

    def take_rows(self, rows: np.ndarray) -> Self:
        """Return the penalty on some rows of a block that is off the diagonal."""
        return replace(self, weights=_take_weights(self.weights, rows))

    def split_row_blocks(self, A: np.ndarray) -> list[tuple[slice, Self]]:
        """Return slices of a square array's rows that fit in the cache, with their penalties."""
        block_rows = max(CACHE_BYTES // (max(len(A), 1) * A.itemsize), 1)
        if block_rows >= len(A):
            return [(slice(None), self)]
        row_slices = [slice(start, start + block_rows) for start in range(0, len(A), block_rows)]
        return [
            (rows, type(self)(_take_weights(self.weights, rows), self, rows.start))
            for rows in row_slices
        ]

    @cached_property
    def scales(self) -> np.ndarray | float:
        """``w[i] * w[j]`` for each entry."""
        return _compute_outer_product(self.weights, (self.columns or self).weights)

    @property
    def diagonal_coefficients(self) -> np.ndarray | float:
        """The factor on each diagonal entry of H that `evaluate_matrix` leaves out."""
        return 1.0 if self.weights is None else self.weights**2

    @property
    def trace_costs(self) -> np.ndarray | float:
        """For each variable, the minimum penalty for a unit of H's trace in its group."""
        return self.diagonal_coefficients

    def evaluate_matrix(self, H: np.ndarray) -> float:
        """Return the penalty, without its `diagonal_coefficients` part."""
        sizes = self._clear_diagonal(np.abs(H))
        if self.weights is None:
            return float(sizes.sum())
        right = (self.columns or self).weights
        return float(self.weights @ (sizes @ np.asarray(right, sizes.dtype)))

    def evaluate_factor(self, factor: np.ndarray) -> float:
        """Return the `evaluate_matrix` at ``factor @ factor.T``, a few rows at a time."""
        right = np.ascontiguousarray(factor.T)
        return sum(
            penalty.evaluate_matrix(factor[rows] @ right)
            for rows, penalty in self.split_row_blocks(factor)
        )

    def project_dual(self, A: np.ndarray, rho: float, out: np.ndarray | None = None) -> np.ndarray:
        """Return the point of the dual set that is nearest to ``A``."""
        if self.weights is None:
            return self._clear_diagonal(A.clip(-rho, rho, out=out))
        if (key := (rho, A.dtype)) not in self._bounds:  # Cached: ADMM projects at every iteration.
            bound = np.minimum(rho * self.scales, np.finfo(A.dtype).max).astype(A.dtype)
            self._bounds[key] = -bound, bound
        lower, upper = self._bounds[key]
        out = np.maximum(A, lower, out=out)
        return self._clear_diagonal(np.minimum(out, upper, out=out))

    def compute_critical_rho(self, S: np.ndarray) -> np.ndarray:
        """Return, for each entry of S, the smallest rho at which the dual can cancel it."""
        sizes = self._clear_diagonal(np.abs(S))
        return sizes if self.weights is None else _divide_safely(sizes, self.scales)

    def mask_active_entries(self, D: np.ndarray, rho: float) -> np.ndarray:
        """Return where D is on the boundary of the dual set. By (19), H is zero elsewhere."""
        return np.abs(D) >= rho * (1 - 1e-6) * self.scales

    def bound_critical_rho(self, bound: np.ndarray) -> np.ndarray:
        """Return b with ``critical_rho[i, j] <= b[i] * b[j]``, given such a ``bound`` on S."""
        return bound if self.weights is None else _divide_safely(bound, self.weights)

    def sum_by_group(self, values: np.ndarray) -> np.ndarray:
        """Return, for each variable, the sum of ``values`` over its group."""
        return values

    def _clear_diagonal(self, A: np.ndarray) -> np.ndarray:
        if self.diagonal is not None:
            A.flat[self.diagonal :: A.shape[1] + 1] = 0.0
        return A


@dataclass(frozen=True, eq=False)
class GroupLasso:
    """``sum(w[g] * w[h] * norm(H[g, h]))`` over all ordered pairs of groups.

    Each variable has its group's index and its group's weight. The methods are those
    of `L1`, which is this with one variable in each group.
    """

    groups: np.ndarray
    weights: np.ndarray | None = None
    columns: Self | None = None

    def take_variables(self, rows: np.ndarray, cols: np.ndarray | None = None) -> Self:
        columns = None if cols is None or cols is rows else self.take_variables(cols)
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return type(self)(groups, _take_weights(self.weights, rows), columns)

    def take_rows(self, rows: np.ndarray) -> Self:
        return replace(self.take_variables(rows), columns=self.columns)

    def split_row_blocks(self, A: np.ndarray) -> list[tuple[slice, Self]]:
        return [(slice(None), self)]  # A block of rows would split groups.

    @cached_property
    def sizes(self) -> np.ndarray:
        """For each variable, the size of its group."""
        return np.bincount(self.groups)[self.groups]

    @property
    def scales(self) -> np.ndarray | float:
        return _compute_outer_product(self.weights, (self.columns or self).weights)

    @property
    def diagonal_coefficients(self) -> np.ndarray:
        return self.trace_costs * (self.sizes == 1)

    @property
    def trace_costs(self) -> np.ndarray:
        return L1(self.weights).diagonal_coefficients / np.sqrt(
            self.sizes
        )  # Spread evenly over the group.

    def evaluate_matrix(self, H: np.ndarray) -> float:
        return float(np.sum(self._compute_block_norms(H) * self._group_scales))

    def evaluate_factor(self, factor: np.ndarray) -> float:
        return self.evaluate_matrix(factor @ factor.T)

    def project_dual(self, A: np.ndarray, rho: float, out: np.ndarray | None = None) -> np.ndarray:
        norms, radii = self._compute_block_norms(A), rho * self._group_scales
        shrink_factors = np.divide(
            radii, norms, out=np.ones(norms.shape, A.dtype), where=norms > radii
        )
        shrink_factors[self._singletons] = 0.0
        return np.multiply(A, self._expand_blocks(shrink_factors), out=out)

    def compute_critical_rho(self, S: np.ndarray) -> np.ndarray:
        unit = float(np.abs(S).max(initial=0.0)) or 1.0  # Squares could overflow.
        return self._expand_blocks(
            _divide_safely(unit * self._compute_block_norms(S / unit), self._group_scales)
        )

    def mask_active_entries(self, D: np.ndarray, rho: float) -> np.ndarray:
        is_active = self._compute_block_norms(D) >= rho * (1 - 1e-6) * self._group_scales
        return self._expand_blocks(is_active | np.eye(len(is_active), dtype=bool))

    def bound_critical_rho(self, bound: np.ndarray) -> np.ndarray:
        return L1(self.weights).bound_critical_rho(np.sqrt(self.sum_by_group(bound**2)))

    def sum_by_group(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.groups, values)[self.groups]

    @cached_property
    def _indicator_matrix(self) -> sparse.csr_array:
        count = len(self.groups)
        entries = np.ones(count, np.float32), (self.groups, np.arange(count))
        return sparse.csr_array(entries, shape=(self.groups.max(initial=-1) + 1, count))

    @cached_property
    def _group_scales(self) -> np.ndarray | float:
        left, right = (
            None if side.weights is None else side.weights[np.unique(side.groups, True)[1]]
            for side in (self, self.columns or self)
        )
        return _compute_outer_product(left, right)

    @cached_property
    def _singletons(self) -> tuple[np.ndarray, np.ndarray]:
        singletons = self.groups[(self.sizes == 1) & (self.columns is None)]
        return singletons, singletons

    def _compute_block_norms(self, A: np.ndarray) -> np.ndarray:
        norms = np.sqrt(
            (self.columns or self)._indicator_matrix @ (self._indicator_matrix @ np.square(A)).T
        ).T
        norms[self._singletons] = 0.0
        return norms

    def _expand_blocks(self, by_group: np.ndarray) -> np.ndarray:
        return by_group.take((self.columns or self).groups, axis=1).take(self.groups, axis=0)


@dataclass(frozen=True, eq=False)
class RowNorm:
    """``sum(norm(H[i]))`` over the rows, for CVXPY and the reference ADMM only.

    Its dual need not be symmetric. Only the symmetric part acts on H.
    """

    weights: None = None
    groups = None
    scales, diagonal_coefficients, trace_costs = 1.0, 0.0, 0.0

    def evaluate_matrix(self, H: np.ndarray) -> float:
        return float(np.linalg.norm(H, axis=1).sum())

    def project_dual(self, A: np.ndarray, rho: float) -> np.ndarray:
        return A * np.minimum(_divide_safely(rho, np.linalg.norm(A, axis=1, keepdims=True)), 1.0)

    def sum_by_group(self, values: np.ndarray) -> np.ndarray:
        return values


type ScreenablePenalty = L1 | GroupLasso  # The penalties that the fast solver takes.
type Penalty = ScreenablePenalty | RowNorm


def find_l1_ball_threshold(A: np.ndarray, radius: float, initial_rho: float) -> float:
    """Return the rho at which A's soft-thresholded off-diagonal has the l1 norm ``radius``."""
    sizes, rho, count = L1().compute_critical_rho(A), initial_rho, 0
    for _ in range(50):  # Newton's method on a convex, piecewise linear function.
        above = sizes > rho
        count, previous_count = int(np.count_nonzero(above)), count
        if count == previous_count > 0:
            break
        rho = max((float((sizes * above).sum()) - radius) / count, 0.0) if count else 0.0
    return rho


def build_penalty(p: int, weights: ArrayLike | None, groups: ArrayLike | None) -> ScreenablePenalty:
    """Return the penalty that a caller's ``weights`` and ``groups`` define, or raise ValueError."""
    if groups is None:
        return L1(None if weights is None else check_weights(weights, p))
    labels, group_indices, sizes = check_groups(groups, p)
    by_group = np.sqrt(sizes) if weights is None else check_weights(weights, len(sizes), labels)
    return GroupLasso(group_indices, by_group[group_indices])


def get_penalty_arguments(penalty: Penalty) -> dict[str, np.ndarray | None]:
    """Return the ``weights`` and ``groups`` that define a penalty."""
    weights = penalty.weights
    if weights is not None and penalty.groups is not None:
        weights = weights[np.unique(penalty.groups, return_index=True)[1]]
    return {"weights": weights, "groups": penalty.groups}


def project_dual(penalty: Penalty, Z: np.ndarray) -> np.ndarray:
    """Return the nearest Z that the penalty allows."""
    if not isinstance(penalty, RowNorm):
        Z = (Z + Z.T) / 2
    return replace(penalty, weights=None).project_dual(Z, 1.0)


def normalize_dual(penalty: Penalty, D: np.ndarray, rho: float) -> np.ndarray:
    """Return the Z of ``D = rho * scales * Z``, with zeros where nothing is penalised."""
    radii = rho * penalty.scales
    return np.divide(D, radii, out=np.zeros(D.shape), where=np.greater(radii, 0))


def _take_weights(weights: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if weights is None else weights[rows]


def _compute_outer_product(left: np.ndarray | None, right: np.ndarray | None) -> np.ndarray | float:
    return 1.0 if left is None or right is None else np.outer(left, right)


def _divide_safely(sizes: np.ndarray | float, scales: np.ndarray | float) -> np.ndarray:
    """Divide with 0/0 = 0, since a zero entry is cancelled at any penalty."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.fmax(np.divide(sizes, scales), 0.0)
