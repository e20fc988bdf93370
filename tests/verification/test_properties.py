"""The deterministic claims, on instances that hypothesis draws, with both back ends."""

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fps_cvx.fantope import project_fantope
from verification.backends import create_backends
from verification.claims import CLAIMS, families, relaxation
from verification.models import Instance, Population, limited_correlation, spiked
from verification.runner import run_trial

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def make_grid_strategy(low, high, count=20):
    """Numbers on a grid, so that exact ties are common and near ties are not."""
    return st.sampled_from(np.linspace(low, high, count + 1).tolist())


@st.composite
def draw_symmetric_matrix(draw, p):
    A = draw(arrays(float, (p, p), elements=make_grid_strategy(-2, 2, 16), fill=st.nothing()))
    return np.triu(A) + np.triu(A, 1).T


@st.composite
def draw_matrix_case(draw):
    p = draw(st.integers(2, 5))
    return draw(draw_symmetric_matrix(p)), draw(st.integers(1, 2 * p - 1)) / 2


@st.composite
def draw_penalized_problem(draw):
    return *draw(draw_matrix_case()), draw(make_grid_strategy(0.03, 1.03))


@st.composite
def draw_constrained_problem(draw):
    S, k = draw(draw_matrix_case())
    return S, k, k + draw(make_grid_strategy(0, 2))


@st.composite
def draw_perturbation(draw):
    Sigma, k, R = draw(draw_constrained_problem())
    return (
        Sigma,
        Sigma + draw(make_grid_strategy(0, 0.5)) * draw(draw_symmetric_matrix(len(Sigma))),
        k,
        R,
    )


@st.composite
def draw_fantope_point(draw):
    A, k = draw(draw_matrix_case())
    return np.pad(project_fantope(A, k), (0, draw(st.integers(0, 2)))), k


@st.composite
def draw_planted_instance(draw, shift=0.0):
    k = draw(st.integers(1, 3))
    s = k + draw(st.integers(1, 3))
    p, alpha = s + draw(st.integers(1, 3)), draw(make_grid_strategy(0.1, 1, 9))
    Sigma = families.sample_population_covariance(p, s, k, alpha, draw(seeds)) - shift * np.eye(p)
    population = Population(Sigma, k)
    rho = draw(make_grid_strategy(0.99, 0.3)) * (
        population.rho_max_repaired if shift else population.rho_max
    )
    return (Instance(Sigma, Sigma + 0.45 * alpha * rho * draw(draw_symmetric_matrix(p)), k, rho),)


@st.composite
def draw_decaying_instance(draw):
    k, p, rho = (
        draw(st.integers(1, 2)),
        draw(st.integers(3, 7)),
        draw(make_grid_strategy(0.002, 0.1)),
    )
    U = draw(seeds).standard_normal((p, k)) / np.c_[1 : p + 1] ** draw(make_grid_strategy(1, 3))
    Sigma = spiked(p, U, [3] * k)
    return (Instance(Sigma, Sigma + 0.45 * rho * draw(draw_symmetric_matrix(p)), k, rho),)


@st.composite
def draw_weak_loading_instance(draw):
    """One loading is too small for (8), but large enough for (9)."""
    U = [1, draw(st.sampled_from([1, -1])), 1, draw(make_grid_strategy(0.06, 0.11))]
    Sigma = limited_correlation(6, U, 3, draw(make_grid_strategy(0.1, 1, 9)), rng=draw(seeds))
    return (families.make_noisy_instance(Sigma, 1, draw(seeds)),)


@st.composite
def draw_covariance_case(draw):
    p, k = draw(st.integers(3, 5)), draw(st.integers(1, 2))
    A = draw(draw_symmetric_matrix(p))
    return np.eye(p) + A @ A / p, k, draw(st.integers(k, p))


def get_claim_ids(family):
    """The deterministic claims on a family, except two whose hypotheses it seldom meets."""
    ids = [c.id for c in CLAIMS.values() if c.tests[0].family is family and not c.random]
    return [id for id in ids if id not in ("thm1.eq9", "eq4.sparse")]


PROPERTIES = {
    "matrices": (draw_matrix_case(), get_claim_ids(families.iter_matrices)),
    "problems": (draw_penalized_problem(), get_claim_ids(families.iter_penalized_problems)),
    "constrained": (draw_constrained_problem(), get_claim_ids(families.iter_constrained_problems)),
    "perturbations": (draw_perturbation(), get_claim_ids(families.iter_perturbations)),
    "fantope_points": (draw_fantope_point(), get_claim_ids(families.iter_fantope_points)),
    "planted": (draw_planted_instance(), get_claim_ids(families.iter_planted_instances)),
    "shifted": (
        make_grid_strategy(1, 10).flatmap(draw_planted_instance),
        get_claim_ids(families.iter_shifted_instances),
    ),
    "decaying": (draw_decaying_instance(), get_claim_ids(relaxation.iter_decaying_instances)),
    "integer_k": (
        draw_penalized_problem().map(lambda x: (x[0], max(int(x[1]), 1), x[2])),
        ["eq4.sparse"],
    ),
    "weak_loading": (draw_weak_loading_instance(), ["thm1.eq9"]),
    "covariances": (draw_covariance_case(), ["thm3.sparse"]),
    "toy": (st.tuples(make_grid_strategy(-0.02, 0.02)), ["toy.lcc", "toy.diag"]),
    "support_change": (st.tuples(make_grid_strategy(0.71, 3)), ["toy.rho"]),
    "cycle": (st.tuples(st.integers(1, 2), make_grid_strategy(0.05, 0.95)), ["ex.highrank"]),
}


def test_claim_holds_at_near_tie_with_asymmetric_extrapolation():
    trial = run_trial(CLAIMS["thm3.sparse"].tests[0], (np.eye(3) + 4, 2, 2), create_backends())
    assert (trial.errors, trial.hypotheses_met) == ([], True)


@pytest.mark.parametrize("name", PROPERTIES)
def test_claims_hold_on_drawn_instances(name):
    (strategy, ids), tested_ids = PROPERTIES[name], set()

    # No shrinking: each step of it runs the solvers again, which can take minutes in all.
    @settings(max_examples=20, phases=[Phase.generate])
    @given(strategy)
    def check_case(case):
        backends = create_backends()
        trials = {id: run_trial(CLAIMS[id].tests[0], case, backends) for id in ids}
        for id, trial in trials.items():
            violations = [m for m in trial.measurements if not m.inequality.holds]
            assert (id, trial.errors, violations) == (id, [], [])
        tested_ids.update(id for id, trial in trials.items() if trial.hypotheses_met)
        assume(any(trial.hypotheses_met for trial in trials.values()))

    check_case()
    assert tested_ids == set(ids) != set()
