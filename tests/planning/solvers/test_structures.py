"""`auto` on tables that mix slowly, checked by SciPy's sparse LU and the Bellman equation."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy import sparse
from support_mdps import scipy_values, slippery_grid

import planning
from planning import MDP, evaluate_policy, solve


def table(after, chance, discount):
    """`after` is (S, A, successors). Rewards are random."""
    R = np.random.default_rng(0).random(after.shape[:2])
    parts = np.broadcast_to(chance, after.shape).ravel(), after.ravel()
    first = np.arange(R.size + 1) * after.shape[2]
    return MDP(sparse.csr_array((*parts, first), shape=(R.size, len(R))), R, discount)


def queue(states, actions):
    after = (np.arange(states)[:, None, None] + np.zeros((actions, 1), int) + [-1, 1]) % states
    serve = np.linspace(0.3, 0.7, actions)
    return table(after.clip(1, states - 2), np.stack([serve, 1 - serve], axis=1), 0.9999)


def ring(states):
    return table((np.arange(states)[:, None, None] + np.array([[1], [2]])) % states, 1.0, 0.9999)


def pairs(states):
    """Many small components, each of them slow."""
    state = np.arange(states)
    after = np.stack([state ^ 1, np.minimum(state + 2, states - 1)], axis=1)[:, None].repeat(2, 1)
    return table(after, [[0.999, 0.001], [0.99, 0.01]], 0.9999)


def scattered(states, successors, discount):
    after = np.random.default_rng(1).integers(states, size=(states, 3, successors))
    return table(after, 1 / successors, discount)


TABLES = {
    "goal grid": (lambda: slippery_grid(70, 0.999), "gauss-seidel"),
    "shuffled goal grid": (lambda: slippery_grid(70, 0.999, seed=0), "gauss-seidel"),
    "shortest paths": (lambda: slippery_grid(70, 1.0, seed=0), "gauss-seidel"),
    "reward grid": (lambda: slippery_grid(70, 0.999, goal=False, seed=0), "krylov"),
    "queue": (lambda: queue(3000, 3), "banded"),
    "many actions": (lambda: queue(1000, 30), "pi+banded"),
    "ring": (lambda: ring(3000), "gauss-seidel"),
    "pairs": (lambda: pairs(5000), "gauss-seidel"),
    "deterministic": (lambda: scattered(3000, 1, 0.999), "krylov"),
    "long rows": (lambda: scattered(500, 37, 0.9999), "mpi"),
}


@pytest.mark.parametrize("name", TABLES)
def test_auto_suits_its_method_to_the_table(name):
    make, expected = TABLES[name]
    mdp = make()
    found = solve(mdp)
    exact = scipy_values(mdp, found.policy)
    assert np.abs(found.values - exact).max() <= found.error_bound + 1e-8
    q_values = (mdp.reward + mdp.discount * (mdp.matrix() @ exact)).reshape(mdp.n_states, -1)
    assert np.abs(q_values.max(axis=1) - exact).max() < 1e-8
    assert expected in found.method
    assert found.iterations < 300
    assert solve(mdp, "pi").values == pytest.approx(exact, abs=2e-6)


@pytest.mark.parametrize("name", ["reward grid", "queue", "deterministic", "pairs", "goal grid"])
def test_the_average_criterion_meets_its_optimality_equation(name):
    mdp = TABLES[name][0]()
    found = solve(mdp, criterion="average")
    rows = np.arange(mdp.n_states) * mdp.n_actions + found.policy
    ahead = (mdp.matrix() @ found.gains).reshape(mdp.n_states, -1)
    q_values = (mdp.reward + mdp.matrix() @ found.bias).reshape(ahead.shape)
    assert (ahead.max(axis=1) < found.gains + 1e-7).all()
    assert q_values.ravel()[rows] == pytest.approx(found.gains + found.bias, abs=1e-6)
    keeps_gain = ahead > found.gains[:, None] - 1e-10
    assert (q_values - (found.gains + found.bias)[:, None])[keeps_gain].max() < 1e-6
    shares = found.stationary_distribution()
    assert shares @ mdp.reward[rows] == pytest.approx(found.gain, abs=1e-6)


@pytest.mark.parametrize("method", ["auto", "pi"])
def test_games_along_a_line_do_not_send_policy_iteration_in_circles(method):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        after = (np.arange(1500)[:, None, None] + rng.integers(-2, 3, (1500, 2, 2))).clip(0, 1499)
        line, player = (
            table(after, rng.dirichlet([5, 5], (1500, 2)), 0.999),
            rng.integers(2, size=1500),
        )
        found = solve(MDP(line.matrix(), line.reward - 0.5, 0.999, player=player), method)
        sign = (1 - 2 * player)[:, None]
        ahead = sign * (line.matrix() @ (found.values * sign[:, 0])).reshape(-1, 2)
        best = (line.reward.reshape(-1, 2) - 0.5 + 0.999 * ahead).max(axis=1)
        assert np.abs(best - found.values).max() < 2e-9


def test_threads_change_no_digit():
    mdp = scattered(30_000, 4, 0.99)
    alone, shared = solve(mdp, threads=1), solve(mdp, threads=3)
    assert (alone.values == shared.values).all()
    assert (alone.policy == shared.policy).all()


def test_a_dense_table_matches_numpy():
    rng = np.random.default_rng(0)
    P, R = rng.dirichlet(np.full(60, 0.1), (60, 4)) + 1e-12, rng.random((60, 4))
    P /= P.sum(axis=2, keepdims=True)
    for method in ("auto", "vi", "pi", "lp"):
        found = solve(MDP(P, R, 0.99), method)
        chosen = np.arange(60), found.policy
        exact = np.linalg.solve(np.eye(60) - 0.99 * P[chosen], R[chosen])
        assert found.values == pytest.approx((R + 0.99 * P @ exact).max(axis=1), abs=1e-6)


@pytest.mark.parametrize("side", [8, 20, 30])
def test_a_lake_where_ties_can_dawdle_is_certified_undiscounted(side):
    env = gymnasium.make("FrozenLake-v1", desc=generate_random_map(side, 0.9, seed=side))
    lake = planning.from_gymnasium(env, discount=1.0)
    found = solve(lake)
    assert found.values.max() <= 1 + 1e-6
    assert (found.values >= solve(lake, horizon=3000).values - 1e-6).all()
    assert evaluate_policy(lake, found, tol=1e-4).values == pytest.approx(found.values, abs=1e-4)


@pytest.mark.parametrize("zero", [False, True])
def test_a_slow_dense_table_gives_what_its_sparse_form_does(zero):
    rng = np.random.default_rng(0)
    P, R = np.eye(50)[:, None] + 1e-6 * rng.random((50, 3, 50)), 1e3 * rng.random((50, 3))
    P[0, 1, 7] *= not zero
    P /= P.sum(axis=2, keepdims=True)
    listed = MDP(sparse.csr_array(P.reshape(150, 50)), R, 0.9999)
    for options in {}, {"criterion": "average"}, {"horizon": 4}:
        assert solve(MDP(P, R, 0.9999), **options).value == solve(listed, **options).value
    dense = MDP(P, R, 0.9999)
    planning.check_model(dense)
    assert (dense.successor == listed.successor).all()
