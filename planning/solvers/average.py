"""Average reward: the gain of each state, and the bias. Puterman (1994), chapters 8 and 9.

Within an end component the best gain is one number, which the Bellman residual brackets (Odoni,
1969). Across components, the task is to end up in the best one: a problem of total reward.
"""

import numpy as np

from planning.mdp.rows import EPSILON, Floats, Ints
from planning.solvers.engine import Engine
from planning.solvers.graph import OUTSIDE, best_by_group, end_components
from planning.solvers.job import Answer, Halted, Job
from planning.solvers.table import NO_ROW, Mask, Table, advantages, picked, regroup, restricted
from planning.solvers.total import solve_merged

_MOST_ROUNDS = 20


def solve_average(table: Table, job: Job, tol: float, initial: Floats | None = None) -> Answer:
    """Gains within `tol`, a policy that earns them, and that policy's bias."""
    # The bias is less exact than the gain, by about the time that the chain takes to mix.
    answer = solve_gains(table, job, tol / 100, initial)
    if job.budget.halted():
        return answer
    try:
        if answer.bias is None:
            return _with_bias(table, job.aside(), tol / 100, answer)
        return answer._replace(bias=_centred(table, answer.policy, answer.bias, job, tol / 10))
    except Halted:
        return answer


def solve_gains(table: Table, job: Job, tol: float, initial: Floats | None = None) -> Answer:
    """The best gains. If they are all one, relative values come with them."""
    component, inner = end_components(table, np.ones(len(table.reward), np.bool_), job)
    ends = table.first_row[1:] == table.first_row[:-1]
    if component.max() + 1 + ends.sum() == 1:
        return _solve_level(table, job, tol, initial)
    gains, bound, stay = component_gains(table, component, inner, job, tol / 2)
    job.check()
    unpaid = table.but(reward=np.zeros(len(table.reward)))
    found = solve_merged(unpaid, job, tol / 2, component, inner, gains, stay=stay)
    return found._replace(bound=found.bound + bound)


def component_gains(
    table: Table, component: Ints, inner: Mask, job: Job, tol: float
) -> tuple[Floats, float, Ints]:
    """Each end component's best gain, their error, and the policy that stays there and earns it."""
    rows = np.flatnonzero(inner)
    owner, count = table.row_state()[rows], int(component.max()) + 1
    group = component[owner]
    # This is the answer wherever a component is one state, or all of its rows pay the same.
    gains = best_by_group(table.reward[rows], group, count)
    policy, bound = np.full(table.states, NO_ROW, np.int32), 0.0
    best = table.reward[rows] == gains[group]
    policy[owner[best]] = rows[best]
    sizes = np.bincount(component[component != OUTSIDE], minlength=count)
    varied = (np.bincount(group[~best], minlength=count) > 0) & (sizes > 1)
    order = np.argsort(group, kind="stable")
    cuts = np.searchsorted(group[order], np.arange(count + 1))
    number = np.zeros(table.states, np.int32)
    for each in np.flatnonzero(varied):
        job.check()
        own = order[cuts[each] : cuts[each + 1]]
        states, local = np.unique(owner[own], return_inverse=True)
        number[states] = np.arange(len(states))
        found = _solve_level(regroup(table, rows[own], local, len(states), number), job, tol)
        gains[each], bound = found.values[0], max(bound, found.bound)
        policy[states] = picked(rows[own], found.policy)
    return gains, bound, policy


def _solve_level(table: Table, job: Job, tol: float, initial: Floats | None = None) -> Answer:
    """Solve a table whose best gain is the same in every state."""
    engine = Engine(table, job, initial, average=True)
    engine.reduce(tol, tol / 4)
    low, high = engine.run.low, engine.run.high
    gain = 0.0 if (engine.policy == NO_ROW).any() and low <= 0 <= high else (low + high) / 2
    bound = max(high - gain, gain - low) + engine.slack() + 2 * EPSILON * max(abs(low), abs(high))
    return Answer(np.full(table.states, gain), engine.policy, bound, engine.values())


def _with_bias(table: Table, job: Job, tol: float, answer: Answer) -> Answer:
    """Among the rows that give up no gain, find those with the best bias."""
    unpaid = table.but(reward=np.zeros(len(table.reward)))
    change, noise = advantages(unpaid, answer.values)
    keeps = change + noise >= -2 * answer.bound
    keeps[answer.policy[answer.policy != NO_ROW]] = True
    rows = np.flatnonzero(keeps)
    level = restricted(table, rows)
    level = level.but(reward=level.reward - answer.values[level.row_state()])
    tol, bias = max(tol, 4 * answer.bound), None
    for _ in range(_MOST_ROUNDS):
        found = _solve_level(level, job, tol, bias)
        job.check()
        before, bias = bias, _centred(level, found.policy, found.bias, job, tol)
        if before is not None and np.abs(bias - before).max() <= 100 * tol:
            break
    return answer._replace(policy=picked(rows, found.policy), bias=bias)


def _centred(table: Table, policy: Ints, relative: Floats | None, job: Job, tol: float) -> Floats:
    """Relative values less their own long-run mean under the policy, which makes them its bias."""
    assert relative is not None
    live = policy != NO_ROW
    chain = restricted(table, policy[live])
    # Terminal states share one relative value, since every step treats them alike.
    relative = relative - (0.0 if live.all() else relative[np.argmin(live)])
    mean = solve_gains(chain.but(reward=relative[live]), job.aside(), tol).values
    job.check()
    return np.asarray(relative - mean)
