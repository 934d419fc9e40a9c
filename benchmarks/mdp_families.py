"""The tables that the MDP benchmarks solve, as the arrays that a user would start from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats


class Problem(NamedTuple):
    """`P` is CSR (S*A, S) with sorted rows, or dense (S, A, S). `R` is (S, A)."""

    P: Any
    R: NDArray[np.float64]
    discount: float


def _from_successors(after: NDArray[Any], chance: Any, R: Any, discount: float) -> Problem:
    """`after` is (S, A, successors), and `chance` broadcasts to it."""
    first = np.arange(R.size + 1, dtype=np.int32) * after.shape[2]
    parts = np.broadcast_to(chance, after.shape).flatten(), after.astype(np.int32).ravel(), first
    P = sparse.csr_matrix(parts, shape=(R.size, len(R)))
    P.sum_duplicates()
    P.eliminate_zeros()
    return Problem(P, np.asarray(R, float), discount)


def random_sparse(states: int = 100_000, actions: int = 10, successors: int = 10) -> Problem:
    rng, shape = np.random.default_rng(0), (states, actions, successors)
    chance = rng.random(shape)
    chance /= chance.sum(axis=2, keepdims=True)
    after = rng.integers(states, size=shape, dtype=np.int32)
    return _from_successors(after, chance, rng.random(shape[:2]), 0.99)


def grid(side: int, axes: int, goal: bool, discount: float) -> Problem:
    """A move goes as meant 8 times in 10, and otherwise sideways."""
    shape = (side,) * axes
    cells = np.indices(shape).reshape(axes, -1)
    steps = np.concatenate([np.eye(axes, dtype=int), -np.eye(axes, dtype=int)])
    moved = np.array([np.ravel_multi_index(cells + s[:, None], shape, "clip") for s in steps])
    slips = [[a] + [b for b in range(2 * axes) if (a - b) % axes] for a in range(2 * axes)]
    after = moved[slips].transpose(2, 0, 1).copy()
    R = np.random.default_rng(0).random(after.shape[:2])
    if goal:
        R[:], R[-1], after[-1] = -1, 0, len(R) - 1
    return _from_successors(after, [0.8] + [0.1 / (axes - 1)] * (2 * axes - 2), R, discount)


def inventory(states: int = 2000, orders: int = 100, demands: int = 21) -> Problem:
    """Binomial demand and lost sales, with a fixed cost for each order and a cost of holding."""
    stock, order, demand = np.ogrid[:states, :orders, :demands]
    shelf = np.minimum(stock + order, states - 1)
    chance, sold = stats.binom.pmf(demand, demands - 1, 0.5), np.minimum(shelf, demand)
    R = (chance * (4 * sold - 2 * order - 20 * (order > 0) - 0.02 * shelf)).sum(axis=2)
    return _from_successors(shelf - sold, chance, R, 0.99)


def queueing_network(room: int = 40) -> Problem:
    """Three queues in a line, uniformised. One server covers the first and last, and may hurry."""
    shape = (room,) * 3
    queues = np.indices(shape).reshape(3, -1)

    def moved(*change: int) -> Any:
        after = queues + np.array(change)[:, None]
        fits = ((after >= 0) & (after < room)).all(axis=0)
        return np.ravel_multi_index(np.where(fits, after, queues), shape)

    events = [moved(1, 0, 0), moved(-1, 1, 0), moved(0, -1, 1), moved(0, 0, -1), moved(0, 0, 0)]
    serving = [(0.35, 0), (0, 0.35), (0.55, 0), (0, 0.55)]
    chance = [[0.2, first, 0.25, last, 0.55 - first - last] for first, last in serving]
    after = np.repeat(np.array(events).T[:, None], len(serving), axis=1)
    R = -(np.array([1, 1.5, 2]) @ queues)[:, None] / 10 - np.array([0, 0, 1, 1])
    return _from_successors(after, chance, R, 0.995)


def dense(states: int = 1000, actions: int = 10) -> Problem:
    rng = np.random.default_rng(0)
    P = rng.random((states, actions, states))
    return Problem(P / P.sum(axis=2, keepdims=True), rng.random((states, actions)), 0.99)


def shuffled(problem: Problem) -> Problem:
    """The same table with its states numbered at random."""
    states, actions = problem.R.shape
    old = np.random.default_rng(1).permutation(states)
    P = problem.P[(old[:, None] * actions + np.arange(actions)).ravel()][:, old]
    P.sort_indices()
    return Problem(P, problem.R[old], problem.discount)


FAMILIES: dict[str, Callable[[], Problem]] = {
    "random": random_sparse,
    "goal-grid": lambda: grid(500, 2, goal=True, discount=0.999),
    "inventory": inventory,
    "reward-grid": lambda: grid(200, 2, goal=False, discount=0.999),
    "tiny": lambda: random_sparse(100, 4, 5),
    "queues": queueing_network,
    "cube": lambda: grid(40, 3, goal=True, discount=0.99),
    "dense": dense,
    "dense-as-csr": lambda: dense()._replace(P=sparse.csr_matrix(dense().P.reshape(-1, 1000))),
    "goal-grid-shuffled": lambda: shuffled(FAMILIES["goal-grid"]()),
    "inventory-shuffled": lambda: shuffled(inventory()),
    "reward-grid-shuffled": lambda: shuffled(FAMILIES["reward-grid"]()),
}
