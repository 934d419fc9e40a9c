"""Value iteration and modified policy iteration, stopped on the span of the Bellman residual.

Puterman, Markov Decision Processes (1994), sections 6.5 to 6.7 and 8.5. A row that trailed the best
by more than the values have since moved cannot be the best, so it is skipped (Hastings, 1976).
"""

import math
from typing import Any

import numpy as np

from planning.budget import Budget
from planning.compiler import Struct, kernel, options
from planning.compiler.kernel import entry_point
from planning.compiler.primitives import prefetch
from planning.errors import ModelError
from planning.mdp.memory import room
from planning.mdp.rows import EPSILON, Floats
from planning.mdp.threads import in_parts, thread_count
from planning.solvers.chosen import Chosen
from planning.solvers.crew import NOTHING, Crew
from planning.solvers.table import Indices, Table

REACHED, SPENT, SLOW, STALLED, HALTED = range(5)
"""Why `iterate` returned."""

_BACKUP, _SWEEP_OUT, _SWEEP_BACK = range(3)
_LOW, _HIGH, _SIZE, _SWITCHES = range(4)
_CHUNK_ENTRIES = 1 << 15
_ONE = np.uint64(1)
_ROUND_DOWN, _TINY, _HUGE = 1 - 2.0**-22, 1e-37, 1e38  # so that single precision errs low
_LARGEST = 1e300
_AHEAD = 12
_MOST_SWEEPS = 400
_DAMPING = 0.75
"""Under the average criterion, steps are this long, so that periodic chains settle."""

Desk = tuple[Indices, Floats]
"""One thread's scratch: the rows of a chunk that are awake, and a number for each."""


