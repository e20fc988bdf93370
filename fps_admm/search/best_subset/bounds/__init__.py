"""Upper bounds on the value of every subset."""
