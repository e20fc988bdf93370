"""The interface between ``fantope fit`` and an estimator."""

from abc import abstractmethod
from argparse import ArgumentParser, Namespace, _ActionsContainer
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from ..message_formatting import format_option
from ..option_rules import OptionRule
from ..render.header import Summary, describe_fit
from ..render.method import Method

DEFAULT_COMPONENT_COUNT = 2


class OptionGroups(NamedTuple):
    """The sections of ``fantope fit --help`` to which a method adds its options."""

    size: _ActionsContainer  # Mutually exclusive: each option sets the number of variables.
    sparsity: _ActionsContainer
    components: _ActionsContainer
    solver: _ActionsContainer


class FitMethod(Method):
    """A method that the options of ``fantope fit`` can select."""

    option_names: ClassVar[Sequence[str]]  # The dests of the options from `add_options`.
    option_rules: ClassVar[Sequence[OptionRule]]

    @abstractmethod
    def add_options(self, groups: OptionGroups) -> None:
        """Add the method's own options."""

    @abstractmethod
    def is_requested(self, args: Namespace) -> bool:
        """Return whether the options select this method."""

    @abstractmethod
    def build_estimator(self, variables: list[str], args: Namespace, notes: list[str]) -> Any:
        """Return the unfitted estimator, and append any notes on its options to ``notes``."""

    @abstractmethod
    def describe_guarantees(self, summary: Summary) -> dict[str, str]:
        """Return the header lines that state what is proved of a fit with components."""

    def format_header(self, summary: Summary) -> dict[str, str]:
        return describe_fit(summary) | (self.describe_guarantees(summary) if summary["k"] else {})

    def resolve_options(self, args: Namespace, parser: ArgumentParser) -> None:
        """Set the defaults that depend on other options, and check the sizes against -k."""
        args.k = args.k or DEFAULT_COMPONENT_COUNT

    def uses_resampling(self, args: Namespace) -> bool:
        """Return whether the fit resamples rows, and so needs them in memory."""
        return False


def get_covariance_parameters(args: Namespace) -> dict[str, Any]:
    """Return the parameters that define S, which every estimator has."""
    covariance = "precomputed" if args.matrix else args.covariance
    return {"standardize": args.standardize, "covariance": covariance}


def check_support_size(option: str, args: Namespace, parser: ArgumentParser) -> None:
    """Exit with a usage error if the number of variables in ``option`` is below -k."""
    if (size := getattr(args, option)) and size < args.k:
        parser.error(
            f"{format_option(option)} {size} must be at least -k {args.k}: "
            "each component needs a variable"
        )
