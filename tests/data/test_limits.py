import numpy as np
import pytest
from scipy import sparse

from fps_admm import FantopePCA, FantopePCACV, stability_selection

FIT_FUNCTIONS = [
    FantopePCA().fit,
    FantopePCACV().fit,
    lambda X: stability_selection(FantopePCA(), X),
]


@pytest.mark.parametrize("fit", FIT_FUNCTIONS)
def test_cell_limit_is_checked_before_any_copy(fit):
    with pytest.raises(ValueError, match="1,000,000,000,000 stored cells"):
        fit(np.broadcast_to(np.int8(1), (10**6, 10**6)))


def test_variable_limit_counts_only_non_constant_columns(groups):
    p = 1_000_001
    with pytest.raises(ValueError, match="1,000,001 variables that vary"):
        FantopePCA().fit(np.eye(2, 1) * np.ones(p))
    padded = sparse.hstack([sparse.csr_array(groups), sparse.csr_array((120, p))])
    assert FantopePCA(rho=1).fit(padded).get_support().sum() == 10


def test_kendall_time_limit_suggests_spearman():
    X = sparse.eye_array(100_000, 20_000, format="csc") * np.arange(1.0, 20_001)
    X = sparse.hstack([X, sparse.csc_array(np.arange(100_000.0)[:, None])])
    with pytest.raises(ValueError, match=r"hours.*covariance='spearman'"):
        FantopePCA(covariance="kendall").fit(X)
