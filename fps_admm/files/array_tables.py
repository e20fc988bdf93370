"""Application of the options to an array, whose columns are all variables by default."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..data.arrays import to_dense
from ..data.conversion import check_sparse_structure
from . import limits
from .names import deduplicate_names, format_names, match_names, require_names
from .numbers import mask_missing_codes
from .options import ReadOptions
from .table import Table


def apply_options(table: Table, options: ReadOptions) -> Table:
    """Return an array's table, validated, oriented, and with the selected rows and columns."""
    if options.pivot:
        raise ValueError("--pivot needs a table with named columns, but the file holds an array.")
    table = replace(table, values=_validate_array(table.values, options))
    if options.transpose is not None and options.transpose != table.transposed:
        table = Table(table.values.T, table.samples or [], table.variables)
        table = replace(table, transposed=options.transpose)
    values, samples = table.values, table.samples or None
    names = _name_variables(table, options)
    require_names(options.assigned_names, [*table.labels, *names])
    labels = {name: cells for name, cells in table.labels.items() if name not in options.drop}
    for name in (name for name in options.label if name not in labels):
        labels[name] = [f"{x:.15g}" for x in to_dense(values[:, [names.index(name)]]).ravel()]
    selected = match_names(options.columns, names) - {*options.label, *options.drop}
    if len(selected) < len(names):
        indices = [j for j, name in enumerate(names) if name in selected]
        values, names = values[:, indices], [names[j] for j in indices]
    if options.rows:
        selected = match_names(options.rows, samples or [], "row")
        indices = [i for i, name in enumerate(samples or []) if name in selected]
        values, samples = values[indices], [name for name in samples or [] if name in selected]
        labels = {name: [cells[i] for i in indices] for name, cells in labels.items()}
    return replace(table, values=values, variables=names, samples=samples, labels=labels)


def _name_variables(table: Table, options: ReadOptions) -> list[str]:
    """Return unique names, with scanpy's ``a-1`` for a repeat unless a model needs ``a.1``."""
    if not table.variables:
        return [f"x{j}" for j in range(table.values.shape[1])]
    required = options.required_features or ()
    pairs = zip(*(deduplicate_names(table.variables, mark) for mark in "-."), strict=True)
    names = [dotted if dotted in required else dashed for dashed, dotted in pairs]
    if renamed := [new for new, old in zip(names, table.variables, strict=True) if new != old]:
        options.notes.append(f"Renamed, as their names are repeated: {format_names(renamed)}.")
    return names


def _validate_array(values: Any, options: ReadOptions) -> Any:
    """Return a matrix of finite numbers, with NaN for the missing-value codes."""
    if len(values.shape) != 2 or values.dtype.kind not in "biuf" or 0 in values.shape:
        raise ValueError(
            "Expected a two-dimensional array of real numbers, but found shape "
            f"{values.shape} and type {values.dtype}."
        )
    is_sparse = sparse.issparse(values)
    if not (is_sparse or isinstance(values, np.ndarray)):
        return values  # On disk; the estimator validates each chunk.
    stays_sparse = is_sparse and mask_missing_codes(np.zeros(1), options.missing) == 0
    if is_sparse:
        check_sparse_structure(values)
    limits.check_shape(values.shape[0], values.shape[1], values.nnz if stays_sparse else None)
    if stays_sparse:
        values = sparse.csr_array(values)
        values.data = mask_missing_codes(values.data, options.missing)
    else:
        values = mask_missing_codes(to_dense(values), options.missing)
    if np.isinf(values.data if stays_sparse else values).any():
        row, column = (indices[0] + 1 for indices in (abs(values) == np.inf).nonzero())
        raise ValueError(f"Row {row}, column {column} is not finite.")
    return values
