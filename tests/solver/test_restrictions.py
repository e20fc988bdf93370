"""A result records the problem that its gap refers to, and warnings name their cause."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine

import fps_admm
import fps_cvx


def test_restricted_search_result_lists_its_variables():
    S = np.corrcoef(load_breast_cancer().data.T)
    cut = fps_admm.solve_max_features(S, 2, 13)
    assert set(cut.support) <= set(cut.restricted_to)
    assert "restricted to 13" in repr(cut)
    whole = fps_admm.solve(S, 2, cut.rho)
    assert whole.restricted_to is None
    assert whole.objective > cut.objective + cut.gap
    assert fps_cvx.certify(S, 2, cut.rho, cut.H, cut.Z, support=cut.restricted_to, tol=1e-4).optimal


@pytest.mark.parametrize("package", [fps_admm, fps_cvx])
def test_given_support_is_recorded(package):
    assert list(package.solve(np.diag([1.0, 2, 3]), 1, 0.1, support=[1, 0]).restricted_to) == [0, 1]


def test_large_ridge_does_not_drive_the_search_to_a_diagonal():
    S = np.corrcoef(load_wine().data.T)
    solution = fps_admm.solve_max_features(S, 2, 5, tau=5)
    assert list(solution.restricted_to) == list(fps_admm.solve_max_features(S, 2, 5).support)
    assert np.abs(np.triu(solution.H, 1)).max() > 0.01


def test_search_selects_five_expected_variables_of_wine():
    solution = fps_admm.solve_max_features(np.corrcoef(load_wine().data.T), 2, 5)
    assert (list(solution.support), solution.tied) == ([0, 5, 6, 11, 12], False)


def test_tie_warning_has_caller_location_and_variable_names():
    with pytest.warns(fps_admm.TieWarning, match="among column 1, column 2 is arb.*tau") as caught:
        fps_admm.solve(np.diag([5.0, 1, 1, 0]), 2, 0.1)
    assert caught[0].filename == __file__


def test_scs_interrupt_raises_keyboard_interrupt(monkeypatch):
    chain = "cvxpy.reductions.solvers.solving_chain.SolvingChain.solve_via_data"
    monkeypatch.setattr(chain, lambda *_, **__: {"info": {"status_val": -5}})
    with pytest.raises(KeyboardInterrupt):
        fps_cvx.solve(np.ones((3, 3)), 1, 0.1)
