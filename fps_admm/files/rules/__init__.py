"""The validation stage between parsing and fitting: a list of independent rules.

A rule passes, or removes the lines that are certainly not data and adds a note, or raises
ValueError with the cause and the option that resolves the ambiguity. To add a rule, write a module
with one function, and register it below.
"""

from collections.abc import Callable

from ..block import DataBlock
from ..options import ReadOptions
from ..table import Table
from .annotations import check_annotation_columns
from .blank_counts import check_blank_counts
from .bookkeeping import check_bookkeeping_variables
from .long_format import check_long_format
from .measures import check_repeated_measures
from .missing_codes import check_missing_codes
from .outer_lines import check_outer_lines
from .ranks import check_rank_column
from .square_matrices import check_square_matrix
from .totals import check_nested_totals, check_summary_lines

# Each rule examines the lines with one role, be they rows or columns of the file. Sums come first,
# as they are proof, and the other rules would take them for ambiguous.
STRUCTURE_RULES: list[tuple[Callable[[DataBlock], DataBlock], str]] = [
    (check_long_format, "sample"),
    (check_rank_column, "sample"),
    (check_rank_column, "variable"),
    (check_repeated_measures, "sample"),
    (check_nested_totals, "sample"),
    (check_summary_lines, "sample"),
    (check_outer_lines, "sample"),
    (check_annotation_columns, "sample"),
    (check_repeated_measures, "variable"),
    (check_bookkeeping_variables, "variable"),
    (check_nested_totals, "variable"),
    (check_summary_lines, "variable"),
    (check_outer_lines, "variable"),
]
# These examine the values that remain, in a file of any format.
VALUE_RULES: list[Callable[[Table, ReadOptions], None]] = [
    check_square_matrix,
    check_missing_codes,
    check_blank_counts,
]


def validate_structure(block: DataBlock) -> DataBlock:
    """Return the block without the rows and columns that are not data."""
    if block.options.matrix:
        return block
    for rule, role in STRUCTURE_RULES:
        if block.values.size:
            block = rule(block) if role == "sample" else rule(block.T).T
    return block


def validate_values(table: Table, options: ReadOptions) -> None:
    """Raise ValueError if the values do not mean what a fit would assume."""
    if 0 not in table.values.shape:
        for rule in VALUE_RULES:
            rule(table, options)
