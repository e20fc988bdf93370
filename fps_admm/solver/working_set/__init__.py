"""Solve on a subset of the variables, and certify the solution for all. Read `loop` first."""
