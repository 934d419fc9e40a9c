"""Tables and their solvers."""

import functools
import math
from collections.abc import Callable
from typing import Any

import gymnasium
import networkx as nx
import numpy as np
import pandas as pd
import wide_plain as plain
from mdp_families import dense
from scipy import optimize, sparse
from scipy.sparse.linalg import spsolve
from wide_models import Battery, Sailing

import games
import games.chess
import planning
from planning import Limit
from wide_cases.registry import case, scratch


def quantecon(*problem: Any) -> list[Callable[[], Any]]:
    """Several methods, of which the quickest counts."""

    def solve(method: str, k: int) -> Any:
        from quantecon.markov import DiscreteDP

        return DiscreteDP(*problem).solve(method, epsilon=2e-6, k=k, max_iter=10**6)

    return [functools.partial(solve, *each) for each in (("mpi", 2), ("mpi", 20), ("pi", 0))]


@case("solve, a model", 10, 5000, "states", "NumPy", "Model")
def _(size, new):
    model = new(Battery, size)
    return lambda: planning.solve(model), lambda: plain.value_iteration(model)


@case("solve, discount 1", 9, 2500, "states", "NumPy")
def _(size, new):
    model = new(Sailing, size)
    return lambda: planning.solve(model), lambda: plain.value_iteration(model)


@case("solve, horizon 50", 10, 5000, "states", "NumPy")
def _(size, new):
    model = new(Battery, size)
    return lambda: planning.solve(model, horizon=50), lambda: plain.value_iteration(model, 0, 50)


@case("solve, average", 10, 1000, "states")
def _(size):
    table = planning.tabulate(Battery(size))
    return lambda: planning.solve(table, criterion="average")


@case("solve, sparse arrays", 10, 10_000, "states", "quantecon", "MDP")
def _(size):
    P, R, states, actions = plain.table(Battery(size))
    return (
        lambda: planning.solve(planning.MDP(P, R, 0.95, s_indices=states, a_indices=actions)),
        quantecon(R, P, 0.95, states, actions),
    )


@case("solve, dense arrays", 150, 1_000_000, "entries", "quantecon")
def _(size):
    P, R, _ = dense(math.isqrt(size // 6), 6)
    return lambda: planning.solve(planning.MDP(P, R, 0.9)), quantecon(R, P, 0.9)


@case("solve, lp", 10, 200, "states", "SciPy")
def _(size):
    P, R, states, _ = plain.table(Battery(size))
    table, own = planning.tabulate(Battery(size)), sparse.eye(size, format="csr")[states]
    return (
        lambda: planning.solve(table, "lp"),
        lambda: optimize.linprog(np.ones(size), 0.95 * P - own, -R, bounds=(None, None)),
    )


@case("evaluate_policy", 10, 10_000, "states", "SciPy")
def _(size):
    table = planning.tabulate(Battery(size))
    policy, P = np.array(planning.solve(table).policy), table.matrix()

    def theirs():
        rows = np.flatnonzero(table.row_action == policy[table.row_state()])
        return spsolve(sparse.eye(size, format="csr") - 0.95 * P[rows], table.reward[rows])

    return lambda: planning.evaluate_policy(table, policy), theirs


@case("tabulate", 10, 5000, "states", "Python")
def _(size, new):
    model = new(Battery, size)
    return lambda: planning.tabulate(model), lambda: plain.table(model)


@case("lrtdp", 9, 400, "states", "NumPy")
def _(size, new):
    model = new(Sailing, size)
    return lambda: planning.lrtdp(model, heuristic=0), lambda: plain.value_iteration(model)


@case("simulate", 1, 1000, "episodes", "Python")
def _(size, new):
    model = new(Battery)
    return (
        lambda: planning.simulate(model, None, Limit(episodes=size), horizon=30, seed=0),
        lambda: plain.random_play(model, size, 30),
    )


@case("check_model", 5, 100, "states")
def _(size, new):
    model = new(Battery, 5000)
    return lambda: planning.check_model(model, states=size)


@case("load, CSV", 10, 5000, "states", "pandas")
def _(size):
    path, frame = scratch("table.csv"), planning.tabulate(Battery(size)).to_pandas()
    for column in ("state", "next_state"):
        frame[column] = [f"c{state.charge}p{state.price}" for state in frame[column]]
    frame.to_csv(path, index=False)

    def theirs():
        read = pd.read_csv(path)
        return pd.factorize(pd.concat([read.state, read.next_state])), pd.factorize(read.action)

    return lambda: planning.load(path, 0.95), theirs


@case("load, saved and read", 10, 10_000, "states", "SciPy")
def _(size):
    table, path = planning.tabulate(Battery(size)), scratch("table.npz")
    P = table.matrix()
    return (
        lambda: (table.save(path), planning.load(path)),
        lambda: (sparse.save_npz(path, P), sparse.load_npz(path)),
    )


@case("from_gymnasium", 16, 1000, "states")
def _(size):
    side = math.isqrt(size)
    lake = ["S" + "F" * (side - 1), *["F" * side] * (side - 2), "F" * (side - 1) + "G"]
    env = gymnasium.make("FrozenLake-v1", desc=lake)
    return lambda: planning.from_gymnasium(env, 0.99)


@case("to_gymnasium", 1, 1000, "steps", "FrozenLake")
def _(size):
    def walk(env):
        env.reset()
        for _ in range(size):
            if any(env.step(1)[2:4]):
                env.reset()

    ours, theirs = planning.to_gymnasium(Sailing()), gymnasium.make("FrozenLake-v1")
    return lambda: walk(ours), lambda: walk(theirs)


@case("from_networkx, solved", 9, 2500, "nodes", "networkx")
def _(size):
    graph = nx.grid_2d_graph(*[math.isqrt(size)] * 2)
    nx.set_edge_attributes(graph, {edge: 1 + hash(edge) % 9 for edge in graph.edges}, "weight")
    return (
        lambda: planning.solve(planning.from_networkx(graph, start=(1, 1), terminal=[(0, 0)])),
        lambda: nx.single_source_dijkstra(graph, (0, 0)),
    )


@case("load, a game and a domain", 1, 10, "times", also="names")
def _(size):
    return lambda: [(games.load("hex"), planning.domains.load("golf")) for _ in range(size)]
