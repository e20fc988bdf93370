"""Notes on a table's values that affect the choice of options: missing values, counts, zeros."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..files import Table
from ..files.names import format_count, format_names, quote_text
from ..files.profiles import MIN_INTENSITY, get_column_ranges, get_leading_rows, is_count_table
from .shared_options import list_design_columns

_MIN_GENE_COUNT = 1000


def iter_data_notes(table: Table, args: Namespace) -> Iterator[str]:
    """Yield notes on missing values, constants, raw counts, zeros and genes in rows."""
    values, (n, p) = table.values, table.values.shape
    is_normalized = bool(args.row_total or args.clr)
    if isinstance(values, np.ndarray | sparse.sparray):
        yield from _iter_column_notes(table, is_normalized)
    rows = get_leading_rows(values)
    min_positive = rows[rows > 0].min(initial=np.inf)
    if not is_normalized and min_positive < MIN_INTENSITY and is_count_table(rows):
        totals = np.nansum(rows, axis=1)
        yield (
            f"These look like raw counts, with totals from {totals.min():,.0f} to "
            f"{totals.max():,.0f} in a sample. If that is sequencing depth, PC1 may follow it: "
            f"give --row-total 1e4 for cells or 1e6 for bulk, with --log1p."
        )
    if args.log1p and (rows == 0).any() and MIN_INTENSITY < min_positive < np.inf:
        yield (
            f"No value lies between 0 and {min_positive:.3g}, so the zeros dominate the variance. "
            "If they mean 'not measured', give --missing 0."
        )
    first_name = table.samples[0] if table.samples and not table.transposed else "0"
    has_free_layout = isinstance(values, np.ndarray) and args.file and args.file.suffix != ".h5ad"
    is_tall = n >= max(_MIN_GENE_COUNT, 5 * p) and not first_name.isdigit()
    # An option that names a label shows that the rows are meant as samples.
    has_labels = args.label or list_design_columns(args) or args.command == "compare"
    if has_free_layout and is_tall and args.transpose is None and not (args.pivot or has_labels):
        yield (
            f"The {n:,} rows, such as {quote_text(first_name)}, are taken as samples. "
            "If they are the variables, give --transpose."
        )


def _iter_column_notes(table: Table, is_normalized: bool) -> Iterator[str]:
    values = table.values
    if missing_count := int(np.isnan(values.data if sparse.issparse(values) else values).sum()):
        yield f"{format_count(missing_count, 'missing cell')}: each counts as its variable's mean."
    low, high = get_column_ranges(values)
    # Normalizing the rows makes a nonzero constant vary.
    if len(constant := np.flatnonzero((low == high) & ((low == 0) | (not is_normalized)))):
        names = format_names([table.variables[j] for j in constant], max_count=4)
        yield f"Never selected, as they are constant: {names}."
