"""The description of a model's input, which turns any supported X into its `Dataset`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fps_cvx.messages import InputError

from .alignment import align_rows, has_annotations, match_feature_names
from .chunks import ChunkedDataset, DataSource
from .covariates import COVARIATES, CovariateEncoding
from .inputs import LabeledArray, to_labeled_array
from .limits import DATA_NAME, check_cell_count
from .preprocessing import Preprocessing
from .reader import DatasetReader
from .row_metadata import validate_groups, validate_sample_weight


@dataclass(frozen=True, eq=False)
class InputSchema:
    """The columns, preprocessing and covariates that a model was fitted with.

    In every method, ``table`` comes from `to_labeled_array`, and ``covariates``,
    ``sample_weight`` and ``groups`` are the user's arguments, in any form that `align_rows` takes.

    Attributes
    ----------
    n_features : int
    feature_names : ndarray of shape (n_features,), or None
    preprocessing : Preprocessing or None
    encoding : CovariateEncoding or None
    """

    n_features: int
    feature_names: np.ndarray | None = None
    preprocessing: Preprocessing | None = None
    encoding: CovariateEncoding | None = None

    @classmethod
    def from_table(
        cls, table: LabeledArray, covariates: Any = None, preprocessing: Preprocessing | None = None
    ) -> Self:
        """Return the schema of training data. No cell of X is read."""
        if not isinstance(preprocessing, Preprocessing | None):
            raise InputError(f"preprocessing must be a Preprocessing, got {preprocessing!r}.")
        frame = None if covariates is None else align_rows(covariates, table, COVARIATES.name)
        columns = _get_training_columns(table)
        return cls(
            len(columns),
            None if table.names is None else table.names[columns],
            None if preprocessing == Preprocessing() else preprocessing,
            CovariateEncoding.from_frame(frame) if frame is not None and frame.shape[1] else None,
        )

    @property
    def covariate_names(self) -> list[str]:
        """The names of the covariates."""
        return [] if self.encoding is None else self.encoding.names

    @property
    def covariate_terms(self) -> list[tuple[str, str | None]]:
        """For each encoded column, its covariate, and its category or None."""
        return [] if self.encoding is None else list(self.encoding.terms)

    def get_required_indices(self, features: np.ndarray) -> np.ndarray:
        """Return the variables to read for ``features``: all of them, if rows are normalized."""
        needs_all = self.preprocessing is not None and self.preprocessing.normalizes_rows
        return np.arange(self.n_features) if needs_all else features

    def read_training(
        self,
        table: LabeledArray,
        covariates: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> DataSource:
        """Return the rows of the table that `from_table` was given, with the size limit checked."""
        if not table.is_chunked:
            check_cell_count(table.X)
        return self.read(table, covariates, sample_weight=sample_weight, groups=groups)

    def read(
        self,
        table: LabeledArray,
        covariates: Any = None,
        *,
        features: np.ndarray | None = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> DataSource:
        """Return the table's rows, preprocessed, with the variables at the indices ``features``.

        ``features`` is sorted, and None selects all. Columns are matched by name if both the schema
        and the table have names, and otherwise by position.
        """
        features = np.arange(self.n_features) if features is None else features
        required = self.get_required_indices(features)
        reader = DatasetReader(
            self.locate_columns(table, required),
            None if self.feature_names is None else self.feature_names[required],
            self.preprocessing,
            self.encoding,
            self._select_covariates(table, covariates),
            table.row_names,
            np.searchsorted(required, features),
            validate_sample_weight(sample_weight, table),
            validate_groups(groups, table),
        )
        return ChunkedDataset(table.X, reader) if table.is_chunked else reader(table.X)

    def locate_columns(self, table: LabeledArray, features: np.ndarray) -> np.ndarray:
        """Return the table's column index for each of the schema's variables ``features``."""
        if table.used is not None:
            return table.used[features]
        if self.feature_names is not None and table.names is not None:
            return match_feature_names(table.names, self.feature_names, features)
        if table.X.shape[1] != self.n_features:
            raise InputError(
                DATA_NAME,
                f" has {table.X.shape[1]:,} variables, but the model needs all its "
                f"{self.n_features:,}, in their order, since they cannot be matched by name.",
            )
        return features

    def add_categories(self, table: LabeledArray, covariates: Any = None) -> Self:
        """Return the schema whose encoding also has the categories of these rows."""
        if self.encoding is None:
            return self
        frame = self._select_covariates(table, covariates)
        return replace(self, encoding=self.encoding.add_categories(frame))

    def encode_covariates(self, table: LabeledArray, covariates: Any) -> np.ndarray | None:
        """Return the encoded covariates of the table's rows, or None if the schema has none."""
        frame = self._select_covariates(table, covariates)
        return None if self.encoding is None else self.encoding.encode_frame(frame)

    def _select_covariates(self, table: LabeledArray, covariates: Any) -> pd.DataFrame | None:
        if covariates is None and self.encoding is not None:
            covariates = self.encoding.names
            if not has_annotations(table, covariates):
                raise InputError(
                    "The model was fitted with ",
                    COVARIATES,
                    f", so it needs them for these rows too: {', '.join(map(repr, covariates))}.",
                )
        frame = None if covariates is None else align_rows(covariates, table, COVARIATES.name)
        if self.encoding is not None:
            return self.encoding.select_covariates(frame)
        if frame is not None and frame.shape[1]:
            raise InputError("The model was fitted without ", COVARIATES, ", so it takes none.")
        return None


def read_training_data(
    X: Any,
    covariates: Any = None,
    *,
    preprocessing: Preprocessing | None = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> tuple[InputSchema, DataSource]:
    """Validate the arguments of ``fit``, and return their schema and their rows."""
    table = to_labeled_array(X)
    schema = InputSchema.from_table(table, covariates, preprocessing)
    data = schema.read_training(table, covariates, sample_weight=sample_weight, groups=groups)
    return schema, data


def _get_training_columns(table: LabeledArray) -> np.ndarray:
    return np.arange(table.X.shape[1]) if table.used is None else table.used
