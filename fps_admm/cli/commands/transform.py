"""``fantope transform``: score new samples with a saved model."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..input_options import FILE_HELP, add_input_options
from .command import Command


def add_options(parser: ArgumentParser) -> None:
    """Add MODEL, FILE and the options for reading FILE."""
    parser.add_argument(
        "model", metavar="MODEL", type=Path, help="model.json from --out, or its directory"
    )
    parser.add_argument("file", metavar="FILE", type=Path, help=FILE_HELP)
    parser.set_defaults(matrix=False)
    add_input_options(parser)


def run_command(args: Namespace) -> None:
    """Print the scores of FILE, with the columns of scores.csv."""
    from ..render.spreadsheets import encode_csv
    from ..render.tables import build_scores_table
    from ..scoring import score_file

    sys.stdout.buffer.write(encode_csv(build_scores_table(*score_file(args))))
    sys.stdout.flush()


COMMAND = Command(
    help="score new samples with a saved model",
    usage="MODEL FILE [options]",
    description="Print the scores of FILE as CSV. Its variables are matched by name.",
    examples=["fantope transform results/model.json new.tsv --transpose > scores.csv"],
    add_options=add_options,
    run=run_command,
)
