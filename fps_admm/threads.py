"""The number of threads for work that BLAS does not parallelize."""


def count_blas_threads() -> int:
    """Return the number of threads that the user, joblib or Dask allows BLAS."""
    from threadpoolctl import threadpool_info

    pools = (
        pool
        for pool in threadpool_info()
        # SCS bundles a BLAS without threads, whose count of 1 is no limit that anyone set.
        if pool["user_api"] == "blas" and pool.get("threading_layer") != "disabled"
    )
    # A library that is loaded but has not been used may report none.
    return min(filter(None, (pool["num_threads"] for pool in pools)), default=1)
