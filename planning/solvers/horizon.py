"""A finite horizon, by backward induction."""

import numpy as np

from planning.errors import ModelError
from planning.mdp.rows import EPSILON, Floats
from planning.solvers.job import Answer, Job
from planning.solvers.sweeps import Iterate, iterate
from planning.solvers.table import Table, as_matrix, first_rows

MAX_STAGE_STATES = 1 << 30
"""The most states times stages. Each takes 12 bytes."""


def solve_horizon(table: Table, job: Job, tol: float, horizon: int, final: Floats | None) -> Answer:
    """Values (horizon + 1, S) and a policy (horizon, S), by the number of steps already taken."""
    if horizon * table.states > MAX_STAGE_STATES:
        raise ModelError(
            f"a horizon of {horizon:,} over {table.states:,} states needs more than the limit of "
            f"{MAX_STAGE_STATES:,} stage values: solve without a horizon"
        )
    values = np.zeros((horizon + 1, table.states))
    policy = np.empty((horizon, table.states), np.int32)
    if final is not None:
        values[horizon] = final
    run = Iterate(table, values[horizon].copy(), False)
    bound = error = offset = 0.0
    for stage in reversed(range(horizon)):
        iterate(table, run, job.budget, job.threads, 0.0, 1)
        if run.backups < horizon - stage:
            # Stopped. No stage that is left would have moved a value more than the last did.
            values[: stage + 1], policy[: stage + 1] = values[stage + 1], run.chosen.policy
            moved = np.abs(values[stage + 1] - values[stage + 2]).max() + 2 * bound
            stages = min(stage + 1, 1 / max(1 - table.discount, EPSILON))
            return Answer(values, policy, (bound + moved * stages) * (1 + 8 * EPSILON))
        run.check_size()
        offset *= table.discount
        values[stage], policy[stage] = run.backed + offset, run.chosen.policy
        error = table.discount * error + run.rounding * run.size + 2 * EPSILON * abs(offset)
        bound = max(bound, error)
        if run.rounding * run.size * horizon > tol / 4:  # small numbers round less
            common = min(max(0.0, run.backed.min()), run.backed.max())
            run.backed -= common
            offset += common
        job.count("backward-induction", 1)
    return Answer(values, policy, bound)


def evaluate_stages(table: Table, job: Job, rules: list[Floats], final: Floats | None) -> Answer:
    """The values of a policy that has its own row weights at each stage."""
    matrix, owner = as_matrix(table), table.row_state()
    reward = table.reward * (table.signs()[owner] if len(table.mover) else 1.0)
    ends = table.first_row[1:] == table.first_row[:-1]
    values, bound = np.zeros((len(rules) + 1, table.states)), 0.0
    values[-1] = 0.0 if final is None else final
    for stage in reversed(range(len(rules))):
        later = table.discount * values[stage + 1]
        values[stage] = np.bincount(owner, rules[stage] * (reward + matrix @ later), table.states)
        values[stage, ends] = later[ends]
        bound += table.rounding() * float(np.abs(values[stage : stage + 2]).max())
        job.count("backward-induction", 1)
        if job.budget.spend(table.states) and stage:
            values[:stage], bound = values[stage], np.inf
            break
    return Answer(values, first_rows(table), bound)
