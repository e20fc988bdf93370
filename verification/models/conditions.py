"""The hypotheses of Theorems 1 and 2, computed: (SPS), (LCC) and (6)-(13)."""

import math
import sys
from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike

from fps_cvx.checks import check_count, check_number, check_symmetric

from .inequality import Inequality
from .matrices import compute_max_norm, compute_spectrum
from .samplers import compute_noise_rate, gaussian_sigma

RELATIVE_ROUNDING = 1e-13  # Of eigenvalues, relative to the largest.


class Population:
    """A symmetric matrix Sigma and a whole number ``k < p``, with the theorems' conditions on them.

    Parameters
    ----------
    Sigma : array of shape (p, p)
        Symmetric; it may be indefinite.
    k : int
        The dimension of the principal subspace.

    Attributes
    ----------
    eigenvalues, gap, Pi
        Sigma's spectrum, descending; ``lambda_k - lambda_{k+1}``; the top-k projector.
    J, s
        The indices of Pi's nonzero rows, and their number: all p, if the gap is zero.
    alpha : float
        The largest constant with which (LCC) holds; not positive if it fails.
    rho_max, rho_max_repaired : float
        (7), and its repaired form (7'), hold exactly for the rho below these.

    Examples
    --------
    >>> from verification.models import toy
    >>> population = Population(toy(0.02), k=1)
    >>> population.J, round(population.alpha, 3)
    (array([0, 1]), 0.353)
    """

    def __init__(self, Sigma: ArrayLike, k: int) -> None:
        self.Sigma = Sigma = check_symmetric("Sigma", Sigma)[0].copy()
        self.p, self.k = len(Sigma), check_count("k", k)
        if self.k >= self.p:
            raise ValueError(f"k must be below p={self.p}, or there is no eigengap, got k={k}.")
        g, V = np.linalg.eigh(Sigma)
        U = V[:, -self.k :]
        self.eigenvalues, self.Pi = g[::-1], U @ U.T
        self.rounding = RELATIVE_ROUNDING * compute_max_norm(g)
        gap = float(g[-self.k] - g[-self.k - 1])
        self.gap = gap = gap if gap > 10 * self.p * self.rounding else 0.0

        # Rounding rotates the eigenvectors by up to its size over the gap.
        is_relevant = gap * np.linalg.norm(U, axis=1) >= min(self.rounding, gap)
        self.J, self.s = np.flatnonzero(is_relevant), int(is_relevant.sum())
        self.block = Sigma[np.ix_(self.J, self.J)]
        self.cross = Sigma[np.ix_(~is_relevant, is_relevant)]
        max_row_norm = compute_max_norm(np.linalg.norm(self.cross, axis=1))
        self.alpha = 1 - 8 * self.s * max_row_norm / gap if gap else -math.inf
        self.half_spread = float(g[-1] - compute_spectrum(self.block)[-1]) / 2
        self.rho_max = self._compute_max_rho(8 * g[-1])
        self.rho_max_repaired = self._compute_max_rho(4 * math.sqrt(2) * self.half_spread)

    def error_bound(self, rho: float) -> float:
        """Return the right side of (10), ``4*rho*s/gap``, at the penalty ``rho``."""
        return 4 * rho * self.s / self.gap if self.gap else math.inf

    def penalty(self, n: int, sigma: float | None = None) -> float:
        """Return Theorem 2's rho.

        Parameters
        ----------
        n : int
            The sample size.
        sigma : float, optional
            The constant of the tail bound (2). The default is valid for Gaussian rows.

        Returns
        -------
        float
            ``sigma * sqrt(log p / n) / alpha``.
        """
        if self.alpha <= 0:
            raise ValueError(
                f"Theorem 2 needs (SPS) and (LCC), but Sigma has gap={self.gap:g} "
                f"and alpha={self.alpha:g}."
            )
        n = check_count("n", n, minimum=2)
        sigma = gaussian_sigma(self.Sigma, n) if sigma is None else sigma
        sigma = check_number("sigma", sigma, strict=True)
        return sigma * compute_noise_rate(self.p, n) / self.alpha

    def required_n(self, sigma: float | None = None) -> int:
        """Return the smallest sample size that meets (11), with ``sigma`` as in `penalty`."""
        if not self.conditions()["PSD"].holds:
            raise ValueError(
                "Theorem 2 needs a positive semidefinite Sigma, "
                f"got the eigenvalue {self.eigenvalues[-1]:g}."
            )
        # The Gaussian sigma falls with n, so there is no closed form.
        sizes = range(2, sys.maxsize)
        return 2 + bisect_left(sizes, True, key=lambda n: self.penalty(n, sigma) < self.rho_max)

    def conditions(self, n: int | None = None, sigma: float | None = None) -> dict[str, Inequality]:
        """Evaluate the conditions that do not involve S.

        Parameters
        ----------
        n, sigma : optional
            As in `penalty`.

        Returns
        -------
        dict of str to Inequality
            "PSD", "(SPS)" and "(LCC)"; with ``n``, and under (LCC), also "(11)" to "(13)".
        """
        conditions = {
            "PSD": Inequality(float(self.eigenvalues[-1]), ">=", 0.0, self.rounding),
            "(SPS)": Inequality(self.gap, ">", 0.0),
            "(LCC)": Inequality(1 - self.alpha, "<", 1.0),
        }
        if n is None or self.alpha <= 0:
            return conditions
        rho, r = self.penalty(n, sigma), compute_noise_rate(self.p, n)
        limit = self.gap**2 * r / (4 * rho * (8 * float(self.eigenvalues[0]) + self.gap))
        return conditions | {
            "(11)": Inequality(self.s * r, "<", limit),
            "(12)": Inequality(self.min_row_norm, ">", self.error_bound(rho)),
            "(13)": Inequality(float(self.block.min()), ">", 2 * rho),
        }

    @property
    def min_row_norm(self) -> float:
        """The left side of (8): the root of the smallest leverage in J."""
        return math.sqrt(self.Pi.diagonal()[self.J].min())

    def find_min_signed_entry(self, sign: float) -> float:
        """Return the smallest absolute entry of Sigma_JJ if its signs are ``sign*bb'``, else 0."""
        b = np.sign(self.block[0])
        return max(float((sign * np.outer(b, b) * self.block).min()), 0.0)

    def _compute_max_rho(self, weight: float) -> float:
        if self.gap + weight <= 0:
            return math.inf if self.gap else 0.0
        return float(self.gap**2 / (4 * self.s * (self.gap + weight)))


