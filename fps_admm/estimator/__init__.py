"""The scikit-learn estimators."""

from ..model.migrations import register_released_modules

# Unpickling imports this package before it looks up any class that an earlier release stored.
register_released_modules()
