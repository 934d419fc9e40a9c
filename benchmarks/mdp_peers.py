"""Build plus solve, by default, against the best method of quantecon, mdpsolver and stormpy.

    python benchmarks/mdp_peers.py [FAMILY ...] [--methods]

Each peer starts from its own input format, made beforehand. A peer's method runs in a child
process, and is cut off once it has taken 1.3 times the best peer's time so far, plus 0.4 s.
"""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import mdpsolver
import numpy as np
import quantecon
import stormpy
from harness import best_time, print_setting, print_table
from mdp_families import FAMILIES, Problem, dense, random_sparse
from scipy import sparse

import planning

TOL = 1e-6
FIRST_CAP = 5.0
Methods = Iterator[tuple[str, Callable[[], Any]]]


def as_csr(problem: Problem) -> Any:
    return sparse.csr_matrix(problem.P.reshape(problem.R.size, -1))


def quantecon_methods(problem: Problem) -> Methods:
    P, R, discount = problem
    pairs = np.divmod(np.arange(R.size), R.shape[1]) if sparse.issparse(P) else ()

    def run(method: str, k: int) -> Any:
        model = quantecon.markov.DiscreteDP(R.ravel() if pairs else R, P, discount, *pairs)
        return model.solve(method, epsilon=2 * TOL, k=k, max_iter=10**6).v  # values to epsilon / 2

    for k in (20, 5, 2, 100):
        yield f"mpi k={k}", partial(run, "mpi", k)
    yield "pi", partial(run, "pi", 0)


def mdpsolver_methods(problem: Problem) -> Methods:
    matrix, rewards, width = as_csr(problem), problem.R.tolist(), problem.R.shape[1]

    def nested(entries: list[Any], cuts: list[int]) -> list[Any]:
        rows = [entries[cuts[row] : cuts[row + 1]] for row in range(len(cuts) - 1)]
        return [rows[first : first + width] for first in range(0, len(rows), width)]

    chances = nested(matrix.data.tolist(), matrix.indptr.tolist())
    columns = nested(matrix.indices.tolist(), matrix.indptr.tolist())

    def run(algorithm: str, update: str, parallel: bool) -> Any:
        model = mdpsolver.model()
        model.mdp(problem.discount, rewards, tranMatProbs=chances, tranMatColumns=columns)
        model.solve(algorithm, 2 * TOL, update, parallel=parallel, makeFinalCheck=False)
        return model.getValueVector()

    for algorithm in ("mpi", "pi"):
        yield algorithm, partial(run, algorithm, "standard", True)
    for algorithm in ("mpi", "vi"):
        yield f"{algorithm} gs", partial(run, algorithm, "gs", False)


def stormpy_methods(problem: Problem) -> Methods:
    matrix, (states, width) = as_csr(problem).tocoo(), problem.R.shape
    entries = matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist()
    groups, rewards = list(range(0, states * width, width)), problem.R.ravel().tolist()
    query = stormpy.parse_properties(f"Rmax=? [ Cdiscount={problem.discount} ]")[0]

    def run(method: str | None) -> Any:
        builder = stormpy.datastructures.SparseMatrixBuilder[float](
            *matrix.shape, matrix.nnz, has_custom_row_grouping=True, row_groups=states
        )
        builder.add_next_values(*entries, groups)
        labels = stormpy.models.StateLabeling(states)
        labels.add_label("init")
        labels.add_label_to_state("init", 0)
        paid = {"": stormpy.models.SparseRewardModel[float](None, rewards)}
        parts = stormpy.models.SparseModelComponents[float](builder.build(), labels, paid)
        settings = None
        if method is not None:
            settings = stormpy.Environment()
            settings.solver().min_max().method = getattr(stormpy.environments.MinMaxMethod, method)
        model = stormpy.models.SparseMdp[float](parts)
        return stormpy.model_checking(model, query, environment=settings)

    for method in ("VALUE_ITERATION", None):
        yield (method or "default").lower(), partial(run, method)


PEERS = {"quantecon": quantecon_methods, "mdpsolver": mdpsolver_methods, "stormpy": stormpy_methods}


def within(cap: float, run: Callable[[], Any], states: int) -> tuple[float, Any] | None:
    """The best time and the values, or None if a first run takes longer than `cap`."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def child() -> None:
        began = time.perf_counter()
        values = run()
        first = time.perf_counter() - began
        sender.send(None)
        if hasattr(values, "get_value"):  # reading stormpy's result out is not timed
            values = [values.get_value(state) for state in range(states)]
        sender.send(
            (min(first, best_time(run, 200, 0.4)) if first < 1 else first, np.array(values))
        )

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv() or receiver.recv() if receiver.poll(cap) else None
    finally:
        process.kill()
        process.join()


def compare(name: str) -> list[object]:
    problem = FAMILIES[name]()
    solution = planning.solve(planning.MDP(*problem))
    ours = best_time(lambda: planning.solve(planning.MDP(*problem)), 200, 1.0)
    best, cells = (np.inf, "", 0.0), []
    # The quickest peer goes first, so that the cap tightens early. Order changes no result.
    for peer in sorted(PEERS, key=lambda peer: peer != "stormpy" or "goal" not in name):
        own, least_cap = (np.inf, ""), np.inf
        for method, run in PEERS[peer](problem):
            cap = FIRST_CAP if best[0] == np.inf else 1.3 * best[0] + 0.4
            least_cap, found = min(cap, least_cap), within(cap, run, len(problem.R))
            error = np.inf if found is None else np.abs(found[1] - solution.values).max()
            if found is not None:
                own, best = min(own, (found[0], method)), min(best, (found[0], peer, error))
            if "--methods" in sys.argv:
                print(peer, method, found[0] if found else f"> {cap:.3g}", f"off by {error:.1g}")
        cells.append((peer, f"{own[0]:.3g} ({own[1]})" if own[1] else f"> {least_cap:.2g}"))
    by_peer = dict(cells)
    ratio = best[0] / ours if best[1] else f"> {FIRST_CAP / ours:.3g}"
    return [
        name,
        ours,
        solution.method,
        *[by_peer[peer] for peer in PEERS],
        ratio,
        f"{best[2]:.0e}",
    ]


if __name__ == "__main__":
    for _, warm_up in quantecon_methods(random_sparse(10, 2, 2)):  # it compiles on first use
        warm_up()
    for _, warm_up in quantecon_methods(dense(10, 2)):
        warm_up()
    print_setting(*PEERS)
    names = [name for name in sys.argv[1:] if name in FAMILIES] or FAMILIES
    header = ["Family", "Plyward", "Its choice", *PEERS, "Ratio", "Best peer's distance from ours"]
    print_table(header, map(compare, names))
