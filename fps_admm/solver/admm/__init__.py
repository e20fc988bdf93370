"""The fast inner solver: the iteration of `reference`, with a low-rank projection."""
