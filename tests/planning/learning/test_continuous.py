import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from support_learning import MAZE, episode_lengths

import planning
from planning import Limit
from planning.domains.mountain_car import MountainCar

CAR, POLE = planning.domains.load("mountain_car"), planning.domains.load("cart_pole")


def test_mpc_holds_gymnasiums_cart_pole_for_500_steps():
    assert episode_lengths("CartPole-v1", planning.MPC(POLE, seed=0).act, 3).tolist() == [500] * 3


def test_fitted_value_iteration_solves_gymnasiums_mountain_car():
    fitted = planning.fitted_value_iteration(CAR, points=100)
    assert fitted.converged
    lengths = episode_lengths("MountainCar-v0", fitted.policy, 20)
    assert lengths.mean() < 120
    assert -fitted.value_of((-0.5, 0.0)) == pytest.approx(lengths.mean(), rel=0.15)
    assert pickle.loads(pickle.dumps(fitted)).value_of((0.1, 0.01)) == fitted.value_of((0.1, 0.01))


@dataclass(frozen=True)
class Regulator(planning.Model):
    """x' = x + u, at a cost of x² + u². The best u is -0.618 x, for a cost of 1.618 x²."""

    def start(self):
        return 1.0

    def random_action(self, state, rng):
        return np.array([rng.uniform(-1.0, 1.0)])

    def step(self, state, action):
        return state + action[0], -(state**2) - action[0] ** 2


@dataclass(frozen=True)
class SlowRegulator(Regulator):
    compilable = False


@pytest.mark.parametrize("model", [Regulator(), SlowRegulator()])
def test_mpc_finds_the_riccati_control_for_continuous_actions(model):
    plan = planning.mpc(model, 1.0, Limit(iterations=25), horizon=5, seed=0)
    assert plan.compiled == model.compilable
    assert (plan.action[0], plan.value) == pytest.approx((-0.618, -1.618), abs=0.02)


def test_continuous_actions_stay_within_their_range():
    assert -1 <= planning.mpc(Regulator(), 50.0, horizon=3, seed=0).action[0] < -0.95


def test_mpc_prefers_a_sure_half_to_a_one_in_ten_chance_of_one():
    P = np.zeros((3, 2, 3))
    P[0, 0, 1], P[0, 1, 1:], P[1, :, 1], P[2, :, 2] = 1, (0.9, 0.1), 1, 1
    R = np.zeros_like(P)
    R[0, 0, 1], R[0, 1, 2] = 0.5, 1
    plans = [planning.mpc(planning.MDP(P, R, layout="sas"), seed=seed) for seed in range(10)]
    assert {(plan.action, plan.value) for plan in plans} == {(0, 0.5)}


def test_a_plan_is_worth_what_playing_it_earns():
    plan = planning.mpc(MAZE, (4, 8), Limit(simulations=950), horizon=12, seed=0)
    assert (plan.actions, plan.simulations, plan.stop) == ([0] * 4, 950, "simulations")
    assert plan.value == pytest.approx(0.95**3)


@pytest.mark.parametrize(
    ("state", "options", "message"),
    [
        ((3.0, 0.0, 0.0, 0.0), {}, "is terminal"),
        (np.zeros(3), {}, "expected a state such as"),
        ((np.nan, 0.0, 0.0, 0.0), {}, "position must be a finite"),
        (None, {"horizon": 0}, "horizon must be"),
        (None, {"elite": 0}, "elite must be"),
    ],
)
def test_mpc_explains_bad_input(state, options, message):
    with pytest.raises(ValueError, match=message):
        planning.mpc(POLE, state, **options)


@dataclass(frozen=True)
class Shrinking(planning.Model):
    """Values are linear in the state, which interpolation holds exactly: 4/3 of the reward."""

    discount: float = 0.5
    noise: float = 0.0

    def start(self):
        return np.zeros(3)

    def actions(self, state):
        yield from range(2)

    def sample(self, state, action, rng):
        after = state / 2 + self.noise * rng.uniform(-1.0, 1.0)
        return after, state[0] - 2 * state[1] + 3 * state[2] - (1 - action)


@pytest.mark.parametrize(("noise", "slack"), [(0.0, 1e-6), (0.2, 0.03)])
def test_fitted_values_are_exact_where_the_true_ones_are_linear(noise, slack):
    options = {"points": [4, 5, 7], "samples": 200, "tol": 1e-8, "seed": 0}
    fitted = planning.fitted_value_iteration(
        Shrinking(noise=noise), low=[-1] * 3, high=[1] * 3, **options
    )
    for state in np.random.default_rng(0).uniform(-1, 1, (20, 3)):
        assert fitted.value_of(state) == pytest.approx(4 / 3 * state @ [1, -2, 3], abs=slack)
        assert fitted.policy(state) == 1


@dataclass(frozen=True)
class SlowCar(MountainCar):
    compilable = False


def test_fitted_values_are_the_same_interpreted():
    slow, fast = (planning.fitted_value_iteration(car, points=20) for car in (SlowCar(), CAR))
    np.testing.assert_allclose(slow.values, fast.values, atol=1e-2)
    assert slow.policy(np.array([-0.5, 0.02])) == fast.policy(np.array([-0.5, 0.02])) == 2


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (MAZE, {}, "made of floats"),
        (Shrinking(), {}, "give low= and high="),
        (CAR, {"low": [0], "high": [1]}, "a state has 2 numbers"),
        (CAR, {"points": 10**6}, "too large"),
    ],
)
def test_fitted_value_iteration_explains_bad_input(model, options, message):
    with pytest.raises(ValueError, match=message):
        planning.fitted_value_iteration(model, **options)
