"""Interval arithmetic on float64 arrays, with verified eigenvalue bounds.

The bounds assume IEEE 754 arithmetic, and that a matrix product adds up its scalar products in
some order, with or without fused multiply-add. They assume nothing of the eigensolver.
docs/method.md has the error analysis.
"""

import math
import sys
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

EPS = 2.0**-52  # Twice the unit roundoff.
# Exceeds the total underflow error of any operation, at most 2**-1075 for each scalar product.
# It is this large so that a product of two radii is not subnormal, which would be slow.
UNDERFLOW_BOUND = 2.0**-400


class ProofError(ArithmeticError):
    """A step of a rigorous computation could not be verified."""


def add_rounding_error(value: Any, rounding_count: int) -> Any:
    """Return an upper bound on the exact result of a computation with non-negative terms.

    ``value`` is the computed result, and no term passed through more than ``rounding_count``
    roundings. The computation must not multiply a result that may have underflowed.
    """
    return value * (1 + (rounding_count + 2) * EPS) + UNDERFLOW_BOUND


def round_up(value: Fraction) -> float:
    """Return the smallest float that is at least ``value``, or infinity."""
    limit = Fraction(sys.float_info.max)
    nearest = float(min(max(value, -limit), limit))
    return nearest if nearest >= value else math.nextafter(nearest, math.inf)


def round_down(value: Fraction) -> float:
    """Return the largest float that is at most ``value``, or minus infinity."""
    return -round_up(-value)


def bound_frobenius_norm(magnitude: np.ndarray) -> float:
    """Return an upper bound on the Frobenius norm of an array, or infinity on overflow."""
    with np.errstate(over="ignore", under="ignore"):
        square_sum = add_rounding_error(np.square(magnitude).sum(), magnitude.size)
    return float(add_rounding_error(math.sqrt(square_sum), 1))


@dataclass(frozen=True, eq=False)
class IntervalArray:
    """The set of real arrays within ``radius`` of ``midpoint``, entry by entry.

    The result of an operation contains the exact result for all arrays in its operands.
    Overflow raises `ProofError`.
    """

    midpoint: np.ndarray
    radius: np.ndarray

    def __post_init__(self) -> None:
        if not (np.isfinite(self.midpoint).all() and np.isfinite(self.radius).all()):
            raise ProofError("an intermediate result is not finite in float64")

    @classmethod
    def from_exact(cls, values: ArrayLike) -> Self:
        """Return the interval that contains only ``values``."""
        midpoint = np.asarray(values, dtype=float)
        return cls(midpoint, np.zeros(midpoint.shape))

    @classmethod
    def from_rounded(cls, values: ArrayLike | Fraction) -> Self:
        """Return an interval around ``values``: fractions, or results of up to two roundings."""
        midpoint = np.asarray(values, dtype=float)
        return cls(midpoint, add_rounding_error(EPS * np.abs(midpoint), 2))

    @property
    def lower(self) -> np.ndarray:
        """A lower bound on each entry."""
        return np.nextafter(self.midpoint - self.radius, -np.inf)

    @property
    def upper(self) -> np.ndarray:
        """An upper bound on each entry."""
        return np.nextafter(self.midpoint + self.radius, np.inf)

    @property
    def magnitude(self) -> np.ndarray:
        """An upper bound on each entry's absolute value."""
        return add_rounding_error(np.abs(self.midpoint) + self.radius, 1)

    @property
    def T(self) -> IntervalArray:
        """The transpose."""
        return IntervalArray(self.midpoint.T, self.radius.T)

    def __getitem__(self, index: Any) -> IntervalArray:
        return IntervalArray(self.midpoint[index], self.radius[index])

    def __add__(self, other: IntervalArray) -> IntervalArray:
        midpoint = self.midpoint + other.midpoint
        radius = self.radius + other.radius + EPS * np.abs(midpoint)
        return IntervalArray(midpoint, add_rounding_error(radius, 3))

    def __sub__(self, other: IntervalArray) -> IntervalArray:
        return self + IntervalArray(-other.midpoint, other.radius)

    def __mul__(self, other: IntervalArray) -> IntervalArray:
        midpoint = self.midpoint * other.midpoint
        radius = (
            np.abs(self.midpoint) * other.radius
            + self.radius * (np.abs(other.midpoint) + other.radius)
            + EPS * np.abs(midpoint)
        )
        return IntervalArray(midpoint, add_rounding_error(radius, 4))

    def __matmul__(self, exact: np.ndarray) -> IntervalArray:
        # In any order, a dot product of length n errs by at most n*EPS times that of the
        # absolute values, plus underflow.
        n = len(exact)
        error = add_rounding_error(n * EPS * np.abs(self.midpoint) + self.radius, 2)
        return IntervalArray(self.midpoint @ exact, add_rounding_error(error @ np.abs(exact), n))

    def symmetrize_matrix(self) -> IntervalArray:
        """Return an interval that contains ``(A + A.T) / 2`` for each matrix A in this one."""
        return (self + self.T) * IntervalArray.from_exact(0.5)

    def bound_sum(self) -> tuple[Fraction, Fraction]:
        """Return a lower and an upper bound on the sum of a matrix's entries."""
        row_sums = self @ np.ones(self.midpoint.shape[1])
        midpoint, radius = sum_exactly(row_sums.midpoint), sum_exactly(row_sums.radius)
        return midpoint - radius, midpoint + radius

    def bound_spectral_norm(self) -> float:
        """Return an upper bound on the spectral norm of each symmetric matrix in the interval."""
        magnitude = self.magnitude
        max_row_sum = add_rounding_error(magnitude.sum(axis=1).max(), len(magnitude))
        return min(float(max_row_sum), bound_frobenius_norm(magnitude))

    def bound_eigenvalues(self) -> IntervalArray:
        """Return intervals for the descending eigenvalues of each symmetric matrix in this one.

        For any V, d and t, write ``A - t*I = V diag(d) V' + E``. Ostrowski's theorem puts the
        i-th eigenvalue of the first term within ``norm(V'V - I) * abs(d[i])`` of the i-th
        largest d, and Weyl's inequality adds ``norm(E)``.
        """
        exact = IntervalArray.from_exact
        try:
            eigenvalues, V = np.linalg.eigh(self.midpoint)
        except np.linalg.LinAlgError as error:
            raise ProofError(f"the eigensolver failed ({error})") from error
        shift, identity = np.median(eigenvalues), np.eye(len(V))  # The median minimizes sum|d|.
        d = eigenvalues - shift
        orthogonality_error = (exact(V.T) @ V - exact(identity)).bound_spectral_norm()
        if not orthogonality_error < 1:
            raise ProofError("the computed eigenvectors are not provably independent")
        residual = self - exact(shift * identity) - (exact(V) * exact(d)) @ V.T
        d = np.sort(d)[::-1]
        radius = orthogonality_error * np.abs(d) + residual.bound_spectral_norm()
        return IntervalArray(d, add_rounding_error(radius, 2)) + exact(shift)


def sum_exactly(values: np.ndarray) -> Fraction:
    """Return the exact sum of a vector of finite floats."""
    return sum(map(Fraction, values.tolist()), Fraction(0))
