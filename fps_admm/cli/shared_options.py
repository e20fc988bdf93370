"""The option groups that ``fantope fit`` and ``fantope compare`` share."""

from argparse import ArgumentParser, Namespace, _ArgumentGroup
from pathlib import Path

from .argument_types import make_float_parser, make_integer_parser
from .option_rules import Requirement

PREPROCESSING_OPTIONS = ("row_total", "log", "log1p", "clr", "adjust")
OUTPUT_RULES = (Requirement("out", ["overwrite"]),)


def add_preprocessing_options(parser: ArgumentParser) -> _ArgumentGroup:
    """Add the options that transform the values before the fit, and return their group."""
    group = parser.add_argument_group("preprocessing, in this order")
    group.add_argument(
        "--row-total",
        metavar="T",
        type=make_float_parser(positive=True),
        help="scale each sample to the sum T, such as 1e4 for cells, to remove sequencing depth",
    )
    add_logarithm = group.add_mutually_exclusive_group().add_argument
    add_logarithm("--log", action="store_true", help="take the natural log of each value")
    add_logarithm("--log1p", action="store_true", help="take log(1 + x), as for counts")
    add_logarithm("--clr", action="store_true", help="take the centred log-ratio of compositions")
    group.add_argument(
        "--adjust",
        metavar="NAME",
        action="append",
        default=[],
        help="a column to regress out, such as a batch; repeatable",
    )
    group.add_argument(
        "--standardize", action="store_true", help="use correlations, for data in mixed units"
    )
    return group


def add_sample_group_option(group: _ArgumentGroup) -> None:
    """Add ``--sample-group``."""
    group.add_argument(
        "--sample-group",
        metavar="NAME",
        help="the column of sampling units, such as the mouse or donor of each replicate",
    )


def add_jobs_option(group: _ArgumentGroup) -> None:
    """Add ``--jobs``."""
    group.add_argument(
        "--jobs",
        metavar="N",
        type=make_integer_parser(1),
        default=1,
        help="the number of processes for resampling; the result does not depend on it",
    )


def list_design_columns(args: Namespace) -> list[str]:
    """Return the columns that are covariates, weights or sampling units, and not variables."""
    return [*args.adjust, *filter(None, [args.sample_weight, args.sample_group])]


def add_output_options(parser: ArgumentParser) -> None:
    """Add the options that select what is printed and written."""
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the summary as one JSON object")
    add("--out", metavar="DIR", type=Path, help="write tables, the model and an HTML report")
    add("--overwrite", action="store_true", help="replace existing results in DIR")
    add(
        "--show",
        metavar="N",
        type=make_integer_parser(0),
        default=60,
        help="print at most N loadings (default: 60), and name the other variables; 0 lists none",
    )
