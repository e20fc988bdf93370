"""The default method: `FantopePCA`, or `FantopePCACV` with ``--cv``."""

from argparse import ArgumentParser, Namespace
from decimal import ROUND_CEILING, Context
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fps_admm

from ..argument_types import make_float_parser, make_integer_parser
from ..option_rules import Conflict, Requirement
from ..render.header import describe_gap
from .base import FitMethod, OptionGroups, Summary, check_support_size, get_covariance_parameters

if TYPE_CHECKING:
    from ..outcome import FitOutcome
    from ..render.figures import ReportFigure

_SIZE_OPTIONS = ("rho", "max_features", "cv")
_PASSED_OPTIONS = ("tau", "refit", "solver", "tol", "max_iter")  # Parameters of the same names.
# The options that have a meaning only for the convex program.
PROGRAM_OPTIONS = (*_SIZE_OPTIONS, "groups", "weights", "prove", *_PASSED_OPTIONS)
# The default rho selects nearly all 13 variables of the wine data, which is no demonstration.
_WINE_VARIABLES_PER_COMPONENT = 3
_RHO_CHOICES = {
    "given": "as given",
    "noise": "set by the noise",
    "raised": "raised above the noise level",
    "max_features": "found for --max-features",
    "cv": "the best by cross-validation",
    "cv_one_se": "by cross-validation, within one standard error of the best",
}


class FantopeMethod(FitMethod):
    """Fantope projection and selection, with a certified duality gap."""

    name = "fps"
    description = "Fantope projection and selection (Lei and Vu, 2015)"
    option_names = (*PROGRAM_OPTIONS, "one_se")
    option_rules = (
        Conflict("matrix", ["cv"], "a matrix has no rows to resample"),
        Requirement("cv", ["one_se"]),
    )
    summary_keys = (
        *("rho", "rho_choice", "objective", "gap", "converged", "rank", "n_iter"),
        *("restricted_to", "weighted", "leverage", "distance_bound", "proved_selected", "cv"),
    )

    def add_options(self, groups: OptionGroups) -> None:
        nonnegative, count = make_float_parser(), make_integer_parser(1)
        add = groups.size.add_argument
        add("--rho", metavar="R", type=nonnegative, help="the l1 penalty, in the units of S")
        add("--max-features", metavar="N", type=count, help="find the rho that selects at most N")
        add("--cv", metavar="FOLDS", type=make_integer_parser(2), help="cross-validate rho")
        add = groups.sparsity.add_argument
        add(
            "--one-se",
            action="store_true",
            help="with --cv, the sparsest fit within one standard error of the best",
        )
        add(
            "--groups",
            metavar="TABLE",
            type=Path,
            help="a file of variables and their groups; a group is selected as a whole",
        )
        add(
            "--weights",
            metavar="TABLE",
            type=Path,
            help="a file of variables, or groups, and the weights of their penalties; "
            "for survey weights, use --sample-weight",
        )
        add = groups.components.add_argument
        add("--refit", action="store_true", help="take the loadings from PCA on the selection")
        add(
            "--tau",
            metavar="T",
            type=nonnegative,
            default=0.0,
            help="the ridge penalty; above 0, H is unique",
        )
        add = groups.solver.add_argument
        add(
            "--solver",
            choices=["admm", "scs", "clarabel"],
            default="admm",
            help="admm (default) is the fast one; the others verify it on small problems",
        )
        add(
            "--tol",
            type=make_float_parser(positive=True),
            help="the maximum relative gap (default for admm: 1e-4)",
        )
        add("--max-iter", metavar="N", type=count, help="the iteration limit of admm")
        add(
            "--prove",
            action="store_true",
            help="prove what every optimum selects above 500 variables too; the cost is cubic",
        )

    def is_requested(self, args: Namespace) -> bool:
        return True

    def resolve_options(self, args: Namespace, parser: ArgumentParser) -> None:
        super().resolve_options(args, parser)
        check_support_size("max_features", args, parser)
        if args.file is None and all(getattr(args, name) is None for name in _SIZE_OPTIONS):
            args.max_features = _WINE_VARIABLES_PER_COMPONENT * args.k

    def uses_resampling(self, args: Namespace) -> bool:
        return bool(args.cv)

    def build_estimator(self, variables: list[str], args: Namespace, notes: list[str]) -> Any:
        from ..metadata_tables import read_penalty_parameters

        parameters = get_covariance_parameters(args)
        parameters |= {name: getattr(args, name) for name in (*_PASSED_OPTIONS, "rotation")}
        parameters |= read_penalty_parameters(variables, args.groups, args.weights, notes)
        if args.cv:
            parameters |= {"rule": "1se" if args.one_se else "best", "n_jobs": args.jobs}
            return fps_admm.FantopePCACV(args.k, cv=args.cv, **parameters)
        parameters |= {"max_features": args.max_features, "n_samples": args.samples}
        return fps_admm.FantopePCA(
            args.k, rho="auto" if args.rho is None else args.rho, **parameters
        )

    def collect_notes(self, model: Any) -> list[str]:
        if not getattr(model, "rho_raised_", False):
            return []
        return [
            "More variables are significant than are selected by default, so rho was raised and "
            "the largest components lost variables. --max-features or --per-component sets the "
            "number."
        ]

    def summarize_model(self, outcome: FitOutcome, args: Namespace) -> Summary:
        model, solution, variables = outcome.model, outcome.model.solution_, outcome.table.variables
        proof = outcome.certificate
        return {
            "rho": model.rho_,
            "rho_choice": _get_rho_choice(model, args),
            "objective": solution.objective,
            "gap": solution.gap,
            "converged": solution.converged,
            "rank": solution.rank,
            "n_iter": solution.n_iter,
            "restricted_to": _list_restriction(solution, variables),
            "weighted": solution.weights is not None or solution.groups is not None,
            "leverage": model.leverage_[model.get_support(indices=True)],
            "distance_bound": proof and proof.distance_bound,
            "proved_selected": proof and [variables[index] for index in proof.proved_support],
            "cv": _summarize_cv(model) if args.cv else None,
        }

    def describe_guarantees(self, summary: Summary) -> dict[str, str]:
        lines = {
            "rho": f"{summary['rho']:.6g} ({_RHO_CHOICES[summary['rho_choice']]})",
            "Objective": f"{summary['objective']:.8g}",
            "Certified gap": describe_gap(summary),
        }
        if statements := _list_proved_statements(summary):
            lines["Proved"] = f"every optimum {', and '.join(statements)}"
        if modifications := _list_program_modifications(summary):
            lines["Certified for"] = f"the program {', '.join(modifications)}"
        return lines

    def draw_figures(self, model: Any, args: Namespace) -> list[ReportFigure]:
        from ... import plots
        from ..render.figures import ReportFigure, create_axes

        figures = [
            ReportFigure(
                "The solution H",
                plots.plot_projection(model, ax=create_axes(6)).figure,
                "H estimates the projector on the components. Its diagonal is the leverage, and "
                "a block is a group of correlated variables. Its objective is within the "
                "certified gap of the optimum.",
            )
        ]
        if args.cv:
            figures += [
                ReportFigure(
                    "Cross-validation",
                    plots.plot_cv(model, ax=create_axes(4)).figure,
                    "The mean over the folds, with one standard error.",
                ),
                ReportFigure(
                    "The path",
                    plots.plot_path(model, ax=create_axes(4)).figure,
                    "Variables enter as rho decreases. The dashed line is the selected rho.",
                ),
            ]
        return figures


