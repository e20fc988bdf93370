"""``--best-subset``: `BestSubsetPCA`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import fps_admm

from ...formatting import format_percent
from ..argument_types import make_integer_parser
from ..option_rules import Conflict, Requirement
from .base import FitMethod, OptionGroups, Summary, check_support_size, get_covariance_parameters
from .fps import PROGRAM_OPTIONS

if TYPE_CHECKING:
    from ..outcome import FitOutcome

# A larger relative gap is evidence about the bound more than about the subset.
_MAX_INFORMATIVE_GAP = 0.25


class BestSubsetMethod(FitMethod):
    """A search for the subset of maximum variance, with an upper bound on every other."""

    name = "best_subset"
    description = "A search for the best subset, with a proved bound on all others"
    option_names = ("best_subset", "bound", "include")
    option_rules = (
        Conflict("best_subset", PROGRAM_OPTIONS, "that searches among subsets, with no penalty"),
        Requirement("best_subset", ["bound", "include"]),
    )
    summary_keys = ("best_subset",)

    def add_options(self, groups: OptionGroups) -> None:
        groups.size.add_argument(
            "--best-subset",
            metavar="N",
            type=make_integer_parser(1),
            help="the N variables of maximum variance, with a bound on all other subsets",
        )
        groups.sparsity.add_argument(
            "--bound", choices=["quick", "tight"], help="with --best-subset: tight takes longer"
        )
        groups.sparsity.add_argument(
            "--include",
            metavar="NAME",
            action="append",
            default=[],
            help="with --best-subset, a variable that must be selected; repeatable",
        )

    def is_requested(self, args: Namespace) -> bool:
        return bool(args.best_subset)

    def resolve_options(self, args: Namespace, parser: ArgumentParser) -> None:
        super().resolve_options(args, parser)
        check_support_size("best_subset", args, parser)

    def build_estimator(self, variables: list[str], args: Namespace, notes: list[str]) -> Any:
        from ...files.names import format_count, require_names

        if args.best_subset > len(variables):
            available = format_count(len(variables), "variable")
            raise ValueError(f"--best-subset {args.best_subset} exceeds the {available}.")
        require_names(args.include, variables, "variable")
        return fps_admm.BestSubsetPCA(
            args.k,
            n_features=args.best_subset,
            bound=args.bound or "quick",
            include=args.include or None,
            rotation=args.rotation,
            n_samples=args.samples,
            **get_covariance_parameters(args),
        )

    def summarize_model(self, outcome: FitOutcome, args: Namespace) -> Summary:
        model = outcome.model
        bound = {"upper_bound": model.upper_bound_, "gap": model.gap_, "optimal": model.optimal_}
        return {"best_subset": bound}

    def describe_guarantees(self, summary: Summary) -> dict[str, str]:
        bound, options = summary["best_subset"], summary["options"]
        subject = f"no subset of {options['best_subset']:,} variables"
        subject += " with those of --include" if options["include"] else ""
        if bound["optimal"]:
            return {"Certified gap": f"0: {subject} explains more"}
        if bound["gap"] is None:
            return {"Certified bound": f"{subject} has a variance above {bound['upper_bound']:.6g}"}
        hint = "" if options["bound"] == "tight" else " (--bound tight may narrow it)"
        if bound["gap"] > _MAX_INFORMATIVE_GAP:
            return {
                "Certified bound": f"loose{hint}: it proves only that {subject} explains over "
                f"{1 + bound['gap']:.2f} times as much, and not that a better one exists"
            }
        gap = format_percent(bound["gap"])
        return {"Certified gap": f"{gap}: {subject} explains over {gap} more{hint}"}
