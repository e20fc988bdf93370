"""The encoding of covariates: a column for each numeric one, and an indicator for each category."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from fps_cvx.messages import InputError, Parameter, Row

MAX_TERMS = 1000  # Each term is a dense column, even if X is sparse.

COVARIATES = Parameter("covariates")


@dataclass(frozen=True)
class CovariateEncoding:
    """The terms of the regression on the covariates.

    Attributes
    ----------
    terms : tuple of (str, str or None)
        For each encoded column, the covariate's name and its category, or None if it is numeric.
    has_names : bool
        Whether the names are the user's. Otherwise they are column indices.
    """

    terms: tuple[tuple[str, str | None], ...]
    has_names: bool

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Return the encoding of training covariates. Text and categoricals are categories."""
        names = [str(name) for name in frame.columns]
        if len(set(names)) < len(names):
            raise InputError(COVARIATES, f" must have distinct names, got {names}.")
        terms: list[tuple[str, str | None]] = []
        for name, (_, column) in zip(names, frame.items(), strict=True):
            if column.dtype.kind in "mMc":
                raise InputError(
                    f"The covariate {name!r} is of type {column.dtype}. Convert it to numbers to "
                    "fit a trend, or to text to fit categories."
                )
            is_numeric = is_numeric_dtype(column)
            categories = [None] if is_numeric else sorted(_encode_categories(column)[1])
            terms += [(name, category) for category in dict.fromkeys(categories)]
            _check_term_count(len(terms), name)
        return cls(tuple(terms), _has_names(frame))

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Return the encoding that `to_state` described."""
        return cls(tuple((name, category) for name, category in state["terms"]), state["has_names"])

    def to_state(self) -> dict[str, Any]:
        """Return the encoding as JSON-compatible values."""
        return {"terms": [list(term) for term in self.terms], "has_names": self.has_names}

    @property
    def names(self) -> list[str]:
        """The names of the covariates."""
        return list(dict.fromkeys(name for name, _ in self.terms))

    def select_covariates(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the columns for `names`: by name if both have names, otherwise by position."""
        if self.has_names and _has_names(frame):
            frame = frame.rename(columns=str)
            for name in self.names:
                if np.count_nonzero(frame.columns == name) != 1:
                    raise InputError(f"The model needs one covariate named {name!r}.")
            return frame[self.names]
        if frame.shape[1] != len(self.names):
            raise InputError(
                f"The model was fitted with {len(self.names)} ",
                COVARIATES,
                f", got {frame.shape[1]}.",
            )
        return frame.set_axis(self.names, axis=1)

    def add_categories(self, frame: pd.DataFrame) -> Self:
        """Return the encoding with new categories appended. ``frame`` has the columns `names`."""
        terms = dict.fromkeys(self.terms)
        for name in self.names:
            if (name, None) not in terms:
                categories = _encode_categories(frame[name])[1]
                terms |= dict.fromkeys((name, category) for category in categories)
                _check_term_count(len(terms), name)
        return replace(self, terms=tuple(terms))

    def encode_frame(self, frame: pd.DataFrame) -> np.ndarray:
        """Return a column for each term. ``frame`` has the columns `names`."""
        encoded = np.zeros((len(frame), len(self.terms)))
        term_index = {term: i for i, term in enumerate(self.terms)}
        for name, column in frame.items():
            is_missing = column.isna().to_numpy()
            _check_values(column, is_missing, "is missing", " Fill it or drop the row.")
            if (name, None) in term_index:
                values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
                _check_values(column, ~np.isfinite(values), "is {!r}", " It must be a number.")
                encoded[:, term_index[name, None]] = values
            else:
                codes, categories = _encode_categories(column)
                indices = np.array([term_index.get((name, c), -1) for c in categories])[codes]
                advice = " The model has not seen that category, so its effect is not known."
                _check_values(column, indices < 0, "is {!r}", advice)
                encoded[np.arange(len(frame)), indices] = 1.0
        return encoded


def _has_names(frame: pd.DataFrame) -> bool:
    return any(isinstance(name, str) for name in frame.columns)


def _encode_categories(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's code, and the categories as text, so that 2, 2.0 and "2" are equal."""
    codes, values = pd.factorize(column)
    if not len(values):
        raise InputError(f"The covariate {column.name!r} is missing in every row.")
    return codes, [
        str(int(value) if isinstance(value, float) and value.is_integer() else value)
        for value in values.tolist()
    ]


def _check_values(column: pd.Series, is_invalid: np.ndarray, template: str, advice: str) -> None:
    if is_invalid.any():
        i = int(is_invalid.argmax())
        problem = template.format(column.iloc[[i]].tolist()[0])
        raise InputError(f"The covariate {column.name!r} {problem} in ", Row(i), ".", advice)


def _check_term_count(count: int, name: str) -> None:
    if count > MAX_TERMS:
        raise InputError(
            f"With {name!r} the covariates have {count:,} terms, one for each number or category, "
            f"and the limit is {MAX_TERMS:,}. Is it a row identifier, or numbers stored as text?"
        )
