"""POMDPs."""

from typing import Any

import numpy as np
import wide_plain as plain
from scipy import sparse
from wide_models import Corridor

import planning
import search
from planning import Limit
from wide_cases.registry import case, scratch


def _moving_right(size: int) -> tuple[Any, Any, Any]:
    cells = np.arange(size)
    moves = 0.1 * sparse.eye(size) + 0.9 * sparse.eye(size, format="csr")[(cells - 1) % size]
    door = np.where(cells % 3 == 0, 0.85, 0.15)
    return moves.tocsr(), np.array([1 - door, door]), np.full(size, 1 / size)


@case("update_belief", 4, 1000, "states", "SciPy", "start_belief observation_probability")
def _(size):
    model, parts = Corridor(size), _moving_right(size)
    belief = planning.start_belief(model)
    planning.observation_probability(model, belief, "right", 1)
    return lambda: planning.update_belief(model, belief, "right", 1), lambda: plain.forward(
        *parts, [1]
    )


def _history(name: str, theirs: Any) -> None:
    @case(name, 3, 1000, "steps", "SciPy")
    def _(size):
        model, parts, seen = Corridor(100), _moving_right(100), [1, 0, 0] * (size // 3)
        actions = ["right"] * len(seen)
        return lambda: getattr(planning, name)(model, seen, actions), lambda: theirs(*parts, seen)


_history("filter_beliefs", plain.forward)
_history("smooth_beliefs", plain.smoothed)


@case("ParticleBelief, update", 10, 10_000, "particles", "NumPy")
def _(size, new):
    model, rng = new(Corridor, 2 * size), np.random.default_rng(0)
    belief, cells = (
        planning.ParticleBelief(model, particles=size, seed=0),
        rng.integers(2 * size, size=size),
    )
    return lambda: belief.update("right", 1), lambda: plain.particle_step(cells, 2 * size, rng)


@case("tabulate_pomdp", 4, 2000, "states", also="POMDP")
def _(size, new):
    model = new(Corridor, size)
    return lambda: planning.tabulate_pomdp(model)


@case("solve, a POMDP", 2, 30, "iterations", also="AlphaPolicy")
def _(size):
    model = Corridor(10)
    return lambda: planning.solve(model, limit=Limit(iterations=size))


@case("save_cassandra, and read", 4, 1000, "states")
def _(size):
    table, path = planning.tabulate_pomdp(Corridor(size)), scratch("corridor.pomdp")
    return lambda: (planning.save_cassandra(table, path), planning.load(path))


@case("load_policy, saved and read", 2, 300, "vectors", "NumPy", "load_policy")
def _(size):
    vectors, path = np.random.default_rng(0).random((size, 100)), scratch("policy.alpha")
    policy = planning.AlphaPolicy(vectors, np.zeros(size, int))
    return (
        lambda: (policy.save(path), planning.load_policy(path)),
        lambda: (np.savetxt(path, vectors), np.loadtxt(path)),
    )


@case("BeliefAgent, act and observe", 1, 100, "steps")
def _(size):
    model = Corridor(10)
    agent = planning.BeliefAgent(model, planning.solve(model, limit=Limit(iterations=5)))
    return lambda: [(agent.act(), agent.observe(step % 2)) for step in range(size)]


@case("pomcp", 10, 1000, "simulations", also="POMCPAgent")
def _(size, new):
    model = new(Corridor, 100)
    return lambda: search.pomcp(model, None, Limit(simulations=size), seed=0)
