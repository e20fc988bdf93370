"""The options that control how FILE is read. Every command has them."""

import argparse
from pathlib import Path
from typing import Any

from .argument_types import (
    parse_encoding,
    parse_fill_value,
    parse_header_rows,
    parse_pivot_columns,
    parse_separator,
)

FILE_HELP = (
    "CSV or TSV, .xlsx, .xls, .parquet, .dta, .sav, .h5ad, .npy, .npz, .mtx, or 10x's directory or "
    ".h5, also compressed; samples are in rows, unless the layout is a known one"
)
# The fields of `ReadOptions` that are options, by their dest.
READER_OPTIONS = (
    *("transpose", "pivot", "aggregate", "columns", "rows", "label", "drop", "keep", "missing"),
    *("not_missing", "fill_missing", "header", "sep", "decimal", "encoding", "sheet", "layer"),
)
# These define the meaning of the values and not the layout of one file, so model.json stores them.
_STORED_LIST_OPTIONS = ("missing", "not_missing")


def add_input_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the reader's options and --sample-sheet, and return their group."""
    group = add_reader_options(parser)
    group.add_argument(
        "--sample-sheet", metavar="TABLE", type=Path, help="more labels, by the samples' names"
    )
    return group


def add_reader_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the options in `READER_OPTIONS`, and return their group."""
    group = parser.add_argument_group("reading FILE")
    add = group.add_argument
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    names: dict[str, Any] = repeatable | {"metavar": "NAME"}
    add(
        "--transpose",
        action=argparse.BooleanOptionalAction,
        help="whether the variables are in rows, as genes often are",
    )
    pivot = group.add_mutually_exclusive_group()
    pivot.add_argument(
        "--pivot",
        metavar="SAMPLE,VARIABLE,VALUE",
        type=parse_pivot_columns,
        help="the columns of a long table, which has one measurement in each row",
    )
    pivot.add_argument(
        "--no-pivot",
        dest="pivot",
        action="store_const",
        const=[],
        help="each row is a sample, though the table looks long",
    )
    add("--aggregate", choices=["mean", "sum"], help="with --pivot, combines repeated measurements")
    add("--columns", metavar="PATTERN", help="the columns of data, as 'Q*' or a regular expression")
    add("--rows", metavar="PATTERN", help="the rows of data, by their names")
    add("--label", **names, help="a column that is a label, and colours the scores; repeatable")
    add("--drop", **names, help="a column or row to leave out; repeatable")
    add("--keep", **names, help="a column or row that is data, whatever it resembles; repeatable")
    add("--missing", **repeatable, metavar="TEXT", help="a missing-value code, as -999; repeatable")
    add(
        "--not-missing",
        **repeatable,
        metavar="NUMBER",
        type=float,
        help="a real value, though it looks like a missing-value code; repeatable",
    )
    add(
        "--fill-missing",
        metavar="NUMBER",
        type=parse_fill_value,
        help="the value of the missing cells, as 0 in counts; nan leaves them missing",
    )
    header = group.add_mutually_exclusive_group()
    header.add_argument(
        "--header", metavar="ROW[,ROW...]", type=parse_header_rows, help="the rows of names, from 1"
    )
    header.add_argument(
        "--no-header", dest="header", action="store_const", const=[], help="no row has names"
    )
    add("--sep", metavar="CHAR", type=parse_separator, help="the field separator; or tab, space")
    add("--decimal", choices=["point", "comma"], help="the decimal mark, where it is ambiguous")
    add("--encoding", metavar="NAME", type=parse_encoding, help="default: utf-8")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--layer", metavar="NAME", help="the layer of an .h5ad file, or raw (default: X)")
    return group


def get_reader_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `read_table` for the options that are not None."""
    options = {name: getattr(args, name) for name in READER_OPTIONS}
    options["decimal"] = {"point": ".", "comma": ","}.get(args.decimal)
    return {name: value for name, value in options.items() if value is not None}


def get_stored_reader_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options that model.json stores under "reading"."""
    stored = {name: getattr(args, name) for name in (*_STORED_LIST_OPTIONS, "layer")}
    if args.fill_missing is not None:
        stored["fill_missing"] = repr(args.fill_missing)  # As text, since JSON has no NaN.
    return stored


def restore_reader_options(stored: dict[str, Any], args: argparse.Namespace) -> None:
    """Merge the ``stored`` options of a fit into ``args``, whose own values take precedence."""
    for name in _STORED_LIST_OPTIONS:
        setattr(args, name, [*getattr(args, name), *stored.get(name, ())])
    args.layer = args.layer or stored.get("layer")
    if args.fill_missing is None and "fill_missing" in stored:
        args.fill_missing = float(stored["fill_missing"])
