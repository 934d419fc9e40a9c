"""Total reward, undiscounted: shortest paths, reachability and games that end.

Loops that pay nothing are merged into single states that may stop, loops that gain are refused, and
dead ends are cut off. In what is left, a policy that never ends loses without limit (Bertsekas and
Tsitsiklis, 1991). The error is then the residual times the steps left, which are bounded too.
"""

import math

import numpy as np

from planning.mdp.rows import EPSILON, Floats, Ints
from planning.solvers.engine import Engine
from planning.solvers.graph import OUTSIDE, end_components, steer, surely_reaching
from planning.solvers.job import Answer, Job, Unbounded
from planning.solvers.linear import Evaluator
from planning.solvers.plateaus import level_above
from planning.solvers.table import (
    NO_ROW,
    ONE_PLAYER,
    Mask,
    Table,
    advantages,
    first_rows,
    picked,
    regroup,
)

_MOST_STEPS = 1e13


def solve_total(table: Table, job: Job, tol: float, initial: Floats | None = None) -> Answer:
    """The best total reward of one player. It is -inf where no policy can stop paying."""
    _refuse_gaining_loops(table, job)
    component, inner = end_components(table, table.reward == 0, job)
    return solve_merged(table, job, tol, component, inner, np.zeros(component.max() + 1), initial)


def solve_merged(
    table: Table,
    job: Job,
    tol: float,
    component: Ints,
    inner: Mask,
    prize: Floats,
    initial: Floats | None = None,
    stay: Ints | None = None,
) -> Answer:
    """Solve with each end component as one state, which may stop for its `prize`.

    Moving within a component, by its `inner` rows, is free. `stay` is the policy that stops.
    """
    policy, inside = first_rows(table), component != OUTSIDE
    able, safe = surely_reaching(table, inside | (policy == NO_ROW), job)
    if able.all() and not len(prize):
        return _solve_ending(table, job, tol, initial)

    # The components come first, then the other states, then one state for having stopped.
    number = np.where(inside, component, len(prize) + np.cumsum(~inside) - 1).astype(np.int32)
    count, state_of = int(number.max()) + 2, table.row_state()
    rows = np.flatnonzero(safe & ~inner)
    owner = np.append(number[state_of[rows]], np.arange(len(prize)))
    order = np.argsort(owner, kind="stable")
    rows = np.append(rows, np.full(len(prize), NO_ROW))[order]
    merged = regroup(table, rows, owner[order], count, number)
    reward = merged.reward.copy()
    reward[rows == NO_ROW] = prize
    guess = None
    if initial is not None:
        guess = np.zeros(count)
        guess[number[able]] = initial[able]
    found = _solve_ending(merged.but(reward=reward), job, tol, guess)

    chosen = picked(rows, found.policy)
    staying = np.flatnonzero(inner)[::-1]
    policy[state_of[staying]] = staying
    if stay is not None:
        policy[inside] = stay[inside]
    doors = state_of[chosen[: len(prize)][chosen[: len(prize)] != NO_ROW]]
    if len(doors):
        steer(table, doors, inner, policy, job.unstoppable())
    chosen = chosen[chosen != NO_ROW]
    policy[state_of[chosen]] = chosen
    return Answer(np.where(able, found.values[number], -np.inf), policy, found.bound)


def _refuse_gaining_loops(table: Table, job: Job) -> None:
    from planning.solvers.average import component_gains

    if not (table.reward > 0).any():
        return
    component, inner = end_components(table, np.ones(len(table.reward), np.bool_), job)
    if not (inner & (table.reward > 0)).any():
        return
    state_of, grows = table.row_state(), "grows without limit"
    free = end_components(table, inner & (table.reward >= 0), job)[1] & (table.reward > 0)
    if free.any():
        raise Unbounded(state_of[np.argmax(free)], grows)
    # Gains and losses are mixed. A loop that gains on balance is still unbounded.
    tol = 1e-9 * float(table.reward[inner].max())
    gains, bound, _ = component_gains(table, component, inner, job.aside(), tol)
    job.check()
    if gains.max() > bound:
        raise Unbounded(np.argmax(component == np.argmax(gains)), grows)
    # One that only breaks even has no total. Making it gain a little tells it from a free loop.
    if gains.max() >= -bound:
        raised = table.but(reward=table.reward + 1e-6 * np.abs(table.reward))
        gains, bound, _ = component_gains(raised, component, inner, job.aside(), tol)
        job.check()
        if gains.max() > bound:
            why = "never settles, since a loop's gains and losses cancel"
            raise Unbounded(np.argmax(component == np.argmax(gains)), why)


