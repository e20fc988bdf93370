"""Which variables belong to a factor: those that correlate beyond chance with the rest of it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..linalg.matrix import SymmetricMatrix
from .diagnostics import compute_score_correlations
from .null_model import NullModel
from .residual import MAX_CORRELATION, ResidualCorrelation
from .seeds import NEIGHBOR_COUNT

# The expected number of independent variables that join a factor. It is the smaller number for a
# strong factor, and rises to the larger for one whose members are near the threshold.
MIN_FALSE_MEMBERS, MAX_FALSE_MEMBERS = 0.01, 0.2
MIN_MEMBER_CORRELATION = 0.1  # With many rows, a smaller one is significant but explains under 1%.
# Of a member's correlation to the best member's, in counts. A factor adds to its rows' totals, so
# that both scaling by depth and conditioning on it correlate all other variables with it, weakly.
MIN_COUNT_CORRELATION_RATIO = 0.3
MAX_ITERATIONS = 12
MIN_CHANGE = 0.01  # Growth ends at this relative change of the members' squared correlations,
REPEAT_COSINE = 0.97  # or at this cosine with a larger score, which has the same fixed point.


@dataclass(frozen=True, eq=False)
class Factor:
    """A group of variables that move together.

    Attributes
    ----------
    loadings : ndarray of shape (p,)
        Each variable's correlation with the factor.
    margins : ndarray of shape (p,)
        The size of that correlation, over the threshold for membership.
    members : ndarray
        The sorted indices of the variables whose margin is above 1; at least two.
    variance : float
        About that of a component on the members, in the units of S.
    strength : float
        The evidence for the factor, over the most that chance gives.
    """

    loadings: np.ndarray
    margins: np.ndarray
    members: np.ndarray
    variance: float
    strength: float

    @property
    def real(self) -> bool:
        """Whether the factor can be told from noise."""
        return self.strength > 1


@dataclass(frozen=True, eq=False)
class Memberships:
    """Each variable's residual correlation, margin and membership, with a column for each score."""

    residual: ResidualCorrelation
    correlations: np.ndarray
    margins: np.ndarray
    is_member: np.ndarray

    def compute_variances(self) -> np.ndarray:
        """Return about the variance of a component on each score's members."""
        residual = self.residual
        variances = (residual.uniqueness * residual.null_model.deviation**2)[:, None]
        common = variances * self.correlations**2 * self.is_member
        total = np.maximum(common.sum(axis=0), np.finfo(float).tiny)
        return total + (common / total * (variances - common)).sum(axis=0)

    def to_factor(self, column: int, strength: float | None = None) -> Factor:
        """Return the factor of one score. Its ``strength`` is computed unless it is given."""
        r, margins = self.correlations[:, column], self.margins[:, column]
        is_member = self.is_member[:, column]
        if strength is None:
            strength = self.residual.compute_strength(margins * np.sign(r) * is_member)
        return Factor(
            loadings=r * np.sqrt(self.residual.uniqueness),
            margins=margins,
            members=np.flatnonzero(is_member),
            variance=float(self.compute_variances()[column]),
            strength=strength,
        )


def grow_factors(residual: ResidualCorrelation, V: np.ndarray, nonnegative: bool) -> Memberships:
    """Alternate between scores and their members, from each column of weights, to a fixed point."""
    correlations, margins, is_member = np.zeros(V.shape), np.zeros(V.shape), V != 0
    active, previous_squares = np.arange(V.shape[1]), np.zeros(V.shape[1])
    for iteration in range(MAX_ITERATIONS):
        # A weak factor needs a few iterations before any variable passes on its own.
        min_count = NEIGHBOR_COUNT if iteration < 2 else 2
        step = assign_members(residual, V, residual @ V, nonnegative, min_count)
        is_moving = (step.is_member != is_member[:, active]).any(axis=0) | (iteration < 2)
        correlations[:, active], margins[:, active] = step.correlations, step.margins
        is_member[:, active] = step.is_member
        V = step.correlations * step.is_member * np.minimum(step.margins, 1) ** 2
        gram = V.T @ V
        squares = gram.diagonal()
        if iteration >= 2:
            is_moving &= np.abs(squares - previous_squares) > MIN_CHANGE * squares
            is_repeat = np.abs(gram) > REPEAT_COSINE * np.sqrt(np.outer(squares, squares))
            is_moving &= ~(is_repeat & (squares > squares[:, None])).any(axis=1)
        V, active, previous_squares = V[:, is_moving], active[is_moving], squares[is_moving]
        if not len(active):
            break
    return Memberships(residual, correlations, margins, is_member)


