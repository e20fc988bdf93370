"""The null model, factor detection, penalty selection and diagnostics."""
