import math
from dataclasses import dataclass

import numpy as np
import pytest
from support_models import Inventory, Nim

import planning
from planning import IllegalActionError, Limit, ModelError, simulate, simulation

GRID = planning.domains.load("gridworld")
UNIFORM_VALUE = 3.3090
"""The top left cell of Sutton and Barto's figure 3.2, to more places."""


@dataclass(frozen=True)
class InterpretedInventory(Inventory):
    compilable = False


def near(result, value):
    return abs(result.mean - value) <= 4 * result.standard_error + 1e-4


def test_every_form_of_the_uniform_policy_earns_the_textbook_value():
    cells = [(row, column) for row in range(5) for column in range(5)]
    forms = [
        None,
        np.full((25, 4), 0.25),
        lambda cell, rng: int(rng.random() * 4),
        dict.fromkeys(cells, dict.fromkeys(range(4), 0.25)),
    ]
    for policy, episodes in zip(forms, (20_000, 20_000, 20_000, 100), strict=True):
        assert near(simulate(GRID, policy, Limit(episodes=episodes), seed=0), UNIFORM_VALUE)


def test_every_form_of_one_policy_gives_the_same_episodes():
    solution = planning.solve(Inventory())
    orders = {stock: solution.policy(stock) for stock in range(7)}
    level = orders[0]
    assert all(order == max(level - stock, 0) for stock, order in orders.items())

    def run(model, policy):
        return simulate(model, policy, Limit(episodes=20), seed=1).returns

    expected = run(Inventory(), solution)
    for policy in solution.policy, orders, orders.get, lambda stock: max(level - stock, 0):
        assert run(Inventory(), policy) == pytest.approx(expected)
    assert run(InterpretedInventory(), solution) == pytest.approx(expected)
    assert near(simulate(Inventory(), list(orders.values()), seed=0), solution.value)


def test_the_interval_covers_the_true_value_as_often_as_it_says():
    solution = planning.solve(Inventory())
    runs = [
        simulate(Inventory(), solution, Limit(episodes=30), confidence=0.8, seed=seed)
        for seed in range(400)
    ]
    covered = np.mean([run.lower <= solution.value <= run.upper for run in runs])
    assert covered == pytest.approx(0.8, abs=0.06)


def test_a_reward_beyond_any_usual_cut_off_still_counts():
    @dataclass(frozen=True)
    class Late(planning.Model):
        discount: float = 0.5

        def start(self):
            return 0

        def actions(self, step):
            yield 0

        def step(self, step, action):
            return step + 1, 2.0**20 * (step == 20)

    result = simulate(Late(), None, Limit(episodes=100_000), seed=0)
    assert near(result, 1.0)
    assert result.standard_error < 0.05


def test_a_finite_horizon_policy_is_followed_stage_by_stage():
    solution = planning.solve(Inventory(), horizon=3)
    result = simulate(Inventory(), solution, Limit(episodes=50_000), seed=0)
    assert near(result, solution.value)
    assert result.steps == 3 * 50_000
    with pytest.raises(ValueError, match="3 stages"):
        simulate(Inventory(), solution, horizon=4)


def test_a_policy_follows_labels_into_a_table_that_numbers_them_otherwise():
    P, R = np.array([[[0, 1.0], [1, 0]], [[0, 1], [0, 1]]]), np.array([[1.0, 0], [0, 5]])
    one = planning.MDP(P, R, 0.5, layout="SAS", states="ab", actions="xy")
    other = planning.MDP(
        P[::-1, ::-1, ::-1], R[::-1, ::-1], 0.5, layout="SAS", states="ba", actions="yx", start="a"
    )
    for policy in planning.solve(one), {"a": "x", "b": "y"}, lambda state: "xy"[state == "b"]:
        assert near(simulate(other, policy, Limit(episodes=50), seed=0), 1 + 5)


def test_a_trained_agent_is_followed_greedily():
    maze = planning.domains.load("dyna_maze")
    run = planning.dyna_q(maze, Limit(episodes=200), planning_steps=50, epsilon=0.5, seed=0)
    assert simulate(maze, run, Limit(episodes=2)).steps == 2 * 14  # the shortest path


def test_in_a_game_the_return_is_the_first_movers():
    for stones, value in (10, 1.0), (8, -1.0):
        assert set(simulate(Nim(stones), planning.solve(Nim(stones))).returns) == {value}


def test_threads_share_the_episodes_and_repeat_with_a_seed():
    solution = planning.solve(GRID.__class__(slip=0.3))
    one, again = (
        simulate(GRID.__class__(slip=0.3), solution, Limit(episodes=5001), seed=3, threads=2)
        for _ in range(2)
    )
    assert (one.episodes, one.stop) == (5001, "episodes")
    assert np.array_equal(one.returns, again.returns)
    assert near(one, solution.value)


def test_an_unfinished_episode_is_left_out():
    result = simulate(GRID, None, Limit(steps=25), horizon=10, seed=0)
    assert (result.episodes, result.steps, result.stop) == (2, 25, "steps")
    with pytest.warns(planning.ConvergenceWarning, match="no episode"):
        assert math.isnan(simulate(GRID, None, Limit(steps=5)).mean)


def test_an_endless_undiscounted_episode_is_refused(monkeypatch):
    monkeypatch.setitem(simulation.MAX_EPISODE_STEPS, False, 1000)
    with pytest.raises(ModelError, match=r"not ended after 1,000 steps.*horizon="):
        simulate(planning.domains.load("gridworld", discount=1.0))


@pytest.mark.parametrize(
    ("policy", "fault"),
    [
        (lambda stock: 7, "state 0: the policy chose 7, which is not legal"),
        ({1: 0}, "state 0: the policy has no action"),
        ({0: 0.5}.get, "state 0: the policy gave 0.5"),
        ([6] * 7, "state 1: the policy takes action number 6"),
    ],
)
def test_an_illegal_choice_names_its_state(policy, fault):
    with pytest.raises(IllegalActionError, match=fault):
        simulate(Inventory(), policy)


@dataclass(frozen=True)
class Draw(planning.Model):
    compilable = False

    def start(self):
        return 0

    def terminal(self, state):
        return state > 0

    def actions(self, state):
        yield 0


class Listed(Draw):
    def outcomes(self, state, action):
        yield 0.995, 1, 0.0
        yield 0.005, 2, 1000.0


class Sampled(Draw):
    def sample(self, state, action, rng):
        return 1, 1000.0 * (rng.random() < 0.005)


@pytest.mark.parametrize("make", [Listed, Sampled, lambda: planning.tabulate(Listed())])
def test_the_interval_allows_for_a_prize_that_was_never_won(make):
    model = make()
    runs = [simulate(model, None, Limit(episodes=100), seed=seed) for seed in range(20)]
    assert sum(run.mean == 0 for run in runs) > 5
    assert sum(run.lower <= 5 <= run.upper for run in runs) >= 19


def test_the_interval_is_a_point_where_nothing_is_left_to_chance():
    cliff = planning.tabulate(planning.domains.load("cliff_walking"))
    assert simulate(cliff, planning.solve(cliff), seed=0).interval == (-13, -13)
