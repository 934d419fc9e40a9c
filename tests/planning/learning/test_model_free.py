import itertools
import random
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from support_learning import MAZE, episode_lengths, own_loop, random_table

import planning
from planning import Limit, TileCoder

WALK = planning.domains.load("random_walk")
CAR = planning.domains.load("mountain_car")


def _textbook(steps, kind, lam, traces, alpha=0.3, discount=0.95, epsilon=0.2):
    """Sutton and Barto's pseudocode, with dense traces. SARSA reads the action that came next."""
    Q, z = defaultdict(lambda: np.full(4, 0.5)), defaultdict(float)
    for (state, action, reward, after, ended), following in itertools.pairwise(steps):
        if kind is planning.QLearning and Q[state][action] < Q[state].max():
            z.clear()
        ahead = {
            planning.QLearning: Q[after].max(),
            planning.Sarsa: Q[after][following[1]],
            planning.ExpectedSarsa: (1 - epsilon) * Q[after].max() + epsilon * Q[after].mean(),
        }[kind]
        error = reward + (0 if ended else discount * ahead) - Q[state][action]
        z[state, action] = 1 + (traces == "accumulating") * z[state, action]
        for each, taken in z:
            Q[each][taken] += alpha * error * z[each, taken]
            z[each, taken] *= discount * lam * (not ended)
    return Q


@pytest.mark.parametrize("kind", [planning.QLearning, planning.Sarsa, planning.ExpectedSarsa])
@pytest.mark.parametrize(
    ("lam", "traces"), [(0, "dutch"), (0.7, "accumulating"), (0.7, "replacing")]
)
def test_control_matches_the_textbook_pseudocode(kind, lam, traces):
    agent = kind(MAZE, alpha=0.3, epsilon=0.2, lam=lam, traces=traces, initial=0.5, seed=0)
    steps, state = own_loop(agent, MAZE, 1200)
    assert any(step[4] for step in steps)
    Q = _textbook([*steps, (state, agent.act(state))], kind, lam, traces)
    for state in agent.states:
        np.testing.assert_allclose([q for _, q in agent.action_values(state)], Q[state], atol=1e-6)


def test_td_1_is_every_visit_monte_carlo():
    agent = planning.TDLambda(1, alpha=0.2, lam=1, discount=0.9)
    V, rng = np.zeros(5), np.random.default_rng(0)
    for _ in range(10):
        states, rewards = rng.integers(5, size=13).tolist(), rng.normal(size=12)
        for t, reward in enumerate(rewards):
            agent.observe(states[t], 0, reward, states[t + 1], terminated=t == 11)
        for t in range(12):
            V[states[t]] += 0.2 * (rewards[t:] @ 0.9 ** np.arange(12 - t) - V[states[t]])
    np.testing.assert_allclose([agent.value(state) for state in range(5)], V, atol=1e-9)


def _walk_error(lam, alpha):
    runs = [
        planning.td_lambda(WALK, Limit(episodes=10), lam=lam, alpha=alpha, seed=s)
        for s in range(30)
    ]
    errors = [[run.agent.value(s) - (s - 10) / 10 for s in range(1, 20)] for run in runs]
    return np.sqrt(np.square(errors).mean(axis=1)).mean()


def test_a_middling_lambda_beats_both_td_0_and_monte_carlo_on_the_random_walk():
    best = {lam: min(_walk_error(lam, a) for a in (0.03, 0.1, 0.3, 0.7)) for lam in (0, 0.8, 1)}
    assert best[0.8] < 0.85 * min(best[0], best[1])


@pytest.mark.parametrize("form", ["array", "function", "mapping"])
def test_td_evaluates_a_given_policy(form):
    table, Q = random_table()
    best = Q.argmax(axis=1)
    policy = {"array": best, "function": lambda s: best[s], "mapping": dict(enumerate(best))}[form]
    run = planning.td_lambda(table, Limit(steps=30_000), policy=policy, alpha=0.01, seed=0)
    assert run.compiled
    np.testing.assert_allclose([run.agent.value(s) for s in range(6)], Q.max(axis=1), atol=0.1)


def test_a_random_policy_is_asked_at_every_step():
    table, _ = random_table()
    P, R = table.matrix().toarray().reshape(6, 3, 6), table.reward.reshape(6, 3)
    exact = np.linalg.solve(np.eye(6) - 0.8 * P[:, :2].mean(axis=1), R[:, :2].mean(axis=1))
    coin = random.Random(0)
    options = {"policy": lambda state: coin.randrange(2), "alpha": 0.01, "seed": 0}
    agent = planning.td_lambda(table, Limit(steps=30_000), **options).agent
    np.testing.assert_allclose([agent.value(s) for s in range(6)], exact, atol=0.1)


