"""Small random tables, and their exact solutions by brute force in rational arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
from scipy import sparse

from planning import MDP


def random_arrays(seed, rewards=(-3, -2, -1, 0, 0, 1, 2), most_states=4):
    """P (S, A, S) in eighths, so that it is exact, whole rewards, and terminal states."""
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(2, most_states + 1), rng.integers(1, 4)
    P = np.zeros((states, actions, states))
    for state, action in np.ndindex(states, actions):
        targets = rng.choice(states, rng.integers(1, 3), replace=False)
        np.add.at(P[state, action], rng.choice(targets, 8), 1 / 8)
    R = rng.choice(rewards, (states, actions)).astype(float)
    terminal = [state for state in range(1, states) if rng.random() < 0.3]
    return P, R, terminal


def solve_rational(matrix, vector):
    rows = [[*row, value] for row, value in zip(matrix, vector, strict=True)]
    for column in range(len(rows)):
        pivot = next(row for row in range(column, len(rows)) if rows[row][column])
        rows[column], rows[pivot] = rows[pivot], rows[column]
        rows[column] = [entry / rows[column][column] for entry in rows[column]]
        for other, row in enumerate(rows):
            if other != column and row[column]:
                rows[other] = [a - row[column] * b for a, b in zip(row, rows[column], strict=True)]
    return [row[-1] for row in rows]


def policy_values(P, R, terminal, discount, policy, signs=None):
    """Player 0's exact discounted values."""
    states, discount = range(len(P)), Fraction(discount)
    matrix = [
        [(s == t) - discount * Fraction(P[s, policy[s], t]) * (s not in terminal) for t in states]
        for s in states
    ]
    signs = [1] * len(P) if signs is None else signs
    rewards = [Fraction(R[s, policy[s]]) * int(signs[s]) * (s not in terminal) for s in states]
    return solve_rational(matrix, rewards)


def best_values(P, R, terminal, discount, player=None):
    """The movers' exact values: the best over player 0's policies of the worst over player 1's."""
    player = [0] * len(P) if player is None else player
    signs, worst = [1 - 2 * int(each) for each in player], {}
    choices = [range(1 if state in terminal else P.shape[1]) for state in range(len(P))]
    for policy in itertools.product(*choices):
        values = policy_values(P, R, terminal, discount, policy, signs)
        own = tuple(action for action, each in zip(policy, player, strict=True) if each == 0)
        worst[own] = list(map(min, worst.get(own, values), values))
    return [max(column) * sign for *column, sign in zip(*worst.values(), signs, strict=True)]


ALMOST_ONE = 1 - Fraction(1, 10**40)
"""Under this discount, values are gain / (1 - discount) + bias, but for about 1e-38."""


def totals(values):
    """Undiscounted totals, from values at `ALMOST_ONE`."""
    return [value if abs(value) < 10**20 else math.copysign(math.inf, value) for value in values]


def gains(values):
    return [value * (1 - ALMOST_ONE) for value in values]


def assert_within(found, exact, bound):
    for one, other in zip(found, exact, strict=True):
        if math.isinf(other) or math.isinf(one):
            assert one == other
        elif bound < math.inf:
            assert abs(Fraction(one) - other) <= Fraction(bound) + Fraction(1, 10**30)


def slippery_grid(side, discount, goal=True, seed=None):
    """Moves go as meant 8 times in 10. With a goal each costs 1; without, rewards are random."""
    cells = np.arange(side * side)
    y, x = np.divmod(cells, side)
    steps = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    after = [(y + dy).clip(0, side - 1) * side + (x + dx).clip(0, side - 1) for dy, dx in steps]
    after = np.array([[after[(a + turn) % 4] for turn in (0, 1, 3)] for a in range(4)])
    after = after.transpose(2, 0, 1)
    R = -np.ones((len(cells), 4)) if goal else np.random.default_rng(1).random((len(cells), 4))
    if goal:
        after[-1], R[-1] = cells[-1], 0
    if seed is not None:
        old = np.random.default_rng(seed).permutation(len(cells))
        after, R = np.argsort(old)[after[old]], R[old]
    parts = np.tile([0.8, 0.1, 0.1], R.size), after.ravel(), np.arange(R.size + 1) * 3
    return MDP(sparse.csr_array(parts, shape=(R.size, len(cells))), R, discount)


def scipy_values(mdp, policy):
    """A policy's values by SciPy's sparse LU, in a table where every state has every action."""
    rows = np.arange(mdp.n_states) * mdp.n_actions + np.asarray(policy)
    live = np.array([not mdp.terminal(state) for state in range(mdp.n_states)])
    matrix = sparse.eye_array(mdp.n_states) - mdp.discount * mdp.matrix()[rows] * live[:, None]
    return sparse.linalg.spsolve(matrix.tocsc(), mdp.reward[rows])
