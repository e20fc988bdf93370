"""Searches over supports: sparse components and best subsets, on shared candidate selection."""
