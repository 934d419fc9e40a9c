"""Bounds with one vector for each action: QMDP, the fast informed bound and blind policies.

See Hauskrecht, "Value-function approximations for partially observable Markov decision
processes" (2000). Each is the fixed point of a monotone contraction. MacQueen's correction turns
every iterate into a true bound, and converges as fast as the chain mixes, whatever the discount.
"""

import math
from dataclasses import dataclass

import numpy as np

from planning.budget import UNLIMITED, Budget
from planning.compiler import Struct, kernel, options
from planning.mdp.rows import Floats
from planning.pomdp.arrays import ONE, Flags, Longs, unsigned
from planning.pomdp.dynamics import Dynamics

BLIND, QMDP, INFORMED = range(3)
"""How the next action is chosen: never changed, knowing the state, or knowing the last state."""


_RUN = 256
"""States swept for one action at a time, so that its rows are read in order."""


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
        np.empty((2, A)),
        np.zeros((2, A)),
        np.zeros((Z, A)),
        np.zeros(Z, bool),
        np.empty(Z, np.int64),
    )
    _iterate(dynamics, work, old, new, float(tol), sweeps, budget)
    values = new if work.sweeps % 2 else old
    values += work.shifts[0] if kind == BLIND else work.shifts[1].max()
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
    changes: Floats
    """(2, actions): the least and the greatest in this sweep."""
    shifts: Floats
    """What they could add up to. Blind values depend on their own action's alone."""
    sums: Floats
    """(observations, actions), zero between rows."""
    met: Flags
    listed: Longs
    size: float = 0.0
    sweeps: int = 0


@kernel
def _iterate(
    dynamics: Dynamics, work: _Work, old: Floats, new: Floats, tol: float, most: int, budget: Budget
) -> None:
    while True:
        for action in range(dynamics.actions):
            work.changes[0, action], work.changes[1, action] = math.inf, -math.inf
        layer, stop = dynamics.states // max(dynamics.horizon, 1), dynamics.states
        while stop:
            if stop % layer == 0 and work.kind != BLIND:
                first = stop if dynamics.horizon else 0
                for state in range(first, min(first + layer, dynamics.states)):
                    work.best[state] = _largest(old, state)
            start = max(stop - _RUN, (stop - 1) // layer * layer)
            for action in range(dynamics.actions):
                _sweep(dynamics, work, old, new, action, start, stop)
            if budget.spend((stop - start) * dynamics.actions) and work.sweeps:
                return
            stop = start
        work.sweeps += 1
        if (
            not _uncertainty(work) > max(tol, 1e-14 * work.size * work.most_future)
            or work.sweeps >= most
        ):
            return
        old, new = new, old


def _uncertainty(work: _Work) -> float:
    """Work out the shifts, and how far apart they leave the two sides of the fixed point."""
    widest, lowest, highest = 0.0, math.inf, -math.inf
    for action in range(work.shifts.shape[1]):
        least, greatest = work.changes[0, action], work.changes[1, action]
        low = least * (work.least_future if least > 0 else work.most_future)
        high = greatest * (work.most_future if greatest > 0 else work.least_future)
        work.shifts[0, action], work.shifts[1, action] = low, high
        widest, lowest, highest = max(widest, high - low), min(lowest, low), max(highest, high)
    return widest if work.kind == BLIND else highest - lowest


def _largest(values: Floats, row: int) -> float:
    best = -math.inf
    for column in range(values.shape[1]):
        best = max(best, values[row, column])
    return best


def _sweep(
    dynamics: Dynamics, work: _Work, old: Floats, new: Floats, wanted: int, start: int, stop: int
) -> None:
    least, greatest, size = work.changes[0, wanted], work.changes[1, wanted], work.size
    column, kind, discount = unsigned(wanted), work.kind, dynamics.discount
    for state in range(unsigned(start), unsigned(stop)):
        action = unsigned(dynamics.played[unsigned(dynamics.block[state]), column])
        base = action * unsigned(dynamics.states)
        first, last = dynamics.first_entry[base + state], dynamics.first_entry[base + state + ONE]
        future = 0.0
        if kind == INFORMED and last - first > 1:
            future = _informed(dynamics, work, old, base, first, last)
        else:
            for entry in range(first, last):
                after = dynamics.successor[entry]
                value = old[after, column] if kind == BLIND else work.best[after]
                future += dynamics.probability[entry] * value
        value = dynamics.reward[action, state] + discount * future
        change, new[state, column] = value - old[state, column], value
        least, greatest, size = min(least, change), max(greatest, change), max(size, abs(value))
    work.changes[0, wanted], work.changes[1, wanted], work.size = least, greatest, size


@options(inline=False)
def _informed(
    dynamics: Dynamics, work: _Work, values: Floats, base: int, first: int, last: int
) -> float:
    """The value to come if one action must serve for each observation."""
    count = 0
    for entry in range(first, last):
        after = dynamics.successor[entry]
        row = base + after
        for index in range(dynamics.first_signal[row], dynamics.first_signal[row + ONE]):
            seen = dynamics.signal[index]
            chance = dynamics.probability[entry] * dynamics.likelihood[index]
            if not work.met[seen]:
                work.met[seen], work.listed[count] = True, seen
                count += 1
            for action in range(unsigned(dynamics.actions)):
                work.sums[seen, action] += chance * values[after, action]
    future = 0.0
    for index in range(count):
        met = work.listed[index]
        future += _largest(work.sums, met)
        work.met[met] = False
        for column in range(dynamics.actions):
            work.sums[met, column] = 0.0
    return future
