"""Both back ends reject invalid input, naming the argument and the cause."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import fps_admm
import fps_cvx

S = np.array([[2.0, 1.0, 0.0], [1.0, 2.0, 0.5], [0.0, 0.5, 1.0]])
each_back_end = pytest.mark.parametrize("package", [fps_admm, fps_cvx], ids=["admm", "cvx"])


@each_back_end
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"S": np.ones((2, 3))}, r"S must be .* square.*\(2, 3\)"),
        ({"S": np.ones(3)}, "S must be .* square"),
        ({"S": np.ones((0, 0))}, "S must be a non-empty"),
        ({"S": [[1, 2], [3]]}, "S must be a square matrix of real numbers"),
        ({"S": np.triu(S)}, r"S must be symmetric.*\[0, 1\]"),
        ({"S": np.where(S == 0.5, np.nan, S)}, r"S must be finite.*S\[1, 2\] is nan"),
        ({"S": np.where(S == 2, np.inf, S)}, r"S must be finite.*S\[0, 0\] is inf"),
        ({"S": np.ma.masked_equal(S, 0.5)}, "S must be finite.*masked"),
        ({"S": S + 0j}, "S must be real, got complex"),
        ({"S": S.astype(str)}, "S must be real, got non-numeric"),
        ({"S": sparse.csr_array(S)}, "S must be a dense array"),
        ({"k": 0}, "k must be above 0"),
        ({"k": 3.5}, r"k must be in \(0, 3\]"),
        ({"k": "2"}, "k must be a real number"),
        ({"rho": -0.1}, "rho must be at least 0"),
        ({"rho": np.nan}, "rho must be finite"),
        ({"rho": [0.1, 0.2]}, "rho must be a real number"),
        ({"tau": -1}, "tau must be at least 0"),
        ({"tol": 0}, "tol must be above 0"),
        ({"support": [0, 3]}, "support must hold indices from 0 to 2, got 3"),
        ({"support": [1, 1]}, "support must name at least k=2 variables"),
        ({"support": [0.5, 1]}, "support must be a list of integer indices"),
    ],
)
def test_solve_rejects_invalid_argument(package, change, message):
    with pytest.raises(ValueError, match=message):
        package.solve(**{"S": S, "k": 2, "rho": 0.1} | change)


@each_back_end
@pytest.mark.parametrize("radius", [1.9, -1, np.inf, None])
def test_solve_constrained_rejects_invalid_radius(package, radius):
    with pytest.raises(ValueError, match="radius must be"):
        package.solve_constrained(S, 2, radius)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("solve", {"rho": 0.1, "max_iter": 0}, "max_iter must be at least 1"),
        ("solve", {"rho": 0.1, "warm_start": S}, "warm_start must be a Solution"),
        ("solve_constrained", {"radius": 2.1, "warm_start": S}, "warm_start must be a Solution"),
        ("solve_constrained", {"radius": 99, "warm_start": S}, "warm_start must be a Solution"),
        ("solve_path", {"rhos": 0.1}, "rhos must be a sequence"),
        ("solve_path", {"rhos": [0.1, -1]}, "rhos must be at least 0"),
        ("solve_path", {"min_ratio": 1}, "min_ratio must be below 1"),
        ("solve_max_features", {"max_features": 1}, "max_features must be at least k=2"),
        ("solve_max_features", {"max_features": 2.5}, "max_features must be a whole number"),
    ],
)
def test_admm_rejects_invalid_option(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(fps_admm, function)(S, 2, **arguments)


def test_warm_start_of_different_size_is_rejected():
    with pytest.raises(ValueError, match="warm_start has 2 variables, but S has 3"):
        fps_admm.solve(S, 1, 0.1, warm_start=fps_admm.solve(S[:2, :2], 1, 0.1))


@each_back_end
@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, np.float32, np.asfortranarray, lambda A: A + np.triu(A) * 1e-12],
    ids=["list", "float32", "columns first", "asymmetric by rounding"],
)
def test_array_like_s_is_accepted_and_not_modified(package, form):
    given = form(S.copy())
    assert pytest.approx(package.solve(S, 1, 0.1).H, abs=1e-6) == package.solve(given, 1, 0.1).H
    np.testing.assert_array_equal(given, form(S))


def test_admm_needs_only_numpy_and_scipy():
    code = (
        "import sys, fps_admm, fps_cvx; fps_admm.solve([[2, 1], [1, 1]], 1, 0.1);"
        "sys.exit(bool({'cvxpy', 'sklearn', 'pandas', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
