"""An upper bound on total reward, for tables where best actions can dawdle almost forever.

Any values that no backup raises lie above the truth. Values rounded up to a grid reach such
a point, because they become exactly level across a region where the rows merely tie.
"""

import math

import numpy as np

from planning.budget import Budget
from planning.compiler import kernel
from planning.mdp.rows import Floats
from planning.solvers.job import Job
from planning.solvers.table import Table, advantage

_STEPS = (1 << 8, 1 << 12)
_MOST_WORK = 500_000_000


def level_above(table: Table, values: Floats, tol: float, job: Job) -> float:
    """How far above `values` the truth can be. That may be more than `tol`, or infinite."""
    size = float(np.abs(values).max())
    sweeps = max(200, min(_MOST_WORK // len(table.successor), 20_000))
    while not job.budget.halted():
        for steps in _STEPS:
            quantum = 2.0 ** math.floor(math.log2(tol / steps))
            upper, sizes = np.ceil(values / quantum) * quantum, (quantum, table.rounding())
            exact = size + tol < quantum * 2.0**52
            if exact and _rise(table, upper, values + tol, sizes, sweeps, job.budget):
                return float((upper - values).max())
        if tol > size:
            break
        tol *= 1000
    return math.inf


@kernel
def _rise(
    table: Table,
    upper: Floats,
    ceiling: Floats,
    sizes: tuple[float, float],
    sweeps: int,
    budget: Budget,
) -> bool:
    """Raise `upper` until no row gains on it. False if it passes the `ceiling`, or is slow."""
    quantum, rounding = sizes
    for sweep in range(sweeps):
        raised = False
        for index in range(table.states):
            state = table.states - 1 - index if sweep % 2 else index
            for row in range(table.first_row[state], table.first_row[state + 1]):
                gain, spread = advantage(table, state, row, upper)
                gain += rounding * (spread + abs(gain))
                if gain > 0:
                    upper[state] += quantum * np.ceil(gain / quantum)
                    raised = True
            if upper[state] > ceiling[state] or budget.spend(1):
                return False
        if not raised:
            return True
    return False
