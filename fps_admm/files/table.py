"""The result of reading a file."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Table:
    """The numbers of a file, with their names and labels.

    Attributes
    ----------
    values : ndarray, sparse array or on-disk array of shape (n_samples, n_variables)
        NaN marks a missing value. With ``matrix=True``, the symmetric matrix S.
    variables : list of str
        Unique names; ``x0``, ``x1``, ... if the file has none.
    samples : list of str or None
        The samples' names, if the file has them.
    labels : dict of str to list of str
        The text of the columns that are not variables, such as a class.
    notes : list of str
        What the reader skipped, renamed or inferred.
    transposed : bool
        Whether the file has the variables in rows.
    categorical : frozenset of str
        The labels that the file declares to be categories, even if they are numerals.
    decimal : str or None
        The decimal mark of the labels, if it was given as an option.
    """

    values: Any
    variables: list[str]
    samples: list[str] | None = None
    labels: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    transposed: bool = False
    categorical: frozenset[str] = frozenset()
    decimal: str | None = None
