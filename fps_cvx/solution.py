"""The one result type of both back ends, and the warnings that come with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from .messages import FitWarning, MessagePart, Parameter, Variable, emit_warning
from .point import FantopePoint

DEFAULT_CONVERGENCE_HINT = ("Raise ", Parameter("max_iter"), " or ", Parameter("tol"), ".")
MAX_LISTED_VARIABLES = 6  # Variables in a warning.


class ConvergenceWarning(FitWarning):
    """The solver stopped before reaching ``tol``. The result is feasible, and its gap is valid."""


class TieWarning(FitWarning):
    """The problem has many solutions, so the one returned is an arbitrary choice."""


class ImplicitDual(Protocol):
    """A representation from which Z can be rebuilt."""

    def to_dense(self) -> np.ndarray:
        """Return Z as a new array."""

    def detached(self) -> ImplicitDual:
        """Return a form that holds no reference to S, or to the data behind it."""


@dataclass(frozen=True, eq=False)
class StoredDual:
    """Z itself, or None where it was too large to keep."""

    Z: np.ndarray | None

    def to_dense(self) -> np.ndarray:
        if self.Z is None:
            raise ValueError(
                "Z is rebuilt from S, which this solution no longer holds: "
                "a pickled estimator keeps no training data. Fit again to get Z."
            )
        return self.Z.copy()

    def detached(self) -> ImplicitDual:
        return self


@dataclass(frozen=True, eq=False)
class EmbeddedDual:
    """The dual of a problem on some ``columns`` of p, with zeros elsewhere."""

    inner: ImplicitDual
    columns: np.ndarray
    p: int

    def to_dense(self) -> np.ndarray:
        Z = np.zeros((self.p, self.p))
        Z[np.ix_(self.columns, self.columns)] = self.inner.to_dense()
        return Z

    def detached(self) -> ImplicitDual:
        return replace(self, inner=self.inner.detached())


@dataclass(frozen=True, eq=False, repr=False)
class Solution(FantopePoint):
    """A feasible H, with the dual Z that bounds its distance from the optimum.

    Attributes
    ----------
    H, Z : ndarray of shape (p, p)
        Built at each access. H is in the Fantope, and its rows outside ``support`` are exactly
        zero. Z is symmetric, with a zero diagonal and entries in [-1, 1]. With groups, each block
        of Z has a Frobenius norm of at most 1, and only a group of one has a zero diagonal.
    objective : float
        ``<S,H> - rho*penalty(H) - tau/2*sum(H**2)``; for (14), ``<S,H>``.
    gap : float
        The optimum lies in ``[objective, objective + gap]``, converged or not.
    support, leverage : ndarray
        The sorted indices of the selected variables, and the diagonal of H.
    p, factor, diagonal
        The number of variables. On ``support``, H is ``factor @ factor.T + diag(diagonal)``.
    dual : ImplicitDual
        The compact form from which Z is built.
    rank : int
        The rank of H. On real data it is often above k.
    k, rho, tau, radius
        The problem. For (14), ``rho`` is the multiplier; otherwise ``radius`` is None.
    restricted_to : ndarray or None
        The variables J, where this solves (22): the gap then concerns only the H that are zero
        outside them.
    weights, groups : ndarray or None
        The penalty, as `certify` takes it. The groups are numbered in their labels' sorted order.
    n_iter : int
        Iterations taken; 0 for a closed form.
    converged : bool
        Whether the gap met ``tol``.
    tied : bool
        Whether the solver detected other optimal solutions. False proves nothing.
    ties : ndarray or None
        The variables involved in the tie.
    """

    k: float
    rho: float
    tau: float
    radius: float | None
    objective: float
    gap: float
    n_iter: int
    converged: bool
    tied: bool
    dual: ImplicitDual = field(repr=False)
    restricted_to: np.ndarray | None = None
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    ties: np.ndarray | None = None

    @property
    def Z(self) -> np.ndarray:
        """The paper's dual matrix."""
        return self.dual.to_dense()

    def detached(self) -> Self:
        """Drop the reference to S, for example before pickling.

        Returns
        -------
        Solution
            The same solution. For a large p it has no Z.
        """
        return replace(self, dual=self.dual.detached())

    def embed_columns(self, columns: np.ndarray, p: int) -> Self:
        """Return the solution of (22) on ``p`` variables, given this one on ``columns``."""
        columns = np.asarray(columns)
        if len(columns) == p:
            return self
        weights, groups = self.weights, self.groups
        if groups is not None:  # The other variables form one more group, of weight 1.
            groups, weights = np.full(p, groups.max() + 1), np.append(weights, 1.0)  # type: ignore[arg-type]
            groups[columns] = self.groups
        elif weights is not None:
            weights = np.ones(p)
            weights[columns] = self.weights
        return replace(
            self,
            p=p,
            support=columns[self.support],
            dual=EmbeddedDual(self.dual, columns, p),
            restricted_to=columns if self.restricted_to is None else columns[self.restricted_to],
            weights=weights,
            groups=groups,
            ties=None if self.ties is None else columns[self.ties],
        )

    def __repr__(self) -> str:
        restriction = (
            "" if self.restricted_to is None else f", restricted to {len(self.restricted_to)}"
        )
        return (
            f"Solution({len(self.support)} of {self.p} variables{restriction}, k={self.k:g}, "
            f"rho={self.rho:g}, objective={self.objective:.8g}, gap={self.gap:.2g}, "
            f"converged={self.converged})"
        )


def collect_solution_warnings(
    solution: Solution,
    hint: Sequence[MessagePart] = DEFAULT_CONVERGENCE_HINT,
    names: Sequence[str] | None = None,
) -> list[FitWarning]:
    """Return the convergence or tie warning of ``solution``, if any, without emitting it."""
    if not solution.converged:
        return [
            ConvergenceWarning(
                f"The solver stopped after {solution.n_iter} iterations, with a gap of "
                f"{solution.gap:.3g}, which is above ",
                Parameter("tol"),
                ". The result is feasible. ",
                *hint,
            )
        ]
    if not solution.tied:
        return []
    ties = solution.support if solution.ties is None else solution.ties
    variable_parts: list[MessagePart] = []
    for j in ties[:MAX_LISTED_VARIABLES].tolist():
        variable_parts += [Variable(j, None if names is None else str(names[j])), ", "]
    variable_parts[-1] = (
        f" and {len(ties) - MAX_LISTED_VARIABLES:,} more"
        if len(ties) > MAX_LISTED_VARIABLES
        else ""
    )
    tie_hint: list[MessagePart] = ["Lower ", Parameter("rho"), " to let their covariances decide"]
    return [
        TieWarning(
            f"There is a tie at rho={solution.rho:g}: other solutions are as good as this one, "
            "so the choice among ",
            *variable_parts,
            " is arbitrary. ",
            *(tie_hint if solution.rho else ["Ask for more or fewer components"]),
            ", or set ",
            Parameter("tau"),
            " above 0 to share the weight.",
        )
    ]


def emit_solution_warnings(
    solution: Solution, hint: Sequence[MessagePart] = DEFAULT_CONVERGENCE_HINT
) -> Solution:
    """Emit the warnings of ``solution``, and return it."""
    for warning in collect_solution_warnings(solution, hint):
        emit_warning(warning)
    return solution
