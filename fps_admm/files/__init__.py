"""Readers that convert data files to a table of numbers with names."""

from .reader import read_metadata_table, read_table
from .table import Table

__all__ = ["Table", "read_metadata_table", "read_table"]