def test_td_evaluates_a_solved_policy_live():
    env = pytest.importorskip("gymnasium").make("CliffWalking-v1")
    policy = planning.solve(planning.from_gymnasium(env)).policy
    run = planning.td_lambda(env, Limit(episodes=1), policy=policy, lam=1, alpha=1, discount=1)
    assert run.agent.value(36) == pytest.approx(-13)


def test_a_policy_may_not_choose_an_illegal_action():
    with pytest.raises(planning.IllegalActionError, match="policy chose"):
        planning.td_lambda(random_table()[0], Limit(steps=10), policy=lambda state: 7)


def test_on_the_cliff_sarsa_earns_more_while_q_learning_finds_the_shortest_path():
    cliff, limit = planning.domains.load("cliff_walking"), Limit(episodes=2000)
    bold = planning.q_learning(cliff, limit, alpha=0.5, seed=0)
    careful = planning.sarsa(cliff, limit, alpha=0.2, seed=0)
    assert bold.agent.value(cliff.start()) == pytest.approx(-13)
    assert careful.episode_returns[500:].mean() > -30 > -40 > bold.episode_returns[500:].mean()


def test_sarsa_lambda_solves_gymnasiums_mountain_car():
    run = planning.sarsa(CAR, Limit(episodes=1000), features="tiles", lam=0.9, epsilon=0, seed=0)
    assert run.compiled
    assert episode_lengths("MountainCar-v0", run.agent.greedy, 20).mean() < 120


def test_sarsa_lambda_learns_mountain_car_live():
    env = pytest.importorskip("gymnasium").make("MountainCar-v0")
    options = {"features": "tiles", "lam": 0.9, "alpha": 0.2, "epsilon": 0, "discount": 1}
    run = planning.sarsa(env, Limit(episodes=700), seed=0, **options)
    assert run.episode_steps[-100:].mean() < 120
    assert not run.episode_terminated[0]


@pytest.mark.parametrize("size", [1 << 20, 1500])
def test_tiles_fit_a_smooth_function_hashed_or_not(size):
    tiles = TileCoder([0, -1], [1, 1], tiles=[12, 14], size=size)
    assert tiles.feature_count == min(8 * 13 * 15, size)
    agent, rng = planning.TDLambda(1, features=tiles, alpha=0.3), np.random.default_rng(0)
    points = rng.uniform([0, -1], [1, 1], (10_000, 2))
    heights = np.sin(3 * points[:, 0]) * points[:, 1]
    for point, height in zip(points[100:], heights[100:], strict=True):
        agent.observe(point, 0, height, None, terminated=True)
    errors = [agent.value(point) for point in points[:100]] - heights[:100]
    assert np.sqrt(np.mean(errors**2)) < (0.03 if size > 1500 else 0.1)


def test_a_step_size_of_one_fits_a_point_in_one_update_and_clips_outside_the_box():
    agent = planning.TDLambda(1, features=TileCoder(0, 1), alpha=1, initial=3)
    agent.observe(1.0, 0, 7.0, None, terminated=True)
    assert [agent.value(x) for x in (1.0, 50.0, 0.0)] == pytest.approx([7, 7, 3])


@dataclass(frozen=True)
class Doubling(planning.Model):
    """Tsitsiklis and Van Roy's states worth w and 2w, of which only the first is updated."""

    discount: float = 0.99
    feature_count: int = 1
    max_episode_steps: int = 1

    def start(self):
        return 1

    def actions(self, state):
        yield 0

    def step(self, state, action):
        return 2, 1.0

    def features(self, state):
        yield 0, float(state)


def test_weights_that_diverge_are_an_error():
    with pytest.raises(planning.DivergenceError, match="lower alpha"):
        planning.td_lambda(Doubling(), Limit(steps=1000), features="model")
    with pytest.raises(planning.DivergenceError):
        planning.td_lambda(WALK, Limit(episodes=50), alpha=1, lam=1, traces="accumulating", seed=0)


def test_a_models_own_features_reach_the_td_fixed_point():
    run = planning.td_lambda(Doubling(discount=0.25), Limit(steps=1000), features="model")
    assert run.agent.value(1) == pytest.approx(1 / (1 - 2 * 0.25))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": TileCoder([0], [1])}, "1 dimensions, but a state 2"),
        ({"features": "model"}, r"features\(\) and feature_count"),
        ({"features": 8}, "features must be"),
        ({"features": "tiles", "actions": [0, 1]}, "list every action"),
        ({}, "MountainCar is continuous"),
    ],
)
def test_features_must_suit_the_problem(options, message):
    with pytest.raises(ValueError, match=message):
        planning.sarsa(CAR, Limit(steps=10), lam=0.9, **options)


@pytest.mark.parametrize("corners", [([0], [0]), ([0], [np.inf]), ([0, 0], [1]), ([], [])])
def test_tiles_need_a_finite_box(corners):
    with pytest.raises(ValueError, match="low"):
        TileCoder(*corners)


def test_a_state_with_nan_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        planning.Sarsa(2, features=TileCoder(0, 1)).act(np.nan)
