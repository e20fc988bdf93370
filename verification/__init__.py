"""Checks of the theory behind FPS, and of its solvers. Run ``python -m verification --help``."""
