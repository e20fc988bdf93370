"""model.json, and the scores of a new file from it."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..covariance.kinds import get_covariance_kind
from ..data.inputs import LabeledArray
from ..files import Table
from ..files.names import format_count, format_names
from ..model.model_file import read_model_file
from ..model.transform import get_required_features, transform_rows
from .input_options import get_stored_reader_options, restore_reader_options
from .input_table import build_covariates, load_table
from .message_formatting import collect_warnings, print_message, print_messages
from .output_directory import MODEL_FILE

_UNCENTERED_WARNING = (
    "The model was fitted to a matrix, so it has no means or scales. These scores are correct only "
    "if FILE is centred and, for a correlation matrix, standardised."
)


def serialize_model(model: Any, args: Namespace) -> str:
    """Return the text of model.json: the model, and the input options that new files need too."""
    from ..estimator.persistence import format_model  # Imports scikit-learn.

    return format_model(model, {"reading": get_stored_reader_options(args)})


def score_file(args: Namespace) -> tuple[Table, np.ndarray]:
    """Return the table in FILE, and its scores from MODEL."""
    path = args.model / MODEL_FILE if args.model.is_dir() else args.model
    stored = read_model_file(path)
    result, schema = stored.result, stored.result.schema
    restore_reader_options(stored.metadata.get("reading", {}), args)
    # A model that was fitted to an array has no names, and matches columns by position.
    required = None if schema.feature_names is None else set(get_required_features(result))
    table = load_table(args, schema.covariate_names, required)
    if required:
        _check_required_variables(required, table, args)
    print_messages("note", [*table.notes, *_iter_imputation_notes(table)])
    if not get_covariance_kind(result.covariance_kind).has_rows:
        print_message("warning", _UNCENTERED_WARNING)
    categorical = {name: level is not None for name, level in schema.covariate_terms}
    X = LabeledArray(table.values, table.variables, table.samples)
    with collect_warnings(table.variables) as warnings:
        scores = transform_rows(result, X, build_covariates(table, categorical))
    print_messages("warning", warnings)
    return table, scores


def _iter_imputation_notes(table: Table) -> Iterator[str]:
    if isinstance(table.values, np.ndarray) and (is_missing := np.isnan(table.values)).any():
        names = [table.variables[index] for index in np.flatnonzero(is_missing.any(axis=0))]
        cells = format_count(int(is_missing.sum()), "missing cell")
        yield f"Predicted from the sample's other variables: {cells}, in {format_names(names)}."


def _check_required_variables(required: set[str], table: Table, args: Namespace) -> None:
    if absent := sorted(required - set(table.variables)):
        count = format_count(len(absent), "variable")
        hint = " If its variables are in rows, give --transpose." * (len(absent) == len(required))
        raise ValueError(
            f"{args.file} lacks {count} that the model requires: {format_names(absent)}.{hint}"
        )
