import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings
from sklearn.datasets import load_wine
from threadpoolctl import threadpool_limits

# The matrices here are small, and on a busy machine BLAS threads spend their time waiting.
os.environ.setdefault("OMP_NUM_THREADS", "1")  # For subprocesses.
threadpool_limits(1)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    phases=[Phase.explicit, Phase.generate],  # Shrinking a seed takes minutes, and tells nothing.
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def wine():
    return load_wine(as_frame=True).data


@pytest.fixture
def groups():
    """120 rows of 40 variables: g0-g5 share one factor, g6-g9 another, the rest are noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 40))
    X[:, :6] += 2.0 * rng.standard_normal((120, 1))
    X[:, 6:10] += 1.5 * rng.standard_normal((120, 1))
    return pd.DataFrame(X + np.arange(40), columns=[f"g{j}" for j in range(40)])
