"""Random sparse MDPs, the usual test bed of solvers."""

import numpy as np

from planning.mdp import MDP
from planning.parameters import whole
from planning.randomness import Seed, make_rng

MAX_TRANSITIONS = 1 << 29


def random_sparse(
    states: int = 1000,
    actions: int = 4,
    successors: int = 3,
    discount: float = 0.99,
    seed: Seed = 0,
) -> MDP:
    """Each pair pays a uniform reward in [0, 1) and leads to states drawn with replacement."""
    for name, count in ("states", states), ("actions", actions), ("successors", successors):
        whole(name, count, 1, MAX_TRANSITIONS)
    rows = int(states) * int(actions)
    whole("states * actions * successors", rows * int(successors), 1, MAX_TRANSITIONS)
    rng = make_rng(seed)
    probability = rng.standard_exponential((rows, successors))
    probability /= probability.sum(axis=1, keepdims=True)
    return MDP.from_rows(
        np.arange(0, rows + 1, actions, dtype=np.int32),
        np.tile(np.arange(actions, dtype=np.int32), states),
        np.arange(0, probability.size + 1, successors, dtype=np.int32),
        rng.integers(states, size=probability.size, dtype=np.int32),
        probability.ravel(),
        reward=rng.random(rows),
        discount=discount,
        copy=False,
    )
