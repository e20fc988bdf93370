"""A measured value and its bound: the form of every condition and of every check."""

from dataclasses import dataclass
from typing import Literal

Relation = Literal["<", "<=", "=", ">=", ">"]


@dataclass(frozen=True)
class Inequality:
    """The statement ``value relation bound``.

    Parameters
    ----------
    value, bound : float
        The left and the right side.
    relation : {"<", "<=", "=", ">=", ">"}
        How they are compared.
    tol : float
        The violation that is allowed, unless the relation is strict.
    """

    value: float
    relation: Relation
    bound: float
    tol: float = 0.0

    @property
    def margin(self) -> float:
        """The distance from the value to the bound; negative if the relation is violated."""
        slack = self.bound - self.value
        return {"<": slack, "=": -abs(slack), ">": -slack}[self.relation[0]]

    @property
    def holds(self) -> bool:
        """Whether the statement is true. It is false of a NaN."""
        return bool(self.margin > 0 if self.relation in ("<", ">") else self.margin >= -self.tol)

    def __str__(self) -> str:
        """Show enough digits to distinguish the sides, and ``tol`` where the outcome needs it."""
        needs_tol = self.holds and self.margin < 0
        for digits in range(4, 18):
            value, bound = f"{self.value:.{digits}g}", f"{self.bound:.{digits}g}"
            if value != bound or needs_tol or self.value == self.bound:
                break
        return f"{value} {self.relation} {bound}" + f" +- {self.tol:g}" * (
            needs_tol and value != bound
        )
