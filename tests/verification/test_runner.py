"""The criteria by which a claim passes."""

import warnings

import numpy as np
import pytest

import fps_admm
from verification.backends import create_backends
from verification.claims import select_claims
from verification.claims.claim import define_claim, make_fixed_family
from verification.runner import run_claims
from verification.theorems import to_record


def run_test_claim(check_case, family=None):
    return run_claims([define_claim("test", "A statement.", family)(check_case)])[0]


def test_only_instances_that_meet_the_hypotheses_count():
    def check_case(check, x):
        check.require_hypotheses(x > 0)
        check.assert_relation("x", x, "<=", 3)

    result = run_test_claim(check_case, make_fixed_family((-1,), (1,), (2,)))
    assert (result.passed, result.instance_count, result.attempted_count) == (True, 2, 3)
    assert result.primary_measurement.inequality.value == 2
    assert run_test_claim(check_case, make_fixed_family((-1,))).errors == [
        "no instance met the hypotheses"
    ]
    assert not run_test_claim(check_case, make_fixed_family((1,), (4,), (2,))).passed


def test_claim_without_measurements_fails():
    assert not run_test_claim(lambda check: None).passed


def test_unmet_or_violated_control_fails_claim():
    for control in (
        lambda check: check.require_hypotheses(False),
        lambda check: check.assert_relation("x", 1, ">", 2),
    ):
        claim = define_claim("test", "A statement.")(lambda check: check.assert_true("fact", True))
        claim.add_control(control)
        (result,) = run_claims([claim])
        assert (result.passed, result.control_count) == (False, 0)


def test_only_successful_proofs_are_counted():
    def check_case(check, succeeded):
        check.assert_true("numerical result", True)
        check.record_proof("statement", succeeded)

    result = run_test_claim(check_case, make_fixed_family((True,), (False,)))
    assert (result.passed, result.proved_instance_count, result.instance_count) == (True, 1, 2)
    result = run_test_claim(lambda check: check.assert_proof({"first": True, "second": False}))
    assert (result.passed, result.proof_summary) == (False, "")


def test_exception_fails_only_its_claim():
    raising_claim = define_claim("test", "A statement.")(lambda check: 1 / 0)
    no_cases = define_claim("family", "A statement.", lambda rng, full: [][0])(lambda check: None)
    first, second, third = run_claims([raising_claim, no_cases, *select_claims(["toy.lcc"])])
    assert first.errors[0].startswith("ZeroDivisionError")
    assert second.errors[0].startswith("IndexError")
    assert (first.passed, second.passed, third.passed) == (False, False, True)


def test_nonconvergence_fails_claim():
    A = np.random.default_rng(0).standard_normal((12, 12))
    claim = define_claim("test", "A statement.", random=True)(
        lambda check: check.assert_true("solved", check.solve(A + A.T, 3, 0.7, max_iter=1))
    )
    assert "ConvergenceWarning" in run_claims([claim])[0].errors[0]


def test_undecided_clique_is_neither_found_nor_missed(monkeypatch):
    def warn_nonconvergence(*args, **options):
        warnings.warn("Stopped.", fps_admm.ConvergenceWarning, stacklevel=1)

    monkeypatch.setattr(fps_admm, "solve", warn_nonconvergence)
    (result,) = run_claims(select_claims(["ex2.threshold"]))
    assert not result.errors
    assert [m.inequality.holds for m in result.measurements] == [False] * 3


def test_reference_converges_at_tied_dual_eigenvalues():
    # SCS stalls on this one, at a gap of 1e-9.
    S = np.array([[-7, -3, 1], [-3, -7, -3], [1, -3, 6]]) / 4
    solution = create_backends()[1].run_solver("solve_constrained", S, 1.5, 2, tol=1e-8)
    assert solution.converged
    assert solution.objective == pytest.approx(1)


@pytest.mark.parametrize(
    ("events", "draws", "passed"),
    [(0, 230, True), (1, 230, False), (1, 20, True), (4, 20, False)],
)
def test_probability_bound_is_confirmed_or_not_refuted(events, draws, passed):
    # With no event in n draws, the upper bound is 1 - 0.01**(1/n): below 0.02 from n = 228.
    assert (
        run_test_claim(
            lambda check: check.assert_probability_below("event", np.arange(draws) < events, 0.02)
        ).passed
        == passed
    )


@pytest.mark.parametrize("event_count", [0, 4])
def test_draw_count_is_minimal(event_count):
    def check_case(check, events):
        check.assert_probability_below(
            "event", np.arange(check.compute_draw_count(0.02, event_count)) < events, 0.02
        )

    assert run_test_claim(check_case, make_fixed_family((event_count,))).passed
    assert not run_test_claim(check_case, make_fixed_family((event_count + 1,))).passed


def test_results_depend_on_seed_and_not_on_other_claims(results):
    same_seed, other_seed = (
        run_claims(select_claims(["smoother.2"]), seed=seed)[0] for seed in (0, 1)
    )
    assert to_record(same_seed) == to_record(results["smoother.2"]) != to_record(other_seed)
