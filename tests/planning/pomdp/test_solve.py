import subprocess
import sys

import numpy as np
import pytest
from support_pomdp import Leaky, OneStep, half_seen, random_dense, reference

import planning
from planning import ConvergenceWarning, Limit, ModelError, Stop
from planning.pomdp import solve as solver
from planning.pomdp.points import driver
from planning.pomdp.solve import solve_pomdp

TIGER = planning.domains.load("tiger")
METHODS = ("sarsop", "pbvi", "exact", "qmdp", "fib", "blind")


@pytest.mark.parametrize("method", ["auto", "pbvi", "exact"])
def test_tiger_has_its_textbook_value(method):
    solution = planning.solve(TIGER, method=method, tol=1e-4)
    assert 19.3711 <= solution.value <= 19.3721
    assert (solution.converged, solution.stop) == (True, Stop.CONVERGED)
    assert solution.error_bound == pytest.approx((solution.upper - solution.lower) / 2)
    assert solution.error_bound <= 1e-4
    assert solution.action().name == "LISTEN"


def test_the_default_answer_for_tiger_is_within_the_textbook_range():
    assert 19.3711 <= planning.solve(TIGER).value <= 19.3721


def test_the_one_sided_bounds_on_tiger_are_those_worked_by_hand():
    # QMDP listens once and then always wins. The informed bound alternates listening and winning.
    values = {method: solve_pomdp(TIGER, method).value for method in ("qmdp", "fib", "blind")}
    expected = {"qmdp": -1 + 0.95 * 200, "fib": (-1 + 0.95 * 10) / (1 - 0.95**2), "blind": -20}
    assert values == pytest.approx(expected, abs=1e-5)
    assert not solve_pomdp(TIGER, "qmdp").converged


def test_horizon_three_matches_pomdp_solve(shared):
    for row in reference(shared, "exact_horizon3.tsv"):
        solution = planning.solve(planning.load(shared / "pomdp" / row["file"]), horizon=3)
        # pomdp-solve does not rescale rows that miss 1.
        assert solution.value == pytest.approx(float(row["value_at_start"]), abs=2e-6), row
        # On this file pomdp-solve drops seven vectors that HiGHS finds best by 0.01 or more.
        vectors = int(row["vectors"]) + 7 * (row["file"] == "gym_shopping_2.pomdp")
        assert (solution.method, len(solution.policy)) == ("exact", vectors), row


def test_bounds_agree_with_sarsop_and_with_simulation(shared):
    for row in reference(shared, "sarsop_bounds.tsv"):
        model = planning.load(shared / "pomdp" / row["file"])
        solution = planning.solve(model, limit=Limit(seconds=0.15))
        printing = 1e-5 * abs(solution.value)
        assert solution.lower <= float(row["upper"]) + printing, row
        assert solution.upper >= float(row["lower"]) - printing, row
        limit = Limit(episodes=2000 if model.n_states < 9 else 10 if model.discount > 0.98 else 60)
        run = planning.simulate(model, solution, limit, confidence=0.9999, seed=0)
        tail = 1e-3 * abs(solution.value)  # a steady policy's returns vary only far out
        assert run.upper >= solution.lower - tail, row
        assert run.lower <= solution.upper + tail, row


@pytest.mark.parametrize("seed", range(24))
def test_every_method_brackets_the_brute_force_value_of_a_horizon(seed):
    dense = random_dense(seed, discount=(1.0, 0.9)[seed % 2])
    truth = dense.value(4)
    for method in METHODS:
        solution = solve_pomdp(
            dense.model(), method, horizon=4, tol=1e-8, limit=Limit(iterations=300)
        )
        assert solution.lower - 1e-12 <= truth <= solution.upper + 1e-12, method
        assert solution.converged or method not in ("exact", "sarsop"), method


@pytest.mark.parametrize("seed", range(24))
def test_bounds_hold_however_early_a_method_stops(seed):
    dense = random_dense(seed, discount=0.5)
    truth = solve_pomdp(dense.model(), "exact", tol=1e-7)
    tail = 0.5**4 * 2 * np.abs(dense.R).max()
    assert abs(truth.value - dense.value(4)) <= tail + 1e-7
    for method in METHODS:
        for limit in Limit(seconds=1e-9), Limit(iterations=1), Limit(iterations=5):
            solution = solve_pomdp(dense.model(), method, tol=1e-7, limit=limit)
            assert solution.lower <= truth.upper, (method, limit)
            assert solution.upper >= truth.lower, (method, limit)
    assert solve_pomdp(dense.model(), tol=1e-7).value == pytest.approx(truth.value, abs=2e-7)


def test_exact_vectors_are_right_at_every_belief():
    dense = random_dense(1, discount=1.0)
    policy = solve_pomdp(dense.model(), horizon=4).policy
    for belief in np.random.default_rng(0).dirichlet(np.ones(len(dense.start)), 10):
        assert policy.value(belief) == pytest.approx(dense.value(4, belief))
        assert policy.value(belief, step=2) == pytest.approx(dense.value(2, belief))


