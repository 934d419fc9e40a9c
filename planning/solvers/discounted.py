"""Discounted reward. The last residual brackets the values (MacQueen, 1966; Porteus, 1971)."""

import numpy as np

from planning.mdp.rows import EPSILON, Floats
from planning.solvers.engine import Engine
from planning.solvers.job import Answer, Job
from planning.solvers.table import NO_ROW, Table


def solve_discounted(table: Table, job: Job, tol: float, initial: Floats | None = None) -> Answer:
    """Values within `tol` of the truth, and a policy that loses no more than that."""
    engine, rest = Engine(table, job, initial), 1 - table.discount
    engine.reduce(0.5 * tol * rest, 0.2 * tol * rest)
    run, ahead = engine.run, table.discount / rest
    low, high = ahead * run.low, ahead * run.high
    # Leaving the values be, where the bracket allows it, keeps an absorbing state at exactly 0.
    shift = 0.0 if low <= 0 <= high and high - low <= 0.5 * tol else (low + high) / 2
    values = engine.values(shift)
    size = run.size + abs(shift) if engine.base is None else float(np.abs(values).max())
    bound = max(high - shift, shift - low) + engine.slack() / rest
    bound += EPSILON * (size + 4 * max(abs(low), abs(high)) + 4 * bound)
    if bound > tol:  # cut short, the rewards' own range may say more than the residual
        most = float(np.abs(table.reward).max(initial=0)) / rest * (1 + 4 * EPSILON)
        values = values.clip(-most, most)
        bound = min(bound, (most + float(np.abs(values).max())) * (1 + 2 * EPSILON))
    if shift or initial is not None or job.method == "lp":
        values[engine.policy == NO_ROW] = 0.0
    return Answer(values, engine.policy, bound)
