"""``--per-component``, ``--nonnegative`` and ``-k auto``: `SparseComponents`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import fps_admm

from ..argument_types import parse_sizes
from ..option_rules import Conflict
from .base import FitMethod, OptionGroups, Summary, get_covariance_parameters
from .fps import PROGRAM_OPTIONS

if TYPE_CHECKING:
    from ..render.figures import ReportFigure


class ComponentsMethod(FitMethod):
    """A local search that gives each component its own support."""

    name = "components"
    description = "A search for the sparse components of maximum adjusted variance"
    has_shared_support = False
    option_names = ("per_component", "nonnegative")
    option_rules = tuple(
        Conflict(
            option,
            [*PROGRAM_OPTIONS, "best_subset", "rotation"],
            "that searches for each component's own variables, as --per-component does",
        )
        for option in ("nonnegative", "k auto", "per_component")
    )

    def add_options(self, groups: OptionGroups) -> None:
        groups.size.add_argument(
            "--per-component",
            metavar="N[,N...]",
            type=parse_sizes,
            help="give each component its own N variables; auto estimates the number",
        )
        groups.sparsity.add_argument(
            "--nonnegative",
            action="store_true",
            help="give each component its own variables, with no negative loading",
        )

    def is_requested(self, args: Namespace) -> bool:
        return bool(args.per_component or args.nonnegative or args.k == "auto")

    def resolve_options(self, args: Namespace, parser: ArgumentParser) -> None:
        if isinstance(args.per_component, list):
            size_count = len(args.per_component)
            if args.k not in (None, size_count):
                parser.error(f"--per-component lists {size_count} sizes, but -k is {args.k}")
            args.k = size_count
        super().resolve_options(args, parser)

    def build_estimator(self, variables: list[str], args: Namespace, notes: list[str]) -> Any:
        return fps_admm.SparseComponents(
            args.k,
            n_nonzero=args.per_component or "auto",
            nonnegative=args.nonnegative,
            n_samples=args.samples,
            **get_covariance_parameters(args),
        )

    def describe_guarantees(self, summary: Summary) -> dict[str, str]:
        return {"Method": "a search for each component's own variables, with no certificate"}

    def draw_figures(self, model: Any, args: Namespace) -> list[ReportFigure]:
        from ... import plots
        from ..render.figures import ReportFigure, create_axes

        if args.k != "auto":
            return []
        figure = plots.plot_strengths(model, ax=create_axes(3.5)).figure
        caption = "A component is kept if its strength exceeds the threshold of the null model."
        return [ReportFigure("The number of components", figure, caption)]