def _get_rho_choice(model: Any, args: Namespace) -> str:
    if args.cv:
        return "cv_one_se" if args.one_se else "cv"
    if args.max_features:
        return "max_features"
    if args.rho is not None:
        return "given"
    return "raised" if model.rho_raised_ else "noise"


def _list_restriction(solution: Any, variables: list[str]) -> list[str] | None:
    """Return the variables that the program was restricted to, if it omits a non-constant one."""
    from fps_cvx.solution import EmbeddedDual

    indices, dual = solution.restricted_to, solution.dual
    if indices is None or (isinstance(dual, EmbeddedDual) and list(indices) == list(dual.columns)):
        return None
    return [variables[index] for index in indices]


def _summarize_cv(model: Any) -> Summary:
    columns = "rho", "mean_test_score", "std_error", "n_selected"
    curve = {name: model.cv_results_[name] for name in columns}
    return {"rho_best": model.rho_best_, "rho_one_se": model.rho_1se_, **curve}


def _list_program_modifications(summary: Summary) -> list[str]:
    """Return how the certified program differs from the plain one."""
    options, modifications = summary["options"], []
    if summary["restricted_to"] is not None:
        modifications.append(f"restricted to {len(summary['restricted_to']):,} of the variables")
    if options["groups"]:
        modifications.append("with the group penalty")
    if options["weights"]:
        modifications.append("with the given penalty weights")
    elif summary["weighted"] and not options["groups"]:
        modifications.append("with penalty weights that were estimated from the data")
    return modifications


def _list_proved_statements(summary: Summary) -> list[str]:
    """Return what the rigorous certificate proves of every optimum."""
    statements, distance = [], summary["distance_bound"]
    if proved_count := len(summary["proved_selected"] or ()):
        selected_count = len(summary["selected"])
        fraction = "" if proved_count == selected_count else f"{proved_count:,} of "
        statements.append(f"selects {fraction}these {selected_count:,} variables")
    # No two points of the Fantope are further apart than sqrt(2k).
    if distance is not None and distance**2 < 2 * summary["k"]:
        rounded_up = float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(distance))
        statements.append(f"is within {rounded_up:.2g} of H in Frobenius norm")
    return statements
