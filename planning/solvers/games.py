"""Undiscounted zero-sum games, under the total or the average criterion.

Strategies that are best under a discount near 1 are best without one (Liggett and Lippman, 1969).
The best reply to each is a one-player problem, and the two replies bracket the game's value.
"""

import contextlib
import math
from collections.abc import Callable

import numpy as np

from planning.mdp.rows import EPSILON, Floats, Ints
from planning.solvers.average import solve_gains
from planning.solvers.engine import Engine
from planning.solvers.job import Answer, Halted, Job, Unbounded
from planning.solvers.sweeps import iterate
from planning.solvers.table import NO_ROW, Table, restricted
from planning.solvers.total import bound_by_steps, solve_total

Solver = Callable[[Table, Job, float, Floats | None], Answer]

_TOTAL_LEAKS = (1e-10, 1e-13, 1e-7)
_AVERAGE_LEAKS = (1e-3, 1e-5, 1e-7, 1e-9, 1e-11)
_POLISH = 20_000_000
"""Entries read in taking the slight discount out again, which leaves most small games exact."""
_HANDOVER = 2000
"""Where play can go round forever, value iteration would need 1 / leak backups."""


def solve_game(table: Table, job: Job, tol: float, initial: Floats | None, average: bool) -> Answer:
    """Player 0's values or gains, and a strategy for both players."""
    solver = solve_gains if average else solve_total
    best = None
    for leak in _AVERAGE_LEAKS if average else _TOTAL_LEAKS:
        engine = Engine(table.but(discount=1 - leak), job, initial)
        engine.handover = _HANDOVER
        engine.reduce(tol * 1e-6, math.inf)
        guess = engine.values()
        relative = guess - guess[0] if average else None
        estimate = np.full(table.states, (engine.run.low + engine.run.high) / 2) + leak * guess
        found = Answer(estimate if average else guess, engine.policy, math.inf, relative)
        with contextlib.suppress(Halted):
            if not average and leak == _TOTAL_LEAKS[0]:
                ending = _if_it_ends(table, job, tol, guess)
                if ending.bound <= tol:
                    return ending
            start = None if average else guess
            lower = -_reply(table, 1, engine.policy, solver, job, tol / 2, start)
            upper = _reply(table, 0, engine.policy, solver, job, tol / 2, start)
            if np.isfinite(upper - lower).all():
                values = np.where(engine.policy == NO_ROW, 0.0, (lower + upper) / 2)
                gap = float((upper - lower).max()) / 2 + 2 * EPSILON * float(np.abs(values).max())
                found = found._replace(values=values, bound=gap)
        best = found if best is None or found.bound < best.bound else best
        if best.bound <= tol or job.budget.halted():
            break
        initial = None  # the engine has used it up
    assert best is not None
    return best


def _if_it_ends(table: Table, job: Job, tol: float, guess: Floats) -> Answer:
    """The quicker certificate, which holds unless best play can go on forever."""
    job.check()
    engine = Engine(table, job.aside(), guess.copy())
    backups = max(1, min(50, _POLISH // (len(table.successor) + 1)))
    iterate(table, engine.run, job.budget, job.threads, 0.0, backups)
    job.check()
    bound = bound_by_steps(engine, tol) * (1 + 8 * EPSILON) + engine.slack()
    return Answer(engine.values(), engine.policy, bound)


def _reply(
    table: Table,
    player: int,
    policy: Ints,
    solver: Solver,
    job: Job,
    tol: float,
    guess: Floats | None,
) -> Floats:
    """The most that `player` can get while the other follows `policy`, rounded up."""
    job.check()
    own = table.mover[table.row_state()] == player
    kept = own.copy()
    kept[policy[policy != NO_ROW]] = True
    rows = np.flatnonzero(kept)
    alone = restricted(table.but(reward=np.where(own, table.reward, -table.reward)), rows)
    try:
        found = solver(alone, job.aside(), tol, None if guess is None else guess * (1 - 2 * player))
    except Unbounded:
        return np.full(table.states, np.inf)
    if np.isinf(found.values).any():
        why = f"grows without limit for player {1 - player}"
        raise Unbounded(int(np.argmin(found.values)), why)
    return found.values + found.bound