def _solve_ending(table: Table, job: Job, tol: float, initial: Floats | None) -> Answer:
    """Solve a table in which every state can end, and never ending is infinitely bad."""
    policy = first_rows(table)
    if initial is not None:
        initial = np.where(policy == NO_ROW, 0.0, initial)
    elif job.method == "pi":
        initial = _values_of_ending(table, policy, job)
    engine = Engine(table, job, initial)
    cost = -float(table.reward.max(initial=-math.inf))
    target, hurried = tol * 1e-4, None
    while True:
        reached = engine.reduce(target, target)
        values = engine.values()
        error = engine.residual()
        size = float(np.abs(values).max())
        # Where every step costs, the values themselves bound the steps left (Hansen, 2017).
        bound = error * (size + error) / (cost - error) if cost > 2 * error else math.inf
        if bound > tol and not (reached and size < 1e6 * cost) and not job.budget.halted():
            bound = min(bound, bound_by_steps(engine, tol if reached else math.inf))
        if bound == math.inf and cost <= 0 and not job.budget.halted():
            hurried = hurried or _solve_hurried(table, job, tol, size)
            if hurried.bound <= tol or not reached or job.budget.halted():
                return hurried
        bound = bound * (1 + 8 * EPSILON) + engine.slack() + EPSILON * size
        if bound <= tol or not reached or job.budget.halted():
            return Answer(values, engine.policy, bound)
        target = min(target, error) * (min(0.25 * tol / bound, 0.5) if bound < math.inf else 1e-3)


def _solve_hurried(table: Table, job: Job, tol: float, size: float) -> Answer:
    """Charge a trifle for each step, so that ties go to the quicker row and values fall short."""
    charge = max(tol * 1e-7, 8 * table.rounding() * size)
    engine = Engine(table.but(reward=table.reward - charge), job.aside())
    below = engine.reduce(charge / 4, charge / 4)
    values = engine.values()
    below = below and 8 * EPSILON * np.abs(values).max() < charge  # or rounding ate the charge
    bound = level_above(table, values, tol / 2, job) if below else math.inf
    return Answer(values, engine.policy, bound + charge + 2 * EPSILON * float(np.abs(values).max()))


def _values_of_ending(table: Table, policy: Ints, job: Job) -> Floats:
    """The values of a policy that is sure to end, which is where policy iteration must start."""
    kept = np.ones(len(table.reward), np.bool_)
    steer(table, np.flatnonzero(policy == NO_ROW), kept, policy, job)
    values = np.zeros(table.states)
    Evaluator(table, job, 0, table.states).correct(policy, values, 1e-9)
    return values


def bound_by_steps(engine: Engine, tol: float) -> float:
    """Find w with v + unit * w above its own backup, and v - unit * w below its own.

    w counts the steps left, at most, if a row that gives up `unit` of value gives up one step.
    It solves another table, to within half a step. A slight discount keeps that finite.
    """
    error = engine.residual()
    if error == 0:
        return 0.0
    unit = 4 * error
    horizon = min(max(8 * tol / unit, 100.0), _MOST_STEPS)
    gain = advantages(engine.table, engine.run.values)[0]
    reward = 1 + np.maximum(gain, -1e18 * unit) / unit
    steps = Engine(
        engine.table.but(reward=reward, discount=1 - 1 / horizon, mover=ONE_PLAYER),
        engine.job.aside(),
    )
    steps.reduce(0.2, 0.02)
    most = float(steps.values().max()) + 1
    spare = max(steps.run.high, 0.0) + steps.slack() + most / horizon * (1 + 1e-2)
    return unit * most if spare <= 0.5 else math.inf
