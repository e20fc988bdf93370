"""Fantope projection and selection, stated in CVXPY: the definition and the ground truth.

Equation numbers refer to Lei and Vu (2015), "Sparsistency and agnostic inference in sparse PCA".
"""

from .certificate import Certificate, ProofWarning, certify, certify_solution
from .conic import MAX_SIZE, solve, solve_constrained
from .solution import ConvergenceWarning, Solution, TieWarning

__all__ = [
    "MAX_SIZE",
    "Certificate",
    "ConvergenceWarning",
    "ProofWarning",
    "Solution",
    "TieWarning",
    "certify",
    "certify_solution",
    "solve",
    "solve_constrained",
]
