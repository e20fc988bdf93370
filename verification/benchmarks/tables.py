"""Tables of results, printed with the targets that they miss."""

from collections.abc import Mapping

import pandas as pd


def report_targets(
    title: str,
    table: pd.DataFrame,
    minimums: Mapping[str, float] | None = None,
    maximums: Mapping[str, float] | None = None,
) -> bool:
    """Print ``table``, and return whether a column is below its minimum or above its maximum.

    A missing value in a column with a target misses that target.
    """
    print(title)
    print(table.to_string(float_format="{:.3f}".format, na_rep="-", index_names=False))
    is_missed = False
    for side, limits, compare in (
        ("Below", minimums, pd.Series.ge),
        ("Above", maximums, pd.Series.le),
    ):
        for column, limit in (limits or {}).items():
            if len(rows := table.index[~compare(table[column], limit)]):
                print(f"{side} the target of {limit} for {column}: {', '.join(map(str, rows))}")
                is_missed = True
    print(flush=True)
    return is_missed