class Instance:
    """Sigma, an input S, k and ``rho > 0``: an instance of Theorem 1. Print it for a summary.

    Parameters
    ----------
    Sigma, S : array of shape (p, p)
        The population matrix and its estimate. Both are symmetric, and may be indefinite.
    k : int
        The dimension of the principal subspace, below p.
    rho : float
        The penalty of (3).

    Attributes
    ----------
    population : Population
    noise : float
        The largest absolute entry of ``S - Sigma``.
    conditions : dict of str to Inequality
        "PSD", "(SPS)", "(LCC)" and "(6)" to "(9)" as printed, and the repaired "(7')" and "(9')",
        which need no positive semidefinite Sigma.

    Examples
    --------
    >>> from verification.models import toy
    >>> instance = Instance(toy(0.02), toy(0.02) + 0.001, k=1, rho=0.004)
    >>> instance.holds("(6)", "(7)"), instance.guarantee
    (True, 'exact')
    """

    def __init__(self, Sigma: ArrayLike, S: ArrayLike, k: int, rho: float) -> None:
        self.population = population = Population(Sigma, k)
        self.S, self.k = check_symmetric("S", S)[0].copy(), population.k
        if self.S.shape != population.Sigma.shape:
            raise ValueError(
                f"S must have Sigma's shape, {population.Sigma.shape}, got {self.S.shape}."
            )
        self.rho = rho = check_number("rho", rho, strict=True)
        self.noise = compute_max_norm(self.S - population.Sigma)
        self.conditions = population.conditions() | {
            "(6)": Inequality(
                self.noise / rho + (1 - population.alpha), "<=", 1.0, RELATIVE_ROUNDING
            ),
            "(7)": Inequality(rho, "<", population.rho_max),
            "(8)": Inequality(population.min_row_norm, ">", population.error_bound(rho)),
            "(9)": Inequality(
                max(population.find_min_signed_entry(1), population.find_min_signed_entry(-1)),
                ">",
                2 * rho,
            ),
            "(7')": Inequality(rho, "<", population.rho_max_repaired),
            "(9')": Inequality(population.find_min_signed_entry(1), ">", 2 * rho),
        }

    def holds(self, *names: str) -> bool:
        """Return whether all the conditions ``names``, which are keys of `conditions`, hold."""
        return all(self.conditions[name].holds for name in names)

    def rho_range(
        self, *, exact: bool = False, repaired: bool = False
    ) -> tuple[float, float] | None:
        """Find the penalties that Theorem 1 covers.

        Parameters
        ----------
        exact : bool
            Require the support to be J itself, not only a subset of it.
        repaired : bool
            Use (7'), which allows more than (7). An indefinite Sigma always uses (7').

        Returns
        -------
        tuple of float, or None
            ``(low, high)`` such that it covers ``low <= rho < high``; None if it covers no rho.
        """
        population = self.population
        if population.alpha <= 0:
            return None
        low = self.noise / population.alpha
        high = (
            population.rho_max
            if self.holds("PSD") and not repaired
            else population.rho_max_repaired
        )
        if exact:
            high = min(
                high,
                max(
                    population.min_row_norm / population.error_bound(1),
                    population.find_min_signed_entry(1) / 2,
                ),
            )
        return (low, high) if low < high else None

    @property
    def guarantee(self) -> str:
        """What Theorem 1, repaired, says of the support: "exact", "subset" or "none"."""
        if not self.holds("(SPS)", "(6)", "(7')"):
            return "none"
        return "exact" if self.holds("(8)") or self.holds("(9')") else "subset"

    def __str__(self) -> str:
        population = self.population
        lines = [f"p = {population.p}, k = {population.k}, s = {population.s}, rho = {self.rho:g}"]
        lines += [
            f"{name:6} {'holds' if condition.holds else 'fails'}  {condition!s:24} "
            f"margin {condition.margin:.3g}"
            for name, condition in self.conditions.items()
        ]
        for name, rho_range in {
            "No false positive": self.rho_range(),
            "Exact recovery": self.rho_range(exact=True),
            "Exact recovery, by (7')": self.rho_range(exact=True, repaired=True),
        }.items():
            range_text = (
                f"rho from {rho_range[0]:.4g} to {rho_range[1]:.4g}" if rho_range else "no rho"
            )
            lines.append(f"{name}: {range_text}")
        return "\n".join([*lines, f"Guarantee at this rho: {self.guarantee}"])
