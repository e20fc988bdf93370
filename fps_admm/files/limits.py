"""Size limits. Each is checked before the memory is allocated."""

MAX_BYTES = 4_000_000_000  # Of a file's contents, once decompressed.
MAX_CELLS = 500_000_000  # 4 GB as float64. Of a sparse matrix, only stored entries count.
MAX_AXIS_LENGTH = 10_000_000  # Rows, or columns.
MAX_LINE_LENGTH = 200_000_000  # Characters in a line of text.
MAX_WORKBOOK_BYTES = 1_000_000_000  # Of XML, which is slow to parse: some 20 million cells.


def check_limit(count: int, limit: int, quantity: str = "decompressed byte count") -> None:
    """Raise ValueError if ``count`` exceeds ``limit``."""
    if count > limit:
        raise ValueError(
            f"The file is too large: {quantity} {count:,} exceeds the maximum of {limit:,}. "
            "Keep fewer rows or columns, or save it as .h5ad, which is read by chunks."
        )


def check_shape(row_count: int, column_count: int, stored_count: int | None = None) -> None:
    """Raise ValueError if a table has too many rows, columns or cells."""
    check_limit(row_count, MAX_AXIS_LENGTH, "row count")
    check_limit(column_count, MAX_AXIS_LENGTH, "column count")
    cell_count = row_count * column_count if stored_count is None else stored_count
    check_limit(cell_count, MAX_CELLS, "cell count")
