"""Input validation, preprocessing, covariates and chunks: from any supported X to a `Dataset`."""
