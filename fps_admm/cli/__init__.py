"""The command ``fantope``.

``main`` parses the options and dispatches to one of ``commands``. A command loads a table
(``input_table``), fits the estimator that one of ``methods`` builds (``fitting``), converts the
result to plain data (``summary``), and passes that to ``render``.

Modules that the parser needs import NumPy and other large libraries only inside functions, so
``--help`` and usage errors are immediate.
"""

from .main import main

__all__ = ["main"]
