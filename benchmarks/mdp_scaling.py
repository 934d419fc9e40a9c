"""Time and memory against size, on random tables with 4 actions and 3 successors.

    python benchmarks/mdp_scaling.py [PLOT.svg]

Each size runs in its own process. Peak memory is all that the process took beyond what it held
before making the table: the caller's arrays, the table's copy of them, and the solver's work.
"""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from harness import best_time, print_setting, print_table
from scipy import sparse

import planning

SIZES = [10**power for power in range(3, 8)]


def arrays(states: int) -> tuple[object, object]:
    """Made in place, so that the generator's own scratch does not set the peak."""
    rng, rows = np.random.default_rng(0), 4 * states
    chance = rng.random((rows, 3))
    chance /= chance.sum(axis=1, keepdims=True)
    after = rng.integers(states, size=3 * rows, dtype=np.int32)
    first = np.arange(0, 3 * rows + 1, 3, dtype=np.int32)
    return sparse.csr_array((chance.ravel(), after, first), (rows, states)), rng.random((states, 4))


def measure(states: int) -> list[float]:
    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    planning.solve(planning.MDP(*arrays(100), 0.99))
    before, found = peak(), []
    P, R = arrays(states)

    def build_and_solve() -> None:
        found.clear()
        found.append(planning.solve(planning.MDP(P, R, 0.99)))

    seconds, size = best_time(build_and_solve, 20), found[0].model.nbytes
    return [states, seconds, size / 1e6, (peak() - before) / size, found[0].error_bound]


def plot(rows: list[list[float]], path: str) -> None:
    from matplotlib import pyplot, rcParams

    rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(6, 3.5), layout="constrained")
    axes.loglog([row[0] for row in rows], [row[1] for row in rows], "o-")
    axes.set(xlabel="States (4 actions, 3 successors)", ylabel="Seconds to build and solve")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    print_setting()
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        measured = list(pool.map(measure, SIZES))
    print_table(["States", "Seconds", "Table, MB", "Peak memory / table", "Error bound"], measured)
    if len(sys.argv) > 1:
        plot(measured, sys.argv[1])
