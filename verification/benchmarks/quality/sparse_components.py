"""The tables of the ``components`` command, as a part of ``quality``."""

import argparse

from ..components import report_parts


def report_quality(args: argparse.Namespace) -> bool:
    """Print the tables, and return whether a target is missed."""
    return report_parts(args.data, args.seeds)
