"""Permutation inference on the difference between two covariance matrices."""
