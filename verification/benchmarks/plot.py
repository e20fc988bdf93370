"""The benchmark's figure: time on each case, and accuracy against time."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from .solvers import SolverRun

STYLES = {
    "fps_admm": ("fps_admm", "C0", "o"),
    "eigh": ("one numpy eigh", "0.45", "|"),
    "gradfps": ("R gradfps", "C1", "s"),
    "fps": ("R fps", "C3", "^"),
}


def save_figure(runs: Sequence[SolverRun], file: Path) -> None:
    """Save the figure of these runs."""
    frame = pd.DataFrame(runs)
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    times, accuracy = figure.subplots(1, 2)
    admm_runs = frame[frame.method.str.startswith(("fps_admm", "tol"))]
    for _, curve in admm_runs.sort_values("shortfall").groupby("case"):
        accuracy.plot(curve.seconds, curve.shortfall, ".-", color="C0", alpha=0.3, linewidth=1)
    for method, (label, color, marker) in STYLES.items():
        rows = frame[frame.method == method]
        if len(rows):
            times.scatter(rows.seconds, rows.case, color=color, marker=marker, label=label)
            accuracy.scatter(rows.seconds, rows.shortfall, color=color, marker=marker, zorder=3)
    times.set(title="Time to solve, at default settings")
    times.invert_yaxis()
    accuracy.set(title="Accuracy against time (lines: other tolerances)", yscale="log")
    accuracy.set_ylabel("relative shortfall from the optimum")
    for axes in (times, accuracy):
        axes.set(xscale="log", xlabel="seconds", axisbelow=True)
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(STYLES), frameon=False)
    figure.savefig(file, dpi=100)
