"""Bounds with one vector for each action: QMDP, the fast informed bound and blind policies.

See Hauskrecht, "Value-function approximations for partially observable Markov decision
processes" (2000). Each is the fixed point of a monotone contraction. MacQueen's correction turns
every iterate into a true bound, and converges as fast as the chain mixes, whatever the discount.
"""

import math
from dataclasses import dataclass

import numpy as np

from planning.budget import UNLIMITED, Budget
from planning.compiler import Struct, kernel
from planning.mdp.rows import Floats
from planning.pomdp.arrays import Flags, Longs, unsigned
from planning.pomdp.dynamics import Dynamics

BLIND, QMDP, INFORMED = range(3)
"""How the next action is chosen: never changed, knowing the state, or knowing the last state."""


def action_values(
    dynamics: Dynamics,
    kind: int,
    tol: float,
    budget: Budget,
    sweeps: int = UNLIMITED,
    known: Floats | None = None,
) -> Floats:
    """(states, actions) values that bound the fixed point from below if blind, or else above.

    They are within `tol` of it unless the budget or the sweeps run out. `known` is a bound on the
    same side to start from.
    """
    S, A, Z = dynamics.states, dynamics.actions, dynamics.observations
    old = np.zeros((S, A)) if known is None else known.copy()
    # Unrolled states are swept from the last step back, in place, and once is enough.
    new = old if dynamics.horizon else np.empty((S, A))
    rows = np.repeat(np.arange(S * A), np.diff(dynamics.first_entry))
    staying = np.bincount(rows, dynamics.probability, S * A).reshape(A, S)
    staying = staying[dynamics.played[dynamics.block], np.arange(S)[:, None]].clip(max=1.0)
    gains = dynamics.discount * np.array([staying.min(), staying.max()]) * (not dynamics.horizon)
    work = _Work(
        kind,
        float(gains[0] / (1 - gains[0])),
        float(gains[1] / (1 - gains[1])),
        np.empty(S),
        np.zeros((Z, A)),
        np.zeros(Z, bool),
        np.empty(Z, np.int64),
    )
    _iterate(dynamics, work, old, new, float(tol), sweeps, budget)
    values = new if work.sweeps % 2 else old
    values += work.low if kind == BLIND else work.high
    if known is not None:
        values = np.maximum(values, known) if kind == BLIND else np.minimum(values, known)
    return values


@dataclass
class _Work(Struct):
    kind: int
    least_future: float
    most_future: float
    """The discounted number of steps that may follow the first, at least and at most."""
    best: Floats
    sums: Floats
    """(observations, actions), zero between rows."""
    met: Flags
    listed: Longs
    low: float = 0.0
    high: float = 0.0
    """The fixed point lies between the last iterate plus these."""
    sweeps: int = 0


@kernel
def _iterate(
    dynamics: Dynamics, work: _Work, old: Floats, new: Floats, tol: float, most: int, budget: Budget
) -> None:
    while True:
        for state in range(dynamics.states):
            work.best[state] = _largest(old, state)
        least, greatest, size = math.inf, -math.inf, 0.0
        for state in range(dynamics.states - 1, -1, -1):
            if state % 16 == 0 and budget.spend(16 * dynamics.actions) and work.sweeps:
                return
            for action in range(dynamics.actions):
                value = _backed_up(dynamics, work, old, state, action)
                change, size = value - old[state, action], max(size, abs(value))
                least, greatest = min(least, change), max(greatest, change)
                new[state, action] = value
            if dynamics.horizon:
                work.best[state] = _largest(new, state)
        work.low = least * (work.least_future if least > 0 else work.most_future)
        work.high = greatest * (work.most_future if greatest > 0 else work.least_future)
        work.sweeps += 1
        noise = 1e-14 * size * work.most_future
        if not work.high - work.low > max(tol, noise) or work.sweeps >= most:
            return
        old, new = new, old


def _largest(values: Floats, row: int) -> float:
    best = -math.inf
    for column in range(values.shape[1]):
        best = max(best, values[row, column])
    return best


def _backed_up(dynamics: Dynamics, work: _Work, values: Floats, state: int, wanted: int) -> float:
    action = dynamics.played[dynamics.block[state], wanted]
    base = action * dynamics.states
    first, last = dynamics.first_entry[base + state], dynamics.first_entry[base + state + 1]
    future = 0.0
    if work.kind == INFORMED and last - first > 1:
        future = _informed(dynamics, work, values, base, first, last)
    else:
        for entry in range(first, last):
            after = dynamics.successor[entry]
            value = values[after, wanted] if work.kind == BLIND else work.best[after]
            future += dynamics.probability[entry] * value
    return dynamics.reward[action, state] + dynamics.discount * future  # type: ignore[no-any-return]


def _informed(
    dynamics: Dynamics, work: _Work, values: Floats, base: int, first: int, last: int
) -> float:
    """The value to come if one action must serve for each observation."""
    count = 0
    for entry in range(first, last):
        after = dynamics.successor[entry]
        row = base + after
        for index in range(dynamics.first_signal[row], dynamics.first_signal[row + 1]):
            seen = dynamics.signal[index]
            chance = dynamics.probability[entry] * dynamics.likelihood[index]
            if not work.met[seen]:
                work.met[seen], work.listed[count] = True, seen
                count += 1
            for action in range(unsigned(dynamics.actions)):
                work.sums[seen, action] += chance * values[after, action]
    future = 0.0
    for index in range(count):
        row = work.listed[index]
        future += _largest(work.sums, row)
        work.met[row] = False
        for column in range(dynamics.actions):
            work.sums[row, column] = 0.0
    return future
