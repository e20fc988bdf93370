"""The result of a command's computation, before it is summarized and rendered."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..files import Table

if TYPE_CHECKING:  # fantope transform imports this module, and must not load scikit-learn.
    from fps_cvx import Certificate

    from ..analysis.reliability import ScaleStatistics


@dataclass(frozen=True, eq=False, kw_only=True)
class FitOutcome:
    """A fitted model, with everything else that was computed from the table."""

    table: Table
    model: Any
    notes: list[str]
    warnings: list[str]
    scores: np.ndarray | None = None  # None for --matrix, and where no output needs them.
    stability: pd.DataFrame | None = None  # A row for each variable; "stability", "PC1", ...
    certificate: Certificate | None = None  # Rigorous, where a proof is feasible.
    loading_statistics: pd.DataFrame | None = None
    label_associations: pd.DataFrame | None = None
    scale_statistics: ScaleStatistics | None = None
    # For each plot of the scores, what colors it, and that label's cell for each sample.
    color_labels: dict[str, list[str]] = field(default_factory=dict)

    @property
    def selected_names(self) -> list[str]:
        """The names of the selected variables, in the file's order."""
        return [self.table.variables[index] for index in self.model.get_support(indices=True)]
