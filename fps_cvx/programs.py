"""The programs (3), (4), (14) and (22) in CVXPY, to be read beside the paper."""

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from .penalties import L1, GroupLasso, Penalty, get_penalty_arguments
from .problem import Problem


class PenaltyTerm(NamedTuple):
    """A penalty of H, the constraints that it needs, and a function that reads their dual D."""

    value: cp.Expression
    constraints: list[cp.Constraint]
    get_dual: Callable[[], np.ndarray]


def build_fantope_constraints(H: cp.Variable, k: float) -> list[cp.Constraint]:
    """Return the constraints ``0 <= H <= I`` and ``tr H = k``."""
    below_identity = [H << np.eye(H.shape[0])] if k > 1 else []  # For k <= 1 the rest implies it.
    return [H >> 0, *below_identity, cp.trace(H) == k]


def build_program(
    S: np.ndarray, problem: Problem
) -> tuple[cp.Problem, cp.Variable, Callable[[], tuple[float, np.ndarray]]]:
    """Return the program, its variable H, and a function that reads ``(rho, D)`` once solved.

    (3)   maximise <S,H> - rho*|H|_1                     over the Fantope
    (4)   maximise <S,H> - rho*|H|_1 - tau/2*|H|_F^2     over the Fantope
    (14)  maximise <S,H>                                 over the Fantope, with |H|_1 <= R
    (22)  is (3) with H zero outside J x J, which is (3) for the block S_JJ: pass that block.

    A weighted or group penalty replaces |H|_1.
    """
    H = cp.Variable(S.shape, symmetric=True)
    penalty = _build_penalty_term(H, problem.k, problem.penalty)

    objective = cp.sum(cp.multiply(S, H))
    constraints = [*build_fantope_constraints(H, problem.k), *penalty.constraints]
    if problem.radius is None:
        objective -= problem.rho * penalty.value
    else:
        constraints.append(penalty.value <= problem.radius)
    if problem.tau > 0:
        # Given H itself, CVXPY 1.6 gets the squares of a symmetric variable wrong.
        objective -= problem.tau / 2 * cp.sum_squares(cp.vec(H, order="F"))

    def get_multipliers() -> tuple[float, np.ndarray]:
        rho = problem.rho if problem.radius is None else float(constraints[-1].dual_value)
        return max(rho, 0.0), penalty.get_dual()

    return cp.Problem(cp.Maximize(objective), constraints), H, get_multipliers


def _build_penalty_term(H: cp.Variable, k: float, penalty: Penalty) -> PenaltyTerm:
    if isinstance(penalty, L1):
        return _build_l1_term(H, k, penalty.weights)
    Y = cp.Variable(H.shape)  # A copy of H, since the multiplier of Y == H is the dual.
    value = (
        _build_group_lasso(Y, penalty) if isinstance(penalty, GroupLasso) else _build_row_norm(Y)
    )
    copy_constraint = H == Y
    return PenaltyTerm(value, [copy_constraint], lambda: np.asarray(copy_constraint.dual_value))


def _build_l1_term(H: cp.Variable, k: float, w: np.ndarray | None) -> PenaltyTerm:
    """State ``sum(w[i] * w[j] * abs(H[i, j]))``.

    On the Fantope, |H|_1 = k + 2*sum(|H_ij| for i < j). The absolute values are written out as t,
    because the multipliers of these two constraints are the dual Z of (17).
    """
    i, j = np.triu_indices(H.shape[0], 1)
    t = cp.Variable(len(i))
    upper_constraint, lower_constraint = H[i, j] <= t, -H[i, j] <= t
    value = k + 2 * cp.sum(t) if w is None else w**2 @ cp.diag(H) + 2 * (w[i] * w[j]) @ t

    def get_dual() -> np.ndarray:
        D = np.zeros(H.shape)
        D[i, j] = D[j, i] = (upper_constraint.dual_value - lower_constraint.dual_value) / 2
        return D

    return PenaltyTerm(value, [upper_constraint, lower_constraint], get_dual)


def _build_group_lasso(Y: cp.Variable, penalty: GroupLasso) -> cp.Expression:
    """State ``sum(w[g] * w[h] * norm(Y[g, h]))`` over all ordered pairs of groups."""
    w = get_penalty_arguments(penalty)["weights"]
    assert w is not None
    group_indices = [np.flatnonzero(penalty.groups == g) for g in range(len(w))]
    # CVXPY is slow with many atoms, so all blocks with as many entries share one.
    by_size: dict[int, list[tuple[float, np.ndarray]]] = {}
    for g, rows in enumerate(group_indices):
        for h, cols in enumerate(group_indices):
            entries = np.add.outer(rows * Y.shape[0], cols).ravel()
            by_size.setdefault(len(entries), []).append((w[g] * w[h], entries))
    y, terms = cp.vec(Y, order="C"), []
    for size, blocks in by_size.items():
        scales, entries = map(np.array, zip(*blocks, strict=True))
        stacked = cp.reshape(y[entries.ravel()], (len(blocks), size), order="C")
        terms.append(scales @ cp.norm(stacked, 2, axis=1))
    return cp.sum(cp.hstack(terms))


def _build_row_norm(Y: cp.Variable) -> cp.Expression:
    """State ``sum(norm(Y[i]))`` over the rows."""
    return cp.sum(cp.norm(Y, 2, axis=1))
