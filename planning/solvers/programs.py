"""The linear programs of an MDP, solved by HiGHS. Puterman (1994), sections 6.9 and 8.8.

The variables are values. The duals are occupancies: how often each row is used. HiGHS solves this
form more reliably than its transpose.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from planning.errors import ModelError
from planning.mdp.rows import Floats
from planning.solvers.job import Job
from planning.solvers.table import Table, as_matrix

_OUT_OF_TIME, _UNBOUNDED = 1, 3
_SMALL = 50_000


class Program(NamedTuple):
    """An optimum: the values, each row's occupancy, and the price of each budget."""

    values: Floats
    occupancy: Floats
    prices: Floats


def solve_program(table: Table, job: Job, average: bool) -> Floats:
    """The optimal values, or relative values, to the tolerances of HiGHS."""
    can_end = bool((table.first_row[1:] == table.first_row[:-1]).any())
    found = run_program(
        table,
        job,
        average,
        np.ones(table.states),
        np.empty((0, len(table.reward))),
        np.empty(0),
        can_end,
    )
    if found is None:
        raise ModelError("HiGHS found the linear program unbounded: try method='auto'")
    return found.values


def run_program(
    table: Table,
    job: Job,
    average: bool,
    start: Floats,
    costs: Floats,
    budgets: Floats,
    can_end: bool,
) -> Program | None:
    """Minimise start . v + budgets . prices, with no row's priced reward above its state's value.

    Under the average criterion a gain takes the place of start . v. None means that there is no
    least value, so that no policy keeps within the budgets.
    """
    from scipy import sparse

    states, rows = table.states, len(table.reward)
    if not rows:
        return (
            Program(np.zeros(states), np.zeros(0), np.zeros(len(budgets)))
            if (budgets >= 0).all()
            else None
        )
    # HiGHS has absolute tolerances, and takes 1e20 for infinity.
    scale = _scale(table.reward)
    units = np.array([_scale(cost) for cost in costs])
    own = sparse.csr_array((np.ones(rows), table.row_state(), np.arange(rows + 1)), (rows, states))
    extra = np.vstack([costs / units[:, None], np.ones((int(average), rows))])
    matrix = sparse.hstack([table.discount * as_matrix(table) - own, sparse.csr_array(-extra.T)])
    ends = table.first_row[1:] == table.first_row[:-1]
    bounds = np.tile([-np.inf, np.inf], (matrix.shape[1], 1))
    bounds[:states][ends] = 0.0
    bounds[states : states + len(budgets), 0] = 0.0
    if average and can_end:
        bounds[-1, 0] = 0.0
    objective = np.concatenate([start * (not average), budgets / units, np.ones(int(average))])
    result = _highs(objective, matrix.tocsc(), -table.reward / scale, bounds, job)
    job.count("lp")
    if result is None:
        return None
    prices = result.x[states : states + len(budgets)] * scale / units
    return Program(result.x[:states] * scale, np.maximum(-result.ineqlin.marginals, 0.0), prices)


def _scale(numbers: Floats) -> float:
    """A typical magnitude, which a few huge penalties do not move."""
    sizes = np.abs(numbers[numbers != 0])
    return max(float(np.median(sizes)), float(sizes.max()) * 1e-12) if len(sizes) else 1.0


def _highs(objective: Floats, matrix: Any, limits: Floats, bounds: Floats, job: Job) -> Any:
    from scipy.optimize import linprog

    for method, presolve in (("highs-ipm", True), ("highs-ds", True), ("highs-ds", False)):
        settings = {
            "presolve": presolve,
            "primal_feasibility_tolerance": 1e-9,
            "dual_feasibility_tolerance": 1e-9,
        }
        call = partial(linprog, objective, matrix, limits, bounds=bounds, method=method)
        # Most programs are over before another process could start, or Ctrl-C would be missed.
        result: Any = call(options={**settings, "time_limit": 0.1}) if matrix.nnz < _SMALL else None
        if result is None or result.status == _OUT_OF_TIME:
            result = job.wait_for(partial(call, options=settings))
        if result.status in (0, _UNBOUNDED):
            return result if result.status == 0 else None
    raise ModelError(f"HiGHS could not solve the linear program: {result.message}")
