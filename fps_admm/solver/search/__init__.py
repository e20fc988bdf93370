"""Many solves on one S: a path, and the rho for a number of variables or an l1 radius."""
