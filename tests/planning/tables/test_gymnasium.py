import warnings
from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.utils.env_checker import check_env
from support_models import Inventory, Nim

import planning
from planning import ModelError, from_gymnasium, to_gymnasium


def newest(name):
    return max(key for key in gymnasium.registry if key.startswith(f"{name}-v"))


def make(name, **options):
    return gymnasium.make(newest(name), **options)


@pytest.mark.parametrize(
    ("name", "discount", "value"),
    [("Taxi", 0.99, 6.327464), ("Taxi", 1.0, 7.93), ("CliffWalking", 0.99, -12.247898)],
)
def test_toy_environments_have_their_known_values(name, discount, value):
    solution = planning.solve(from_gymnasium(make(name), discount=discount))
    assert solution.value == pytest.approx(value, abs=2e-6)


@pytest.mark.parametrize("name", ["FrozenLake", "CliffWalking"])
def test_every_value_satisfies_the_environments_own_equations(name):
    P = make(name, is_slippery=True).unwrapped.P
    table = from_gymnasium(make(name, is_slippery=True), discount=0.9)
    values = planning.solve(table, tol=1e-9).values
    for state, choices in P.items():
        best = max(
            sum(p * (r + 0.9 * values[after] * (not done)) for p, after, r, done in outcomes)
            for outcomes in choices.values()
        )
        assert values[state] == pytest.approx(best, abs=1e-8)


def test_no_state_is_added_where_endings_already_absorb():
    assert from_gymnasium(newest("FrozenLake")).n_states == 16


def test_an_environment_that_its_table_does_not_describe_is_refused():
    class Bribed(FrozenLakeEnv):
        def step(self, action):
            after, reward, *rest = super().step(action)
            return after, reward + 1, *rest

    doubled = gymnasium.wrappers.TransformReward(make("Taxi"), lambda reward: 2 * reward)
    for env, fault in (
        (make("Taxi", fickle_passenger=True), "fickle_passenger"),
        (make("Blackjack"), "no table of transitions"),
        (doubled, "wrapper TransformReward"),
        (Bribed(), "P does not list"),
    ):
        with pytest.raises(ModelError, match=fault):
            from_gymnasium(env)


def test_a_start_that_is_not_declared_is_found_by_resetting():
    class Corridor(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(2)
        P = ([[(1.0, 0, 0.0, True)]] * 2, [[(1.0, 0, 3.0, True)]] * 2)

        def reset(self, *, seed=None, options=None):
            return 1, {}

        def step(self, action):
            return 0, 3.0, True, False, {}

    assert planning.solve(from_gymnasium(Corridor())).value == pytest.approx(3.0)


@dataclass(frozen=True)
class Steering(planning.Model):
    compilable = False

    def start(self):
        return 0.0

    def random_action(self, position, rng):
        return rng.uniform(-1, 1)

    def sample(self, position, push, rng):
        return position + push + rng.normal(), -abs(position)


@dataclass(frozen=True)
class Words(planning.Model):
    compilable = False

    def start(self):
        return "é"

    def actions(self, word):
        return "ab"

    def sample(self, word, letter, rng):
        return word + letter, 0.0


@dataclass(frozen=True)
class Foggy(Inventory):
    def observations(self, order, stock):
        yield 0.5, stock // 3
        yield 0.5, -1


MODELS = {
    "barred actions": Inventory(),
    "game": Nim(),
    "table": planning.domains.load("random_sparse", states=10),
    "continuous states": planning.domains.load("cart_pole"),
    "continuous actions": Steering(),
    "text": Words(),
    "hidden": Foggy(),
}


@pytest.mark.parametrize("kind", MODELS)
def test_any_model_passes_gymnasiums_checker_without_a_warning(kind):
    env = to_gymnasium(MODELS[kind], render_mode="ansi")
    with warnings.catch_warnings(action="error"):
        check_env(env)


def test_a_solutions_policy_earns_its_value_in_the_environment():
    model = planning.domains.load("four_by_three")
    policy, env = np.asarray(planning.solve(model).policy), to_gymnasium(model)
    total = 0.0
    for episode in range(1000):
        (seen, _), ended = env.reset(seed=episode), False
        while not ended:
            seen, reward, ended, _, _ = env.step(policy[seen])
            total += reward
    assert total / 1000 == pytest.approx(0.705, abs=0.03)


def test_an_illegal_action_plays_a_legal_one_unless_strict():
    env = to_gymnasium(Nim(2), actions=[1, 2, 3], max_episode_steps=1)
    assert env.reset()[1]["action_mask"].tolist() == [1, 1, 0]
    _, _, ended, cut, info = env.step(2)
    assert (env.state, ended, cut, info["illegal"], info["player"]) == ((1, 1), 0, 1, 1, 1)
    strict = to_gymnasium(Nim(2), actions=[1, 2, 3], strict=True)
    strict.reset()
    with pytest.raises(planning.IllegalActionError, match="action 3 is not legal"):
        strict.step(2)


def test_a_hidden_state_stays_hidden():
    env = to_gymnasium(Foggy())
    assert env.observation_space.n == len({-1, 0, 1, 2}) + 1
    assert env.reset(seed=0)[0] == 4


def test_vectors_show_the_states_own_numbers():
    assert to_gymnasium(Nim(), vectors=True).reset()[0].tolist() == [10, 0]
