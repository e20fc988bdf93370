"""The best subset of variables for k components, with an upper bound on its objective."""
