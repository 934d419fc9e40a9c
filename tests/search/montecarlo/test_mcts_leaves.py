"""Evaluators, batches and priors."""

import time

import numpy as np
import pytest
from support_mcts import END, Aim, Dice, Table, exact, graph, random_graph

import games
from planning import InterpretedWarning, Limit, Stop
from search import mcts
from search.evaluators import LinearEvaluator

KALAH = games.load("kalah")
LIMIT = Limit(simulations=1500)


def lead(state):
    return ((state.mine >> 48) - (state.theirs >> 48)) / 49


def leads(states):
    return [lead(state) for state in states]


def with_priors(priors):
    return lambda states: (np.tile(priors, (len(states), 1)), np.zeros(len(states)))


def search(**options):
    return mcts(KALAH, None, LIMIT, seed=0, **options)


def test_batches_of_one_give_the_result_of_the_compiled_evaluator():
    compiled, batched = search(evaluator=lead), search(evaluator=leads, batch=1)
    assert batched.compiled
    assert (batched.moves, batched.line) == (compiled.moves, compiled.line)
    first = mcts(KALAH, None, Limit(simulations=6), evaluator=leads, batch=6)
    assert first.values == {"1": 0, "2": 0} | dict.fromkeys("3456", 1 / 49)


def test_the_games_evaluator_and_a_linear_one_agree_with_a_function():
    weights = np.zeros(KALAH.feature_count)
    weights[1] = 6 / 49
    expected = search(evaluator=lead)
    assert search(rollout_depth=0).moves == expected.moves
    linear = search(evaluator=LinearEvaluator(weights, squash=False))
    assert (linear.move, linear.value) == (expected.move, pytest.approx(expected.value, abs=0.01))


def test_an_evaluator_that_cannot_be_compiled_leaves_the_game_compiled():
    known = {}

    def cached(state):
        return known.setdefault(state, lead(state))

    with pytest.warns(InterpretedWarning, match="evaluator is called in Python"):
        result = search(evaluator=cached)
    assert result.compiled
    assert (
        result.moves
        == search(evaluator=leads, batch=1).moves
        == search(evaluator=KALAH.evaluate).moves
    )


@pytest.mark.parametrize("priors", [False, True])
def test_batches_are_filled_with_different_leaves(priors):
    batches = []

    def evaluator(states):
        batches.append(states)
        return (np.ones((len(states), 6)), leads(states)) if priors else leads(states)

    result = search(evaluator=evaluator, batch=32)
    assert sum(result.visits.values()) == 1500
    assert max(map(len, batches)) == 32
    assert len(batches) < 1500 / 24
    assert len({state for batch in batches for state in batch}) > 1350


def test_priors_steer_the_visits():
    priors = [0.02, 0.02, 0.02, 0.8, 0.12, 0.02]
    result = search(evaluator=with_priors(priors), batch=1)
    assert [result.policy[move] for move in "123456"] == pytest.approx(priors, abs=0.02)
    by_action = search(
        evaluator=lambda s: ([dict(enumerate(priors))] * len(s), [0] * len(s)), batch=1
    )
    assert by_action.moves == result.moves
    noisy = search(evaluator=with_priors(priors), batch=1, noise=1.0)
    assert noisy.policy["4"] < 0.7


def test_a_compiled_prior_steers_the_visits():
    def prior(state, action):
        return 50.0 if action == 0 else 1.0

    assert mcts(KALAH, None, Limit(simulations=50), seed=0, prior=prior).visits["1"] > 35


@pytest.mark.parametrize("priors", [False, True])
def test_proofs_stay_exact_while_leaves_wait(priors):
    evaluator = with_priors([1, 2, 3]) if priors else lambda states: np.zeros(len(states))
    for seed in range(30):
        game = random_graph(seed, lambda rng, _: rng.normal(), size=9, cls=Dice)
        result = mcts(game, None, Limit(simulations=10**5), seed=0, evaluator=evaluator, batch=8)
        assert (result.proven, result.value) == (True, pytest.approx(max(exact(game)(0))))


def test_an_evaluator_gives_each_of_three_players_a_value():
    none = (0, 0, 0)
    game = graph((2, (1, none), (2, none)), (0, (END, none)), (1, (END, none)), cls=Table)
    values = np.array([none, (9, 9, 1), (0, 0, 2)])
    result = mcts(game, None, Limit(simulations=2), evaluator=lambda state: values[state])
    assert result.values == {"0": 1, "1": 2}


def test_continuous_actions_work_in_batches():
    result = mcts(Aim(), seed=0, evaluator=lambda states: np.zeros(len(states)), batch=8)
    assert result.action == pytest.approx(0.3, abs=0.2)
    assert sum(result.visits.values()) == 10_000


@pytest.mark.parametrize(
    ("evaluator", "message"),
    [
        (lambda states: 0.0, "shape"),
        (lambda states: ["good"] * len(states), "must return values"),
        (lambda states: [np.nan] * len(states), "not a finite number"),
        (with_priors([1, 1, 1]), "no entry for the action"),
        (with_priors([1, -1, 1, 1, 1, 1]), "not logits"),
        (lambda states: (np.ones((9, 6)), leads(states)), "priors for 9 of 1"),
    ],
)
def test_a_wrong_answer_is_named(evaluator, message):
    with pytest.raises(ValueError, match=message):
        search(evaluator=evaluator, batch=4)


def test_no_batch_is_begun_that_would_end_after_the_time_limit():
    calls = []

    def slow(states):
        calls.append(time.sleep(0.1))
        return leads(states)

    result = mcts(KALAH, None, Limit(seconds=0.29), evaluator=slow, batch=4)
    assert (len(calls), result.stop) == (2, Stop.SECONDS)  # the root, and one batch


def test_an_evaluators_own_error_comes_through():
    with pytest.raises(ZeroDivisionError):
        search(evaluator=lambda states: [1 / (4 - len(states))] * len(states), batch=4)
