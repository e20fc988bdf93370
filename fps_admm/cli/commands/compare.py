"""``fantope compare``: test whether two groups' covariances differ, and find what differs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..argument_types import make_float_parser, make_integer_parser, parse_count_or_auto
from ..input_options import FILE_HELP, add_input_options
from ..message_formatting import print_messages
from ..option_rules import Requirement, check_option_rules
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

# The keys of the summary's "options".
_SUMMARY_OPTIONS = (
    *("transpose", *PREPROCESSING_OPTIONS, "standardize", "sample_group"),
    *("permutations", "alpha", "per_component", "rho"),
)


def add_options(parser: ArgumentParser) -> None:
    """Add the options for the groups, the test and the contrastive components."""
    parser.add_argument("file", metavar="FILE", type=Path, help=FILE_HELP)
    parser.set_defaults(matrix=False, sample_weight=None)
    group = parser.add_argument_group("groups and test")
    group.add_argument("--by", metavar="NAME", required=True, help="the column of the two groups")
    for option, description in (
        ("--target", "the group in which to find components (default: the one that varies more)"),
        ("--background", "with --target, the other group (default: all other samples)"),
    ):
        group.add_argument(
            option, metavar="VALUE", action="append", default=[], help=f"{description}; repeatable"
        )
    add_sample_group_option(group)
    group.add_argument(
        "--permutations",
        metavar="B",
        type=make_integer_parser(1),
        default=999,
        help="the number of permutations (default: 999)",
    )
    add_jobs_option(group)

    group = parser.add_argument_group("contrastive components")
    group.add_argument(
        "-k", type=make_integer_parser(1), default=2, help="the maximum number (default: 2)"
    )
    group.add_argument(
        "--alpha",
        metavar="A",
        type=make_float_parser(),
        help="maximize the target's variance less A times the background's (default: estimated)",
    )
    add_size = group.add_mutually_exclusive_group().add_argument
    add_size(
        "--per-component",
        metavar="N",
        type=parse_count_or_auto,
        help="the number of variables in each component (default: auto)",
    )
    add_size("--rho", metavar="R", type=make_float_parser(), help="use FPS, with this l1 penalty")
    add_preprocessing_options(parser)
    add_output_options(parser)
    add_input_options(parser)


def resolve_options(args: Namespace, parser: ArgumentParser) -> None:
    """Check the combination of options."""
    check_option_rules(args, parser, [Requirement("target", ["background"]), *OUTPUT_RULES])
    if overlap := [value for value in args.target if value in args.background]:
        parser.error(f"{overlap[0]!r} is given to both --target and --background")
    if args.by in args.adjust:
        parser.error(f"--adjust {args.by} is redundant: each group of --by is centred separately")


def run_command(args: Namespace) -> None:
    """Compare the groups, print the summary, and write the results if ``--out`` is given."""
    if args.out:
        check_output_directory(args.out, args.overwrite, args.file)

    from ..input_table import load_table

    table = load_table(args, [args.by, *list_design_columns(args)])
    print_messages("note", table.notes)

    from ..comparison import compare_groups
    from ..output import emit_results

    emit_results(*compare_groups(table, args), args, _SUMMARY_OPTIONS)


COMMAND = Command(
    help="test whether two groups' covariances differ, and find the components that differ",
    usage="FILE --by NAME [options]",
    description="Test whether the covariance matrices of two groups of samples differ, and fit\n"
    "the sparse components that vary more in the target group than in the background.",
    examples=[
        "fantope compare cohort.csv --by status --target case --out contrast",
        "fantope compare mice.csv --by genotype --sample-group mouse --json",
    ],
    add_options=add_options,
    resolve_options=resolve_options,
    run=run_command,
)
