"""Random POMDPs as dense arrays, and answers for them by brute force."""

import csv
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import planning


class Dense(NamedTuple):
    T: np.ndarray
    """(A, S, S)."""
    O: np.ndarray  # noqa: E741
    """(A, S, Z)."""
    R: np.ndarray
    """(S, A)."""
    start: np.ndarray
    discount: float

    def model(self, **labels):
        return planning.POMDP(
            self.T, self.O, self.R, self.discount, layout="ASS", start=self.start, **labels
        )

    def value(self, horizon, belief=None):
        """By expanding every action and observation."""
        belief = self.start if belief is None else belief
        if horizon == 0 or not belief.any():
            return 0.0
        return max(
            belief @ self.R[:, action]
            + self.discount
            * sum(self.value(horizon - 1, belief @ moves * seen) for seen in self.O[action].T)
            for action, moves in enumerate(self.T)
        )


def distributions(rng, *shape):
    """Rows of which about half the entries are zero."""
    rows = rng.random(shape) * (rng.random(shape) < 0.5)
    np.put_along_axis(rows, rng.integers(shape[-1], size=(*shape[:-1], 1)), 0.5, axis=-1)
    return rows / rows.sum(axis=-1, keepdims=True)


def random_dense(seed, discount=0.8):
    """Every third model has a terminal state, and rewards lean either way."""
    rng = np.random.default_rng(seed)
    S, A, Z = rng.integers(2, 6), rng.integers(1, 4), rng.integers(1, 4)
    T, R = distributions(rng, A, S, S), rng.normal(rng.integers(-2, 3), size=(S, A))
    if seed % 3 == 0:
        T[:, 0], R[0] = np.eye(S)[0], 0
    return Dense(T, distributions(rng, A, S, Z), R, distributions(rng, S), discount)


def half_seen(seed, rooms=24, hidden=3, discount=0.6):
    """The room is observed and the rest only hinted at. The start straddles rooms."""
    rng = np.random.default_rng(seed)
    doors = [np.eye(rooms)[rng.integers(rooms, size=rooms)] for _ in range(2)]
    T = np.array([np.kron(door, distributions(rng, hidden, hidden)) for door in doors])
    seen = np.array([np.kron(np.eye(rooms), distributions(rng, hidden, 2)) for _ in doors])
    start = np.zeros(rooms * hidden)
    start[: 2 * hidden] = rng.dirichlet(np.ones(2 * hidden))
    return Dense(T, seen, rng.normal(size=(len(start), 2)), start, discount)


def dense_of(table):
    S, A = table.n_states, table.n_actions
    return Dense(
        table.matrix().toarray().reshape(S, A, S).transpose(1, 0, 2),
        table.observation_matrix().toarray().reshape(A, S, -1),
        table.reward.reshape(S, A),
        table.start_distribution(),
        table.discount,
    )


def reference(shared, name):
    with (shared / "pomdp" / name).open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@dataclass(frozen=True)
class Leaky(planning.Model):
    """The prize can be taken only where it lies, which the agent cannot see."""

    compilable = False
    discount: float = 0.9

    def starts(self):
        yield 0.5, "here"
        yield 0.5, "there"

    def actions(self, state):
        return ["wait", "take"] if state == "here" else ["wait"]

    def step(self, state, action):
        return state, float(action == "take")

    def observations(self, action, state):
        yield 1.0, "nothing"


@dataclass(frozen=True)
class OneStep(planning.Model):
    """Pays 1 everywhere, but is over after one step."""

    discount: float = 0.5

    def start(self):
        return 0

    def terminal(self, state):
        return state == 1

    def actions(self, state):
        yield from range(2)

    def step(self, state, action):
        return 1, 1.0

    def observations(self, action, state):
        yield 1.0, 0
