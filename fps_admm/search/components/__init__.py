"""Sparse components: a given number of non-zeros in each, of maximum adjusted variance."""
