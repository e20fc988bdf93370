"""``fantope fit``: select variables and fit sparse components."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..argument_types import make_integer_parser, parse_count_or_auto
from ..input_options import FILE_HELP, READER_OPTIONS, add_input_options
from ..message_formatting import print_messages
from ..methods import METHODS, OptionGroups, select_method
from ..option_rules import Conflict, OptionRule, Requirement, check_option_rules
from ..output_directory import check_output_directory
from ..shared_options import (
    OUTPUT_RULES,
    PREPROCESSING_OPTIONS,
    add_jobs_option,
    add_output_options,
    add_preprocessing_options,
    add_sample_group_option,
    list_design_columns,
)
from .command import Command

_ROW_OPTIONS = ("sample_weight", "sample_group", "stability", "statistics")
_RULES: list[OptionRule] = [
    Conflict("matrix", _ROW_OPTIONS, "a matrix has no rows"),
    Conflict("matrix", ["covariance", *PREPROCESSING_OPTIONS], "FILE already holds S"),
    Requirement("matrix", ["samples"]),
    Requirement("statistics", ["resamples"]),
    Requirement("file", ["matrix", "sample_sheet", *READER_OPTIONS]),
    *OUTPUT_RULES,
]
# The keys of the summary's "options".
_SUMMARY_OPTIONS = (
    *("matrix", "transpose", *PREPROCESSING_OPTIONS, "standardize", "covariance"),
    *("samples", "rotation", *_ROW_OPTIONS, "resamples"),
    *(name for method in METHODS for name in method.option_names),
)


def add_options(parser: ArgumentParser) -> None:
    """Add the options that apply to every method, and those of each method."""
    parser.add_argument(
        "file", metavar="FILE", nargs="?", type=Path, help=f"{FILE_HELP}; default: the wine data"
    )
    parser.add_argument(
        "-k",
        type=parse_count_or_auto,
        help="the number of components (default: 2); auto keeps the significant ones",
    )
    sparsity = parser.add_argument_group(
        "number of variables", "By default, those that load significantly on a component."
    )
    add_preprocessing_options(parser).add_argument(
        "--covariance",
        choices=["pearson", "spearman", "kendall"],
        default="pearson",
        help="a rank correlation is robust to outliers, and implies --standardize",
    )
    components = parser.add_argument_group("components")
    components.add_argument(
        "--rotation", choices=["varimax"], help="rotate towards one large loading per variable"
    )
    _add_inference_options(parser)
    add_output_options(parser)
    add_input = add_input_options(parser).add_argument
    add_input("--matrix", action="store_true", help="FILE is S, a covariance or correlation matrix")
    add_input(
        "--samples",
        metavar="N",
        type=make_integer_parser(2),
        help="with --matrix, the sample size of S, which sets the noise level",
    )
    solver = parser.add_argument_group("solver")
    groups = OptionGroups(sparsity.add_mutually_exclusive_group(), sparsity, components, solver)
    for method in reversed(METHODS):  # The default method's options come first.
        method.add_options(groups)
    add_jobs_option(solver)


def _add_inference_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("sampling design and inference")
    group.add_argument(
        "--sample-weight", metavar="NAME", help="the column of row weights, such as survey weights"
    )
    add_sample_group_option(group)
    group.add_argument(
        "--statistics",
        action="store_true",
        help="add intervals and q-values for the variables, tests of the labels, and reliabilities",
    )
    group.add_argument(
        "--resamples",
        metavar="B",
        type=make_integer_parser(2),
        default=200,
        help="with --statistics, the number of bootstrap resamples (default: 200)",
    )
    group.add_argument(
        "--stability",
        metavar="B",
        type=make_integer_parser(1),
        help="count how often each variable is selected in B random halves of the rows",
    )


def resolve_options(args: Namespace, parser: ArgumentParser) -> None:
    """Check the combination of options, and set those that others imply."""
    method_rules = [rule for method in METHODS for rule in method.option_rules]
    check_option_rules(args, parser, [*_RULES, *method_rules])
    args.standardize |= args.file is None or args.covariance != "pearson"
    select_method(args).resolve_options(args, parser)


def run_command(args: Namespace) -> None:
    """Fit FILE, print the summary, and write the results if ``--out`` is given."""
    if args.out:
        check_output_directory(args.out, args.overwrite, args.file)

    from ..input_table import load_table

    table = load_table(args, list_design_columns(args))
    print_messages("note", table.notes)

    from ..fitting import fit_table
    from ..output import emit_results

    method = select_method(args)
    emit_results(fit_table(table, method, args), method, args, _SUMMARY_OPTIONS)


COMMAND = Command(
    help="select variables and fit components; fantope fit --help lists the options",
    usage="[FILE] [-k K] [options]",
    description="Select variables, and fit sparse principal components.",
    examples=[
        "fantope fit                                       the bundled wine data",
        "fantope fit survey.xlsx -k 5 --per-component 5 --standardize --statistics",
        "fantope fit counts.tsv --transpose --row-total 1e6 --log1p --max-features 50 --out genes",
        "fantope fit cells.h5ad -k 10 --per-component 30 --nonnegative --adjust batch",
        "fantope fit returns.csv -k auto --covariance spearman",
        "fantope fit correlations.csv --matrix -k 1 --best-subset 5 --json",
    ],
    add_options=add_options,
    resolve_options=resolve_options,
    run=run_command,
)
