"""What a solution says about its policy, and the values of policies that users give."""

import copy
import pickle

import numpy as np
import pytest
from support_mdps import random_arrays, slippery_grid

import planning
from planning import MDP, IllegalActionError, evaluate_policy, solve

P = np.array([[[0.5, 0.5], [0.0, 1.0], [1.0, 0.0]], [[0.25, 0.75], [1.0, 0.0], [0.0, 1.0]]])
R = np.array([[1.0, 0.0, -np.inf], [2.0, 4.0, 1.0]])
ROBOT = MDP(P, R, 0.9, states=["low", "high"], actions=["wait", "swap", "stay"])


def by_numpy(chances):
    chain, paid = np.einsum("sa,sat->st", chances, P), (chances * R.clip(-9)).sum(axis=1)
    return chain, np.linalg.solve(np.eye(2) - 0.9 * chain, paid)


def test_the_policy_is_an_array_and_a_function_of_labels():
    found = solve(ROBOT)
    values = by_numpy(np.eye(3)[found.policy])[1]
    assert found.q_values == pytest.approx(R + 0.9 * P @ values)
    assert (found.policy == found.q_values.argmax(axis=1)).all()
    assert found.policy("high") == ROBOT.action_labels[found.policy[1]]
    assert found.value_of("high") == pytest.approx(values[1])
    assert list(found.q_values_at("low")) == ["wait", "swap"]
    assert type(found.policy + 1) is np.ndarray
    for twin in pickle.loads(pickle.dumps(found)), copy.deepcopy(found):
        assert twin.policy("high") == found.policy("high")
    with pytest.raises(ValueError, match="'full' is not among the states"):
        found.policy("full")


@pytest.mark.parametrize(
    ("policy", "chances"),
    [
        ([1, 2], [[0, 1, 0], [0, 0, 1]]),
        ({"low": "wait", "high": "swap"}, [[1, 0, 0], [0, 1, 0]]),
        (lambda state: "swap", [[0, 1, 0], [0, 1, 0]]),
        ([[0.5, 0.5, 0], [0.2, 0.3, 0.5]], [[0.5, 0.5, 0], [0.2, 0.3, 0.5]]),
        (lambda state: {"wait": 0.25, "swap": 0.75}, [[0.25, 0.75, 0]] * 2),
    ],
)
def test_each_form_of_policy_is_evaluated(policy, chances):
    chain, values = by_numpy(np.array(chances))
    found = evaluate_policy(ROBOT, policy)
    assert found.values == pytest.approx(values, abs=1e-6)
    assert found.action_probabilities == pytest.approx(np.array(chances))
    assert found.markov_chain().toarray() == pytest.approx(chain)
    visits = np.linalg.solve(np.eye(2) - 0.9 * chain.T, [1, 0])
    assert found.occupancy == pytest.approx(visits[:, None] * chances)
    assert evaluate_policy(ROBOT, found).values == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    ("policy", "error", "message"),
    [
        ([2, 0], IllegalActionError, "state 'low'"),
        ([0, 0.5], IllegalActionError, "state 'high'"),
        ([[0.5, 0, 0.5], [1, 0, 0]], IllegalActionError, "state 'low': .* action 'stay'"),
        (lambda state: "fly", IllegalActionError, "action 'fly'"),
        ([[1, 0, 0], [0.5, 0.4, 0]], ValueError, "state 'high': .* sum to 1"),
        ({"low": "wait"}, ValueError, "no action for state 'high'"),
        ([0, 0, 0], ValueError, "2 action numbers"),
    ],
)
def test_a_bad_policy_is_refused_by_name(policy, error, message):
    with pytest.raises(error, match=message):
        evaluate_policy(ROBOT, policy)


def test_a_policy_carries_over_to_another_table_by_its_labels():
    swapped = MDP(
        P[::-1, :, ::-1], R[::-1], 0.9, states=["high", "low"], actions=ROBOT.action_labels
    )
    found = evaluate_policy(ROBOT, [1, 2])
    assert evaluate_policy(swapped, found).values[::-1] == pytest.approx(found.values)
    quiz = planning.domains.load("quiz_show")
    assert evaluate_policy(quiz, solve(quiz).policy).value == pytest.approx(3746.25)


def test_the_stationary_distribution_is_the_long_run_mean_of_any_chain():
    for seed in range(60):
        P, R, terminal = random_arrays(seed, most_states=7)
        found = solve(MDP(P, R, 0.9, layout="SAS", terminal=terminal))
        lazy = (found.markov_chain().toarray() + np.eye(len(P))) / 2
        limit = np.linalg.matrix_power(lazy, 1 << 20)[0]
        assert found.stationary_distribution() == pytest.approx(limit, abs=1e-8)


@pytest.mark.parametrize("criterion", ["discounted", "total", "average"])
def test_occupancies_earn_the_value(criterion):
    grid = slippery_grid(30, 0.99, goal=criterion != "average")
    found = solve(grid, "lp", criterion=criterion)
    assert found.occupancy.ravel() @ grid.reward == pytest.approx(found.value, abs=2e-6)


def test_a_barely_coupled_chain_has_its_exact_long_run_shares():
    leak = 1e-13  # the first pair is left a third as often as the second
    moves = [
        [0.5, 0.5 - leak, leak, 0],
        [0.5, 0.5, 0, 0],
        [3 * leak, 0, 0.5, 0.5 - 3 * leak],
        [0, 0, 0.5, 0.5],
    ]
    shares = planning.solve(planning.MDP(moves, 0.0, 0.9)).stationary_distribution()
    assert shares == pytest.approx([0.375, 0.375, 0.125, 0.125])
