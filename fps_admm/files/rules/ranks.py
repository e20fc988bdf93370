"""Taxa at several ranks, where a column gives each row's rank, as in Kraken's reports."""

import re

import numpy as np
import pandas as pd

from ..block import DataBlock
from ..names import quote_text

_RANK_COLUMN = re.compile(r"(?i).*(rank|lvl|level).*")
_RANKS = "domain", "kingdom", "phylum", "class", "order", "family", "genus", "species"
_DEPTHS = {name: depth for depth, rank in enumerate(_RANKS) for name in (rank, rank[0])}
_MIN_RANKS = 3


def check_rank_column(block: DataBlock) -> DataBlock:
    """Keep the lowest rank that holds at least half as much as any other."""
    body = block.body
    if block.noun != "row" or block.pattern:
        return block
    for j, name in enumerate(body.columns.names or ()):
        if not (body.is_text[0, j] and _RANK_COLUMN.fullmatch(name)):
            continue
        cells = pd.Series(body.get_column_text(j), body.rows.positions)
        ranks = cells[block.cells.rows.positions]
        depths = ranks.str.lower().map(_DEPTHS).to_numpy(dtype=float)
        masses = pd.Series(np.nansum(block.values, axis=1)).groupby(depths).sum()
        # Where each read has only its lowest rank, the higher ranks hold less, and are no totals.
        if (
            len(masses) < _MIN_RANKS
            or np.isnan(depths).mean() > 0.7
            or masses.iloc[-1] > 1.01 * masses.iloc[:-1].min()
        ):
            continue
        if block.role == "sample":
            if block.options.transpose is False:
                return block
            raise ValueError(
                f"The rows are taxa at several ranks, by {body.columns.describe_position(j)}. Give "
                "--transpose if the rows are the variables, or --no-transpose if they are samples."
            )
        is_fitted = depths == masses.index[masses >= masses.max() / 2][-1]
        rank = quote_text(ranks[is_fitted].iloc[0])
        return block.skip_lines(
            np.flatnonzero(~is_fitted).tolist(),
            f"the ranks count the same items, so only {rank} is fitted (--rows selects others)",
        )
    return block
