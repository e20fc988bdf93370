"""From a `Dataset` to the `CovarianceEstimate` that is fitted. `kinds` is the entry point."""
