"""On random small tables, every method agrees with exact arithmetic, and every bound holds."""

import math
import os
import warnings
from fractions import Fraction

import numpy as np
import pytest
from support_mdps import (
    ALMOST_ONE,
    assert_within,
    best_values,
    gains,
    policy_values,
    random_arrays,
    totals,
)

from planning import MDP, ConvergenceWarning, Limit, ModelError, evaluate_policy, solve
from planning.solvers import engine, linear

METHODS = ("auto", "vi", "pi", "mpi", "lp")
SEEDS = range(int(os.environ.get("PLYWARD_SEEDS", "30")))


def cut_short(mdp, method, **options):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return solve(mdp, method, **options)


@pytest.mark.parametrize("discount", [0.0, 0.5, 0.99, 0.9999])
def test_discounted_values_and_policies_are_optimal(discount):
    for seed in SEEDS:
        P, R, terminal = random_arrays(seed)
        mdp = MDP(P, R, discount, layout="SAS", terminal=terminal)
        exact = best_values(P, R, terminal, discount)
        for method in METHODS:
            found = solve(mdp, method)
            assert found.converged
            assert found.error_bound <= 1e-6
            assert found.lower <= exact[0] <= found.upper
            assert_within(found.values, exact, found.error_bound)
            assert_within(policy_values(P, R, terminal, discount, found.policy), exact, 1e-6)


@pytest.mark.parametrize(
    "options", [{"limit": Limit(iterations=2)}, {"tol": 0.3}, {"tol": 1e-13}, {"tol": 1e-30}]
)
@pytest.mark.parametrize("discount", [0.999, 1.0])
def test_the_bound_holds_wherever_a_solve_stops(discount, options):
    for seed in SEEDS[: len(SEEDS) // 2]:
        P, R, terminal = random_arrays(seed, rewards=(-1e4 / 3, -0.1, -0.7, 0))
        exact = totals(best_values(P, R, terminal, min(discount, ALMOST_ONE)))
        if math.isfinite(exact[0]):
            mdp = MDP(P, R, discount, layout="SAS", terminal=terminal)
            for method in METHODS:
                found = cut_short(mdp, method, **options)
                assert_within(found.values, exact, found.error_bound)
                assert found.converged == (found.error_bound <= options.get("tol", 1e-6))


@pytest.mark.parametrize("rewards", [(-2, -1, 0, 0), (0, 0, 0, 0, 1), (-math.pi, -1, 0, 0, 0.7)])
def test_total_reward_is_optimal_or_refused_as_unbounded(rewards):
    for seed in SEEDS:
        P, R, terminal = random_arrays(seed, rewards, most_states=5)
        mdp = MDP(P, R, 1.0, layout="SAS", terminal=terminal)
        exact = totals(best_values(P, R, terminal, ALMOST_ONE))
        for method in METHODS:
            if math.inf in exact or exact[0] == -math.inf:
                with pytest.raises(ModelError, match=r"state \d: the total reward"):
                    solve(mdp, method)
                continue
            found = solve(mdp, method)
            assert_within(found.values, exact, found.error_bound)
            earned = totals(policy_values(P, R, terminal, ALMOST_ONE, found.policy))
            assert_within(earned, exact, 2e-6)


def test_gains_are_optimal_and_the_bias_is_the_policys_own():
    for seed in range(2 * len(SEEDS)):
        P, R, terminal = random_arrays(seed, most_states=5)
        mdp = MDP(P, R, layout="SAS", terminal=terminal)
        exact = gains(best_values(P, R, terminal, ALMOST_ONE))
        for method in METHODS:
            found = solve(mdp, method, criterion="average")
            assert_within(found.gains, exact, found.error_bound)
            earned = policy_values(P, R, terminal, ALMOST_ONE, found.policy)
            assert_within(gains(earned), exact, 1e-9)
            finer = 1 - Fraction(1, 10**80)
            own_gains = [
                v * (1 - finer) for v in policy_values(P, R, terminal, finer, found.policy)
            ]
            bias = [v - g / (1 - ALMOST_ONE) for v, g in zip(earned, own_gains, strict=True)]
            assert_within(found.bias, bias, 1e-5)


@pytest.mark.parametrize("criterion", ["discounted", "total", "average"])
def test_games_have_their_minimax_values(criterion):
    for seed in SEEDS:
        P, R, terminal = random_arrays(seed, most_states=5)
        player = np.random.default_rng(seed).integers(2, size=len(P))
        if criterion == "total":  # pay only on ending, so that every play has a total
            R = R * (P[:, :, terminal].sum(axis=2) == 1)
        discount = 0.99 if criterion == "discounted" else ALMOST_ONE
        exact = best_values(P, R, terminal, discount, player)
        mdp = MDP(P, R, 0.99, layout="SAS", terminal=terminal, player=player)
        for method in METHODS[:4]:
            found = solve(mdp, method, criterion=criterion)
            if criterion == "average":
                assert_within(found.gains, gains(exact), found.error_bound)
            else:
                assert_within(found.values, exact, found.error_bound)


@pytest.mark.parametrize("band", [0, 150])
def test_the_methods_for_slow_tables_agree_as_well(band, monkeypatch):
    """Tables this small would seldom reach them."""
    monkeypatch.setattr(engine, "_PATIENCE", 0)
    monkeypatch.setattr(engine, "_SET_UP", 1e-9)
    monkeypatch.setattr(linear, "_BAND_PER_ENTRY", band)
    monkeypatch.setitem(globals(), "METHODS", ("auto",))
    test_discounted_values_and_policies_are_optimal(0.9999)
    test_total_reward_is_optimal_or_refused_as_unbounded((-math.pi, -1, 0, 0, 0.7))
    test_gains_are_optimal_and_the_bias_is_the_policys_own()
    test_games_have_their_minimax_values("total")


def test_a_finite_horizon_matches_backward_induction_by_hand():
    for seed in SEEDS:
        P, R, terminal = random_arrays(seed)
        P[terminal], R[terminal] = np.eye(len(P))[terminal, None], 0
        mdp = MDP(P, R, 0.5, layout="SAS", terminal=terminal)
        found, values = solve(mdp, horizon=6), np.zeros(len(P))
        for stage in reversed(range(6)):
            q_values = R + 0.5 * P @ values
            values = q_values.max(axis=1)
            assert (found.stage_values[stage] == values).all()  # eighths and halves are exact
            assert (q_values[np.arange(len(P)), found.policy[stage]] == values).all()
        assert evaluate_policy(mdp, found).values == pytest.approx(values)
        assert (found.occupancy * R).sum() == pytest.approx(values[0])
        early = cut_short(mdp, "auto", horizon=6, limit=Limit(iterations=2))
        assert np.abs(early.values - values).max() <= early.error_bound