@pytest.mark.parametrize("seed", range(4))
def test_a_model_that_splits_into_blocks_keeps_its_value(seed):
    dense = half_seen(seed)
    solution = solve_pomdp(dense.model(), "sarsop", horizon=3, tol=1e-8)
    assert solution.value == pytest.approx(dense.value(3), abs=1e-7)
    endless = solve_pomdp(dense.model(), tol=1e-5)
    assert len(list(endless.policy.packed.groups())) > 2
    long = solve_pomdp(dense.model(), "sarsop", horizon=30, tol=1e-5)
    assert endless.value == pytest.approx(long.value, abs=3e-5)
    assert (endless.policy.vectors @ dense.start).max() == pytest.approx(endless.lower)


@pytest.mark.parametrize("seed", range(6))
def test_an_unfinished_policy_promises_no_more_than_a_step_of_it_delivers(seed):
    # If this holds at every belief, then following the vectors earns at least their value.
    dense = random_dense(seed + 30, discount=0.95)
    policy = solve_pomdp(dense.model(), limit=Limit(iterations=30)).policy
    vectors = policy.vectors
    for belief in np.random.default_rng(0).dirichlet(np.ones(len(dense.start)) / 3, 50):
        action = policy.action(belief)
        later = (vectors * (belief @ dense.T[action])) @ dense.O[action]
        delivered = belief @ dense.R[:, action] + 0.95 * later.max(axis=0).sum()
        assert delivered >= policy.value(belief) - 1e-9


def test_a_horizon_too_hard_for_exact_iteration_is_searched(monkeypatch):
    monkeypatch.setattr(solver, "_EXACT_EFFORT", 100)
    solution = solve_pomdp(TIGER, horizon=3)
    assert (solution.method, solution.value) == ("sarsop", pytest.approx(2.3098, abs=1e-3))


@pytest.mark.parametrize("method", METHODS)
def test_a_terminal_state_is_worth_nothing_more(method):
    assert solve_pomdp(OneStep(), method).value == pytest.approx(1, abs=1e-3)
    assert solve_pomdp(OneStep(), method, belief={1: 1.0}).value == 0


def test_a_discount_near_one_or_of_zero_is_no_obstacle():
    one_state = planning.POMDP([[[1.0]]], [[1.0]], [1.0], 0.99999)
    assert solve_pomdp(one_state).value == pytest.approx(1e5, abs=1e-3)
    assert solve_pomdp(planning.domains.load("tiger", discount=0.0)).value == pytest.approx(-1)


def test_another_belief_can_be_solved_for():
    solution = solve_pomdp(TIGER, belief={"tiger-left": 1.0})
    assert solution.value == pytest.approx(10 + 0.95 * 19.3714, abs=2e-3)
    assert solution.action().name == "OPEN_RIGHT"


def test_with_no_limit_it_stops_and_says_so(shared, monkeypatch):
    monkeypatch.setattr(solver, "DEFAULT_LIMIT", Limit(seconds=0.1))
    with pytest.warns(ConvergenceWarning, match="default limit of 0.1 seconds"):
        solution = planning.solve(planning.load(shared / "pomdp" / "Hallway2.pomdp"))
    assert (solution.converged, solution.stop) == (False, Stop.SECONDS)


def test_running_out_of_memory_gives_the_bounds_so_far(monkeypatch):
    monkeypatch.setattr(driver, "MAX_BYTES", 1)
    with pytest.warns(ConvergenceWarning, match="memory"):
        solution = solve_pomdp(planning.domains.load("tag"))
    assert solution.stop is Stop.MEMORY
    assert solution.lower < -6 < solution.upper


def test_a_tolerance_below_rounding_ends_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="floating point"):
        assert solve_pomdp(TIGER, tol=1e-300).error_bound < 1e-7


def test_progress_shows_the_bounds_closing_and_can_stop_the_search():
    seen = []
    solution = solve_pomdp(
        planning.domains.load("tag"),
        progress=lambda report: seen.append(dict(report.details)) or len(seen) == 4,
    )
    assert solution.stop is Stop.INTERRUPTED
    assert seen[0]["lower"] < seen[-1]["lower"] <= solution.lower + 1e-9
    assert seen[0]["upper"] > seen[-1]["upper"] >= solution.upper - 1e-9


def test_actions_that_would_reveal_the_state_are_refused():
    with pytest.raises(
        ModelError, match="'take' is legal in state 'here' but not in state 'there'"
    ):
        planning.solve(Leaky())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sarsp"}, "did you mean 'sarsop'"),
        ({"tol": 0}, "tol must be"),
        ({"horizon": 1.5}, "horizon must be"),
        ({"belief": [0.5, 0.6]}, "sum to 1.1"),
        ({"limit": Limit(depth=3)}, "cannot be limited by depth"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        solve_pomdp(TIGER, **options)


def test_no_discount_needs_a_horizon():
    with pytest.raises(ModelError, match="horizon="):
        planning.solve(planning.domains.load("tiger", discount=1.0))


def test_one_seed_gives_the_same_results_in_three_processes():
    script = """
import planning, search
from planning import Limit
tiger = planning.domains.load("tiger")
solution = planning.solve(tiger, limit=Limit(iterations=20))
agent = search.POMCPAgent(tiger, Limit(simulations=100), seed=1)
print(solution.lower, solution.upper, solution.simulate(seed=1).mean)
print(agent.simulate(limit=Limit(episodes=2), horizon=5, seed=2).returns, agent.result.values)
"""
    command = [sys.executable, "-c", script]
    assert (
        len({subprocess.run(command, capture_output=True, check=True).stdout for _ in range(3)})
        == 1
    )
