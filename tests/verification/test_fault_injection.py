"""A solver that ignores a parameter fails the checks that depend on it."""

from dataclasses import replace

import pytest

import fps_admm
import fps_cvx
from verification import runner
from verification.backends import create_backends
from verification.claims import CLAIMS, best_subset, group_penalties
from verification.models import diagonal_thresholding


def make_faulty_solver(parameter, package):
    """Return the name of a solver, and a version of it that silently ignores ``parameter``."""
    solve, solve_constrained = package.solve, package.solve_constrained

    def solve_without_rho(S, k, rho, **options):
        return replace(solve(S, k, 0.0, **options), rho=rho)

    def solve_with_half_rho(S, k, rho, **options):
        return replace(solve(S, k, rho / 2, **options), rho=rho)

    def solve_without_tau(S, k, rho, tau=0.0, **options):
        return replace(solve(S, k, rho, **options), tau=tau)

    def solve_without_support(S, k, rho, support=None, **options):
        return solve(S, k, rho, **options)

    def solve_without_groups(S, k, rho, groups=None, **options):
        return solve(S, k, rho, **options)

    def solve_without_radius(S, k, radius, **options):
        return replace(solve_constrained(S, k, len(S) * k, **options), radius=radius)

    if parameter == "radius":
        return "solve_constrained", solve_without_radius
    others = {
        "tau": solve_without_tau,
        "support": solve_without_support,
        "groups": solve_without_groups,
    }
    return "solve", ({"rho": solve_without_rho, "half": solve_with_half_rho} | others)[parameter]


DETERMINISTIC = {
    "rho": "eq17-18 eq19-21 limit.rho toy.rho thm1.subset thm1.eq8 thm1.eq9 eq23-25 witness",
    "half": "eq17-18 toy.rho",
    "tau": "lemma1.2 lemma1.3 eq27-29 eq4.sparse ex.nonunique",
    "radius": "eq14.feasible equiv.pen2con equiv.con2pen equiv.converse thm3.det remark3",
    "support": "slides.l0",
}
ADMM_ONLY = {
    "rho": "thm2 thm2.slack ex2.direct ex2.threshold slides.errors slides.sdp slides.minimax.large",
    "tau": "eq30",
    "radius": "thm3 thm3.rate thm3.sparse thm3.sparse.large",
}


def run_with_faulty_solver(monkeypatch, package, parameter, ids):
    monkeypatch.setattr(package, *make_faulty_solver(parameter, package))
    monkeypatch.setattr(
        runner, "create_backends", lambda: [b for b in create_backends() if b.package is package]
    )
    return runner.run_claims(CLAIMS[id] for id in ids.split())


@pytest.mark.parametrize(
    ("package", "parameter", "ids"),
    [(package, *item) for package in (fps_admm, fps_cvx) for item in DETERMINISTIC.items()]
    + [(fps_admm, *item) for item in ADMM_ONLY.items()],
    ids=lambda value: getattr(value, "__name__", None) or value.split()[0],
)
def test_measurement_detects_ignored_parameter(monkeypatch, package, parameter, ids):
    for result in run_with_faulty_solver(monkeypatch, package, parameter, ids):
        violations = [m for m in result.measurements if not m.inequality.holds]
        assert package.__name__ in {m.backend for m in violations}, result.claim.id
        assert not result.passed


@pytest.mark.parametrize(("parameter", "ids"), [("tau", "eq19-21 toy.rho"), ("radius", "eq27-29")])
def test_unrelated_claims_pass(monkeypatch, parameter, ids):
    assert all(
        result.passed for result in run_with_faulty_solver(monkeypatch, fps_admm, parameter, ids)
    )


def test_ignored_groups_are_detected(monkeypatch):
    monkeypatch.setattr(
        group_penalties, "RHO_FACTORS", group_penalties.RHO_FACTORS[:3]
    )  # To save time.
    monkeypatch.setattr(group_penalties, "ROW_RHO_FACTORS", group_penalties.ROW_RHO_FACTORS[:0])
    (result,) = run_with_faulty_solver(monkeypatch, fps_admm, "groups", "ongoing.groups")
    violations = {m.label for m in result.measurements if not m.inequality.holds}
    assert "wrong groups' recovery" in violations


def test_diagonal_thresholding_fails_best_subset_claim(monkeypatch):
    def threshold_diagonal(S, k, s):
        H = diagonal_thresholding(S, k, s)
        return H, (S * H).sum()

    monkeypatch.setattr(best_subset, "fit_best_subset", threshold_diagonal)
    (result,) = runner.run_claims([CLAIMS["slides.minimax.large"]])
    violations = {m.label for m in result.measurements if not m.inequality.holds}
    assert "best subset: largest risk over the rate" in violations


def test_one_faulty_backend_fails_claim(monkeypatch, command):
    monkeypatch.setattr(fps_cvx, *make_faulty_solver("rho", fps_cvx))
    status, out, _ = command("theorems", "toy.rho", "lemma1.1")
    assert status == 1
    assert "Failed: toy.rho\n" in out
    assert "FAILS" in out
