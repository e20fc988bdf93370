"""Alignment of per-row arguments with the rows of X, and of its columns with a model's."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fps_cvx.messages import InputError, InterfaceText, Parameter, Variable

from .conversion import check_sparse_structure, to_pandas
from .input_types import is_dask_array, is_dask_frame
from .inputs import LabeledArray, has_default_labels
from .limits import DATA_NAME

MAX_LISTED_NAMES = 5  # The number of absent variables that an error names.


def align_rows(values: Any, table: LabeledArray, parameter_name: str) -> pd.DataFrame:
    """Return a per-row argument as a frame with one row for each row of ``table``, in its order.

    Parameters
    ----------
    values : str, list of str, array-like, Series or DataFrame
        Strings name columns of ``table.annotations``. A Series or a DataFrame is aligned by its
        index if that has every row label of the table. Anything else is aligned by position.
    table : LabeledArray
        From `to_labeled_array`.
    parameter_name : str
        The name of the argument, for error messages.
    """
    row_count, parameter = table.X.shape[0], Parameter(parameter_name)
    names = [values] if isinstance(values, str) else values
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        if not names:
            return pd.DataFrame(index=range(row_count))
        if len(names) != row_count or has_annotations(table, names):
            return _select_annotations(table, list(names), parameter)
    values = _load_values(values)
    check_sparse_structure(values)
    has_index = isinstance(values, pd.Series | pd.DataFrame) or bool(getattr(values, "indexes", ()))
    try:
        frame = pd.DataFrame(values.toarray() if sparse.issparse(values) else to_pandas(values))
    except ValueError as error:
        raise InputError(parameter, f" must be one column, or a table: {error}") from None
    if has_index and table.row_names is not None:
        frame = _align_by_index(frame, table.row_names, parameter)
    if len(frame) != row_count:
        raise InputError(parameter, f" has {len(frame):,} rows, but the data has {row_count:,}.")
    return frame.infer_objects()


def has_annotations(table: LabeledArray, names: Sequence[str]) -> bool:
    """Return whether all of ``names`` are columns of the table's annotations."""
    return table.annotations is not None and set(names) <= set(table.annotations.columns)


def _select_annotations(
    table: LabeledArray, names: list[str], parameter: Parameter
) -> pd.DataFrame:
    if table.annotations is None:
        raise InputError(
            parameter,
            f" must have a value for each of the {table.X.shape[0]:,} rows, as in "
            f"{parameter}=frame[{names[0]!r}]. Column names are accepted only with an AnnData.",
        )
    columns = list(table.annotations.columns)
    for name in names:
        if name not in columns:
            raise InputError(parameter, f" names {name!r}, which is not in obs: {columns}.")
    return _load_values(table.annotations[names])


def _load_values(values: Any) -> Any:
    """Load a Dask collection, or the ``obs`` of `read_lazy`. Return anything else unchanged."""
    if is_dask_array(values) or is_dask_frame(values):
        return values.compute()
    return values.to_memory() if hasattr(type(values), "to_memory") else values


def _align_by_index(frame: pd.DataFrame, rows: pd.Index, parameter: Parameter) -> pd.DataFrame:
    """Reorder ``frame`` to the labels ``rows``, or return it to be aligned by position."""
    index = frame.index
    if index.equals(rows):
        return frame
    is_listed, has_same_length = rows.isin(index), len(index) == len(rows)
    if index.is_unique and is_listed.all():
        # A transformer's output has default labels, whatever the order of its input was.
        if has_same_length and has_default_labels(rows):
            raise InputError(
                parameter,
                " has a permuted index and X has the default index 0, 1, 2..., so the order of "
                f"the rows is ambiguous. Pass {parameter}.sort_index() to align by index, or "
                f"{parameter}.reset_index(drop=True) to align by position.",
            )
        return frame.iloc[index.get_indexer(rows)]
    if not has_same_length or has_default_labels(rows) or has_default_labels(index):
        return frame
    if (is_listed & (rows.to_numpy(object) != index.to_numpy(object))).any():
        cause = (
            f"repeats the label {index[index.duplicated()].tolist()[0]!r}"
            if is_listed.all()
            else f"lacks the label {rows[~is_listed].tolist()[0]!r} of X"
        )
        raise InputError(
            "The index of ",
            parameter,
            f" {cause}, and orders the other labels differently, so the rows cannot be aligned. "
            f"Correct it, or pass {parameter}.reset_index(drop=True) to align by position.",
        )
    return frame


def match_feature_names(
    column_names: np.ndarray, feature_names: np.ndarray, required: np.ndarray
) -> np.ndarray:
    """Return the index in ``column_names`` of each of ``feature_names[required]``.

    A repeated name is matched in order of occurrence, if it occurs equally often in both.
    """
    if np.array_equal(column_names, feature_names):
        return required
    features, columns = _group_indices_by_name(feature_names), _group_indices_by_name(column_names)
    variables = [(int(j), feature_names[j]) for j in required]
    absent = [Variable(j, name) for j, name in variables if name not in columns]
    if absent:
        raise InputError(
            DATA_NAME,
            f" lacks {len(absent):,} of the {len(required):,} variables that the model needs: ",
            *[part for variable in absent[:MAX_LISTED_NAMES] for part in (", ", variable)][1:],
            " and others." if len(absent) > MAX_LISTED_NAMES else ".",
        )
    for j, name in variables:
        if len(columns[name]) != len(features[name]):
            raise InputError(
                "The column name ",
                Variable(j, name),
                f" is ambiguous: the training data had {len(features[name])} of that name, and ",
                InterfaceText("X", "this data"),
                f" has {len(columns[name])}.",
            )
    return np.array([columns[name][features[name].index(j)] for j, name in variables], np.intp)


def _group_indices_by_name(names: np.ndarray) -> dict[str, list[int]]:
    indices = defaultdict(list)
    for j, name in enumerate(names):
        indices[name].append(j)
    return indices
