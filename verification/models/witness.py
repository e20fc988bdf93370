"""The primal-dual witness (22)-(26), built as the proof of Theorem 1 builds it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import polar

import fps_admm
from fps_cvx import Certificate, Solution, certify
from fps_cvx.intervals import IntervalArray

from .conditions import Instance
from .estimators import pca
from .inequality import Inequality
from .matrices import (
    clear_diagonal,
    compute_eigengap,
    compute_l1_norm,
    compute_max_norm,
    embed_block,
)

ENTRY_TOL = 1e-5  # Of the entries of a solution to (22) at a gap near rounding.


@dataclass(frozen=True, eq=False)
class Witness:
    """A candidate pair (H, Z) for (3), with H supported on J.

    Attributes
    ----------
    instance : Instance
    restricted : Solution
        Of (22).
    Q : ndarray of shape (s, s)
        The rotation of Lemma 2.
    """

    instance: Instance
    restricted: Solution
    Q: np.ndarray

    @property
    def H(self) -> np.ndarray:
        """The solution of (22)."""
        return self.restricted.H

    @cached_property
    def Z(self) -> np.ndarray:
        """The dual (23)-(25)."""
        population, S, rho = self.instance.population, self.instance.S, self.instance.rho
        J, complement = population.J, np.delete(np.arange(population.p), population.J)
        Z = clear_diagonal(S - population.Sigma) / rho  # (25)
        Z[np.ix_(J, complement)] = (
            S[np.ix_(J, complement)] - self.Q @ population.cross.T
        ) / rho  # (24)
        Z[np.ix_(complement, J)] = Z[np.ix_(J, complement)].T
        Z[np.ix_(J, J)] = self.restricted.Z[np.ix_(J, J)]  # (23)
        return Z

    @property
    def matrix(self) -> np.ndarray:
        """The matrix (26), ``S - rho*Z``."""
        return self.instance.S - self.instance.rho * self.Z

    @property
    def signal(self) -> np.ndarray:
        """The part (32) of `matrix`: Sigma, rotated by Q."""
        population = self.instance.population
        rotation = np.eye(population.p) + embed_block(
            self.Q - np.eye(population.s), population.J, population.p
        )
        return rotation @ population.Sigma @ rotation.T

    @property
    def gap(self) -> float:
        """The eigengap of (26), in Lemma 3. It is also the largest tau in (30)."""
        return compute_eigengap(self.matrix, self.instance.k)

    @property
    def conditions(self) -> dict[str, Inequality]:
        """The KKT conditions, and the gap that makes the solution unique."""
        H, M = self.H, self.matrix
        return {
            "(19)": Inequality(
                compute_l1_norm(clear_diagonal(H)) - float(np.vdot(self.Z, H)), "<=", ENTRY_TOL
            ),
            "(20)": Inequality(compute_max_norm(self.Z), "<=", 1.0, 1e-9),
            "(21)": Inequality(compute_max_norm(H - pca(M, self.instance.k)), "<=", ENTRY_TOL),
            "Lemma 3": Inequality(self.gap, ">", ENTRY_TOL * self.instance.population.gap),
        }

    @property
    def valid(self) -> bool:
        """Whether the pair shows, up to tolerances, that H is the only solution of (3)."""
        return all(condition.holds for condition in self.conditions.values())

    @cached_property
    def certificate(self) -> Certificate:
        """The rigorous certificate of (22). If `proved`, it holds for the solution of (3) too."""
        instance = self.instance
        arguments = instance.S, instance.k, instance.rho, self.H, self.Z
        return certify(*arguments, support=instance.population.J, rigorous=True)

    @cached_property
    def proved(self) -> bool:
        """Whether (3) provably has one solution, a rank-k projector that is zero outside J.

        The proof is in interval arithmetic. It extends an exact optimal pair (H*, Z*) of (22), of
        which only bounds are known, to an exact witness. docs/theorems.md has the argument.
        """
        distance = self.certificate.distance_bound
        if not distance < 1:
            return False
        exact, rounded = IntervalArray.from_exact, IntervalArray.from_rounded
        J, k = self.instance.population.J, self.instance.k
        complement = np.delete(np.arange(len(self.H)), J)
        JJ, cross = np.ix_(J, J), np.ix_(J, complement)
        unit = max(compute_max_norm(self.instance.S), self.instance.rho)
        S = rounded(self.instance.S / unit).symmetrize_matrix()
        rho = rounded(self.instance.rho / unit)

        # On J x J, Z* is the sign of H* where that is provably nonzero, and otherwise in [-1, 1].
        H = self.H[JJ]
        is_nonzero = np.abs(H) > distance
        Z, Z_radius = ((self.Z + self.Z.T) / 2).clip(-1, 1), np.zeros(self.Z.shape)
        Z[JJ], Z_radius[JJ] = np.sign(H) * is_nonzero, ~is_nonzero
        M = S - rho * IntervalArray(clear_diagonal(Z), clear_diagonal(Z_radius))

        # Between J and the rest, (I - H*) B replaces the computed block B. Z must stay feasible.
        B = M.midpoint[cross]
        projected = exact(B) - IntervalArray(H, np.full(H.shape, distance)) @ B
        if not ((S[cross] - projected).magnitude <= rho.lower).all():
            return False
        for target, block in ((M.midpoint, projected.midpoint), (M.radius, projected.radius)):
            target[cross] = target.T[cross] = block
        return bool(M[JJ].bound_eigenvalues().lower[k - 1] > M.bound_eigenvalues().upper[k])


def witness(instance: Instance, solve: Callable[..., Solution] | None = None) -> Witness:
    """Build the witness. It may be valid where Theorem 1's conditions fail, but needs (SPS).

    Parameters
    ----------
    instance : Instance
        Sigma, S, k and rho.
    solve : callable, optional
        ``solve(S, k, rho, support=J)`` solves (22). The default is `fps_admm.solve`, at 1e-12.

    Returns
    -------
    Witness
        The candidate pair, with its conditions.

    Examples
    --------
    >>> from verification.models import toy
    >>> candidate = witness(Instance(toy(0.02), toy(0.02), k=1, rho=0.3))
    >>> candidate.valid, candidate.proved, candidate.certificate.proved_support
    (True, True, (0, 1))
    """
    population, S, k, rho = instance.population, instance.S, instance.k, instance.rho
    if not instance.holds("(SPS)"):
        raise ValueError(
            f"The witness needs (SPS), but eigenvalues {k} and {k + 1} of Sigma are equal."
        )
    if solve is None:
        restricted = fps_admm.solve(S, k, rho, support=population.J, tol=1e-12)
    else:
        restricted = solve(S, k, rho, support=population.J)

    JJ = np.ix_(population.J, population.J)
    return Witness(
        instance,
        restricted,
        compute_nearest_rotation(population.Pi[JJ], pca((S - rho * restricted.Z)[JJ], k)),
    )


def compute_nearest_rotation(P: np.ndarray, P_hat: np.ndarray) -> np.ndarray:
    """Return the orthogonal Q nearest to I with ``Q P Q' = P_hat``, for projectors of one rank."""
    # Unlike a product of eigenbases, the polar factor depends on no choice of signs.
    identity = np.eye(len(P))
    return polar(P_hat @ P + (identity - P_hat) @ (identity - P))[0]