class Iterate(Struct):
    """Values on their way to the fixed point, and what their last backup showed."""

    python_only = ("check_size",)

    def __init__(self, table: Table, values: Floats, average: bool) -> None:
        states, entries = table.states, len(table.probability)
        self.values = values
        self.backed = np.zeros(states)
        """The last complete backup. It rose over the values that it read by `low` to `high`."""
        self.low, self.high = -math.inf, math.inf
        self.size = 0.0
        """The largest magnitude that it read or wrote."""
        self.chosen = Chosen(table)
        self.switches = 0
        self.current = False
        """Whether `values` are the ones that it read."""
        self.average = average
        self.rounding = table.rounding()
        self.backups = self.sweeps = self.best_at = 0
        self.best_span = math.inf

        self.fresh, self.seen = np.empty(states), np.zeros(states)
        self.wake = room(len(table.reward), np.float32)
        """A row is skipped until the values' total drift has reached this."""
        self.wake.fill(0)
        self.orders = np.zeros(2)
        """For all threads: the kind of pass, and the drift."""

        self.found = np.empty((max(1, min(states, entries // _CHUNK_ENTRIES)), 4))
        """What each chunk of states saw in the last pass."""
        chunks = len(self.found)
        self.crew = Crew(chunks)
        self.chunk_rows = len(table.reward)
        if chunks > 1:
            cuts = table.first_row[states * np.arange(chunks + 1) // chunks]
            self.chunk_rows = int(np.diff(cuts).max())

    def check_size(self) -> None:
        if not self.size < _LARGEST:
            raise ModelError("the values are too large for floating point: scale the rewards down")


def iterate(
    table: Table,
    run: Iterate,
    budget: Budget,
    threads: int | None,
    target: float,
    backups: int,
    sweeps: bool = False,
    patience: float = math.inf,
) -> int:
    """Back up at most so many times, until the residual's span is within `target`.

    With `sweeps`, each policy is partly evaluated. If that looks like taking more than `patience`
    sweeps, the answer is `SLOW`.
    """
    plan = float(target), int(backups), sweeps, float(patience)
    count = thread_count(len(table.probability), threads)
    if count == 1:
        return _iterate(table, run, budget, _new_desk(run), plan, True)

    compiled = entry_point(_iterate, table, run, budget, _new_desk(run), plan, True)

    def work(number: int, _: int) -> int:
        try:
            return compiled(table, run, budget, _new_desk(run), plan, number == 0)
        finally:
            run.crew.dismiss()

    run.crew.recall()
    return in_parts(work, range(count + 1))[0]


def _new_desk(run: Iterate) -> Desk:
    return np.empty(run.chunk_rows + 2 * _AHEAD, np.uint32), np.empty(run.chunk_rows)


@kernel
def _iterate(
    table: Table,
    run: Iterate,
    budget: Budget,
    desk: Desk,
    plan: tuple[float, int, bool, float],
    leader: bool,
) -> int:
    target, backups, sweeps, patience = plan
    if not leader:
        _serve(table, run, budget, desk, False)
        return HALTED
    for _ in range(backups):
        if run.current:
            _step(run)
            if sweeps and not _evaluate(table, run, budget, desk, target, patience):
                return HALTED if budget.halted() else SLOW
        _drift(table, run)
        if not _pass(table, run, budget, desk, _BACKUP):
            return HALTED
        _accept(run)
        if run.high - run.low <= target:
            return REACHED
        if _stalled(table, run):
            return STALLED
    return SPENT


def _step(run: Iterate) -> None:
    values, backed = run.values, run.backed
    share, origin = (_DAMPING, backed[0]) if run.average else (1.0, 0.0)
    for state in range(len(values)):
        values[state] = share * backed[state] + (1.0 - share) * values[state] - origin
    run.current = False


def _drift(table: Table, run: Iterate) -> None:
    """Add the most by which any row can have gained on another since the last backup."""
    values, seen = run.values, run.seen
    low, high, size = math.inf, -math.inf, 0.0
    for state in range(len(values)):
        moved = values[state] - seen[state]
        low, high, size = min(low, moved), max(high, moved), max(size, abs(values[state]))
        seen[state] = values[state]
    run.orders[1] += table.discount * (high - low) + 4 * run.rounding * max(size, run.size)
    run.orders[1] *= 1 + EPSILON


def _accept(run: Iterate) -> None:
    run.low, run.high = _range_found(run)
    run.size, run.switches = 0.0, 0
    for chunk in range(len(run.found)):
        run.size = max(run.size, run.found[chunk, _SIZE])
        run.switches += int(run.found[chunk, _SWITCHES])
    for state in range(len(run.fresh)):
        run.backed[state] = run.fresh[state]
    run.current = True
    run.backups += 1
    if run.high - run.low < 0.999 * run.best_span:
        run.best_span, run.best_at = run.high - run.low, run.backups


def _range_found(run: Iterate) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for chunk in range(len(run.found)):
        low, high = min(low, run.found[chunk, _LOW]), max(high, run.found[chunk, _HIGH])
    return low, high


def _stalled(table: Table, run: Iterate) -> bool:
    """Whether rounding is all that is left of the residual, or all that keeps it up."""
    span, noise = run.high - run.low, run.rounding * run.size
    if not run.size < _LARGEST or span <= noise:
        return True
    idle = run.backups - run.best_at > 20 + run.best_at // 4
    return bool(idle and span * max(1.0 - table.discount, 1e-7) <= 4 * noise)


def _evaluate(
    table: Table, run: Iterate, budget: Budget, desk: Desk, target: float, patience: float
) -> bool:
    """Sweep with the policy fixed: the longer, the less it has changed. False if that is slow."""
    span = run.high - run.low
    goal = max(0.5 * target, run.rounding * run.size, span * min(0.1, run.switches / table.states))
    # Sweeps can mislead in games and without discounting, so they dwindle while nothing improves.
    most = _MOST_SWEEPS >> min((run.backups - run.best_at) // 8, 16)
    earlier = span
    for done in range(2, most, 2):
        for kind in range(_SWEEP_OUT, _SWEEP_BACK + 1):
            if not _pass(table, run, budget, desk, kind):
                return False
        run.sweeps += 2
        low, high = _range_found(run)
        span = high - low
        if span <= goal:
            break
        if done % 8 == 0:
            if done > 8 and math.log(earlier / span) * patience < 8 * math.log(span / target):
                return patience == math.inf
            earlier = span
    return bool(run.sweeps + run.backups <= 3 * patience)


@options(inline=False)
def _pass(table: Table, run: Iterate, budget: Budget, desk: Desk, kind: int) -> bool:
    """Visit every state, and say whether that was finished. The first backup always is."""
    run.orders[0] = kind
    run.crew.post()
    return _serve(table, run, budget, desk, True)


@options(inline=False)
def _serve(table: Table, run: Iterate, budget: Budget, desk: Desk, leader: bool) -> bool:
    while True:
        chunk = run.crew.claim(leader)
        if chunk == NOTHING:
            break
        begin = table.states * chunk // run.crew.chunks
        end = table.states * (chunk + 1) // run.crew.chunks
        kind = run.orders[0]
        if not (run.backups and budget.halted()):
            if kind == _BACKUP:
                _back_up(table, run, desk, begin, end, chunk)
            else:
                source, result = (
                    (run.values, run.fresh) if kind == _SWEEP_OUT else (run.fresh, run.values)
                )
                _sweep(table, run, source, result, begin, end, chunk)
        run.crew.hand_in()
        if leader and (run.crew.chunks > 1 or (run.backups + run.sweeps) % 32 == 31):
            budget.spend((end - begin) * (1 if run.crew.chunks > 1 else 32))
    return not (run.backups and budget.halted())


@options(inline=False)
def _sweep(
    table: Table, run: Iterate, source: Floats, result: Floats, begin: int, end: int, chunk: int
) -> None:
    low, high, discount = math.inf, -math.inf, table.discount
    share, chosen = _DAMPING if run.average else 1.0, run.chosen
    for state in range(np.uint64(begin), np.uint64(end)):
        own = source[state]
        ahead = chosen.mean(table, state, source) if chosen.policy[state] >= 0 else own
        rise = chosen.reward[state] + discount * ahead - own
        result[state] = own + share * rise
        low, high = min(low, rise), max(high, rise)
    run.found[chunk, _LOW], run.found[chunk, _HIGH] = low, high


@options(inline=False)
def _back_up(table: Table, run: Iterate, desk: Desk, begin: int, end: int, chunk: int) -> None:
    values, drift = run.values, run.orders[1]
    awake, ahead = desk
    count = _list_awake(run, awake, table.first_row[begin], table.first_row[end])
    _look_ahead(table, values, desk, count, drift == 0)
    low, high, size, switches = math.inf, -math.inf, 0.0, np.uint64(0)
    at = np.uint64(0)
    for state in range(np.uint64(begin), np.uint64(end)):
        last, since = table.first_row[state + _ONE], at
        own, sign, held = values[state], table.sign(state), run.chosen.policy[state]
        best, kept, choice = -math.inf, -math.inf, np.uint32(0)
        while awake[at] < last:
            row = awake[at]
            worth = ahead[at] = table.reward[row] + sign * table.discount * ahead[at]
            kept = worth if row == held else kept
            choice = row if worth > best else choice
            best = max(best, worth)
            at += _ONE
        for index in range(since, at):
            due = (drift + (best - ahead[index])) * _ROUND_DOWN - _TINY
            run.wake[awake[index]] = min(due, _HUGE)
        fresh = run.fresh[state] = sign * best if since < at else table.discount * own
        low, high = min(low, fresh - own), max(high, fresh - own)
        size = max(size, max(abs(fresh), abs(own)))
        if run.chosen.offer(state, choice, best, kept):
            awake[switches] = state  # that part of the list has been read
            switches += _ONE
    run.chosen.lay_out(table, awake, switches)
    run.found[chunk, _LOW], run.found[chunk, _HIGH] = low, high
    run.found[chunk, _SIZE], run.found[chunk, _SWITCHES] = size, switches


def _list_awake(run: Iterate, awake: Indices, first: Any, last: Any) -> int:
    """List the rows that may be best, with no branch to mispredict, and pad with `last`."""
    drift, count = run.orders[1], np.uint64(0)
    for row in range(first, last):
        awake[count] = row
        count += np.uint64(run.wake[row] <= drift)
    for index in range(2 * _AHEAD):
        awake[np.int64(count) + index] = last
    return int(np.int64(count))


def _look_ahead(table: Table, values: Floats, desk: Desk, count: int, all_zero: bool) -> None:
    awake, ahead = desk
    for index in range(count):
        ahead[index] = 0.0
        if not all_zero:
            prefetch(table.first_entry, awake[index + 2 * _AHEAD])
            prefetch(table.reward, awake[index])
            table.fetch(table.first_entry[awake[index + _AHEAD]])
            first, last = table.entries(awake[index])
            ahead[index] = table.mean(first, last, values)
