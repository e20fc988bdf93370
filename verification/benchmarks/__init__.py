"""Benchmarks of speed and of statistical quality."""
