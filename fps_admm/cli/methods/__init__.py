"""The registry of the methods of ``fantope fit``. To add one, subclass `FitMethod` and list it."""

from argparse import Namespace

from .base import FitMethod, OptionGroups
from .best_subset import BestSubsetMethod
from .components import ComponentsMethod
from .fps import FantopeMethod

__all__ = ["METHODS", "FitMethod", "OptionGroups", "select_method"]

# The first method that the options request is used, so the default is last.
METHODS: tuple[FitMethod, ...] = (BestSubsetMethod(), ComponentsMethod(), FantopeMethod())


def select_method(args: Namespace) -> FitMethod:
    """Return the method that the options request."""
    return next(method for method in METHODS if method.is_requested(args))