def assign_members(
    residual: ResidualCorrelation,
    V: np.ndarray,
    covariances: np.ndarray,
    nonnegative: bool,
    min_count: int = 2,
) -> Memberships:
    """Test every variable against the score of each column of V, given ``residual @ V``.

    A variable's own term is left out of the score. At least ``min_count`` variables are members.
    """
    own_terms = V * (V + 2 * covariances)
    variances = np.einsum("ij,ij->j", V, V + covariances)
    rest = np.maximum(variances - own_terms, 1e-9 * np.abs(variances) + np.finfo(float).tiny)
    r = np.clip(
        covariances / np.sqrt(rest), 0 if nonnegative else -MAX_CORRELATION, MAX_CORRELATION
    )
    margins = _compute_margins(residual, r, V != 0)
    index = -min(min_count, len(V))
    smallest = np.partition(margins, index, axis=0)[index]
    is_member = (margins > 1) | (margins >= (1 - 1e-9) * smallest)  # A pair's two margins tie.
    return Memberships(residual, r, margins, is_member)


def find_correlated_members(S: SymmetricMatrix, null_model: NullModel, V: np.ndarray) -> np.ndarray:
    """Return a mask of the loadings in the rows of V whose variables follow their score in S."""
    SV = S.multiply_rows(V)
    r = compute_score_correlations(SV.T, np.vecdot(SV, V), S.diagonal).T * np.sign(V)
    best = r.max(axis=1, keepdims=True)
    floor = np.minimum(MIN_MEMBER_CORRELATION, best / 2)
    if null_model.has_depth:
        floor = np.maximum(floor, MIN_COUNT_CORRELATION_RATIO * best)
    return (V != 0) & ~(r < floor)  # An indefinite S may give NaN.


def _compute_margins(
    residual: ResidualCorrelation, r: np.ndarray, is_member: np.ndarray
) -> np.ndarray:
    """Return the z-scores of the correlations, over the threshold for joining each score.

    Chance correlations are large only if both sides have heavy tails. The threshold is lower for a
    weak factor: it is where a variable is as likely a typical member as one of the many others.
    """
    model, sizes = residual.null_model, np.maximum(is_member.sum(axis=0), 1)
    score_tails = [_compute_score_tails(residual, np.flatnonzero(mask)) for mask in is_member.T]
    tails = np.minimum(model.tail_factors[:, None], score_tails)
    z = np.arctanh(np.abs(r)) * np.sqrt(residual.degrees_of_freedom / tails)
    p = model.variable_count
    highest, lowest = -special.ndtri(np.array([MIN_FALSE_MEMBERS, MAX_FALSE_MEMBERS]) / (2 * p))
    typical = np.maximum((z * is_member).sum(axis=0) / sizes, highest)
    margins = z / np.clip(typical / 2 + np.log(2 * p / sizes) / typical, lowest, highest)
    if not model.has_depth:
        return margins
    floor = MIN_COUNT_CORRELATION_RATIO * np.abs(r).max(axis=0)
    return np.minimum(margins, np.abs(r) / np.maximum(floor, np.finfo(float).tiny))


def _compute_score_tails(residual: ResidualCorrelation, members: np.ndarray) -> float:
    """Return a typical member's tail factor, less the missing values that the others fill."""
    if not len(members):
        return 1.0
    model = residual.null_model
    filled = model.missing_tail_factors[members] * (1 - len(members) ** -0.5)
    tails = np.sort(model.tail_factors[members] - filled)
    return float(tails[len(tails) // 2] + tails[(len(tails) - 1) // 2]) / 2
