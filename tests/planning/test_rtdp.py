from dataclasses import dataclass

import numpy as np
import pytest
from support_tables import value_iteration

import planning
from planning import MDP, Limit, ModelError, lrtdp


@dataclass(frozen=True)
class Plain(planning.Model):
    """An endless plain, on which a step east or north works four times in five."""

    goal: int = 30

    def start(self):
        return 0, 0

    def terminal(self, cell):
        return cell == (self.goal, self.goal)

    def actions(self, cell):
        yield from ((1, 0), (0, 1), (-1, 0), (0, -1))

    def outcomes(self, cell, move):
        yield 0.8, (cell[0] + move[0], cell[1] + move[1]), -1.0
        yield 0.2, cell, -1.0

    def distance(self, cell):
        return -abs(cell[0] - self.goal) - abs(cell[1] - self.goal)


@dataclass(frozen=True)
class InterpretedPlain(Plain):
    compilable = False


def random_goal_problem(seed):
    """Costs of 0 make free loops, and the last state but one is a dead end."""
    rng = np.random.default_rng(seed)
    P = np.zeros((30, 3, 30))
    for state, action in np.ndindex(30, 3):
        np.add.at(P[state, action], rng.integers(30, size=2), rng.dirichlet([1, 1]))
    P[28] = np.eye(30)[28]
    P[:28, 0] = 0.9 * np.eye(30)[:28] + 0.1 * np.eye(30)[29]
    R = -rng.integers(3, size=(30, 3)).astype(float)
    R[28], R[:, 0] = -1, -2
    return MDP(P, R, [1.0, 0.9][seed % 2], terminal=[29], start={0: 0.5, 1: 0.5})


@pytest.mark.parametrize("seed", range(20))
def test_the_bounds_hold_and_close_on_random_goal_problems(seed):
    problem = random_goal_problem(seed)
    values = value_iteration(problem, sweeps=600)
    truth = (values[0] + values[1]) / 2
    plan = lrtdp(problem, seed=seed)
    assert plan.converged
    assert plan.lower - 1e-7 <= truth <= plan.upper + 1e-7
    assert plan.error_bound <= 1e-6


@pytest.mark.parametrize("model", [Plain(), InterpretedPlain(6)])
def test_an_endless_state_space_is_solved_from_a_small_part_of_it(model):
    plan = lrtdp(model, heuristic=model.distance)
    assert plan.converged
    assert plan.value == pytest.approx(-2 * model.goal / 0.8, abs=1e-6)
    assert plan.states < 4 * (model.goal + 2) ** 2
    assert plan.policy((0, 0)) in ((1, 0), (0, 1))
    result = planning.simulate(model, plan, seed=0)
    assert abs(result.mean - plan.value) < 4 * result.standard_error


@pytest.mark.parametrize(
    ("name", "value"), [("four_by_three", 0.705308), ("quiz_show", 3746.25), ("gambler", 0.4)]
)
def test_positive_rewards_get_a_bound_that_is_proved(name, value):
    assert lrtdp(planning.tabulate(planning.domains.load(name))).value == pytest.approx(
        value, abs=2e-6
    )


def test_a_prize_behind_a_costly_path_is_not_missed():
    P = np.eye(3)[[[2, 1], [2, 2], [2, 2]]]
    problem = MDP(P, [[-1, -5], [100, 100], [0, 0]], terminal=[2], layout="SAS")
    assert lrtdp(problem).value == pytest.approx(95)


def test_a_free_loop_does_not_keep_its_optimistic_value():
    P = np.eye(2)[[[0, 1], [1, 1]]]
    problem = MDP(P, [[0, 3], [0, 0]], terminal=[1], layout="SAS", actions=["stay", "go"])
    plan = lrtdp(problem, heuristic=10)
    assert (plan.value, plan.policy[0]) == (pytest.approx(3), "go")


def test_a_start_that_cannot_stop_paying_is_worth_minus_infinity():
    assert lrtdp(MDP([[1.0]], [-1.0])).value == -np.inf


def test_no_heuristic_is_guessed_for_a_model_too_big_to_inspect():
    with pytest.raises(ModelError, match="pass heuristic=0 if no reward is positive"):
        lrtdp(Plain())


def test_a_heuristic_that_cannot_be_compiled_guides_the_same_search():
    known = {}
    model = Plain()
    compiled = lrtdp(model, heuristic=model.distance)
    plan = lrtdp(model, heuristic=lambda cell: known.setdefault(cell, model.distance(cell)))
    assert (plan.states, plan.compiled) == (compiled.states, True)
    assert len(known) == compiled.states - 1
    with pytest.raises(ModelError, match=r"state \(0, 0\): the heuristic gave nan"):
        lrtdp(model, heuristic=lambda cell: known.get(None, np.nan))


def test_a_heuristic_that_a_policy_beats_is_refused():
    with pytest.raises(ModelError, match=r"the heuristic gives .* but a policy earns"):
        lrtdp(Plain(3), heuristic=lambda cell: 5 * Plain(3).distance(cell))


@pytest.mark.parametrize(
    ("options", "stop"), [({"limit": Limit(episodes=1)}, "episodes"), ({"max_states": 9}, "memory")]
)
def test_a_run_that_is_cut_short_says_so_and_keeps_true_bounds(options, stop):
    with pytest.warns(planning.ConvergenceWarning, match=stop):
        plan = lrtdp(Plain(), heuristic=0, **options)
    assert not plan.converged
    assert plan.lower <= -75 <= plan.upper
