"""Gauss-Seidel iteration, one strongly connected component at a time, for tables that mix slowly.

Components are solved last to first (Dai and others, 2011). Within one, states are visited outwards
from its best exits, so that one pass carries a value all the way back. The table is copied in that
order, which makes the state numbers that it came with irrelevant.
"""

import math
from typing import Any

import numpy as np

from planning.budget import Budget
from planning.compiler import Struct, kernel, options
from planning.mdp.rows import Floats, Ints
from planning.solvers.chosen import Chosen
from planning.solvers.graph import Sources, best_by_group, components, leaving_rows
from planning.solvers.job import Job
from planning.solvers.linear import Evaluator
from planning.solvers.table import NO_ROW, Indices, Table, offsets

_FEW_PASSES = 60
_SWEEPS_A_PASS = 4
_PASSES_A_SOLVE = 3
_SMALL_BLOCK = 1000
_NEVER = -1e300


class Ordered(Struct):
    """A table in solving order, with each row's chance of staying put divided out."""

    python_only = ("solve", "_solve_block")

    def __init__(self, source: Table, values: Floats, job: Job) -> None:
        self._job = job
        self._order, self.blocks = _solving_order(source, values, job)
        self.table = _permuted(source, self._order, job)
        self.values, self.chosen = values[self._order], Chosen(self.table)
        self.rounding = source.rounding()
        self.switches = 0

    def solve(self, values: Floats, target: float) -> None:
        """Move `values` until no backup changes one by more than `target`, or rounding forbids."""
        job, block = self._job, 0
        self.values[:] = values[self._order]
        place = np.arange(len(values), dtype=np.int32)
        try:
            job.count("gauss-seidel", 1)
            while (block := _settle(self, block, target, job.budget)) < len(self.blocks) - 1:
                job.check()
                # Taking small neighbours along spreads the cost of setting up.
                begin = int(self.blocks[block])
                block = int(np.searchsorted(self.blocks[:-1], begin + _SMALL_BLOCK))
                self._solve_block(begin, int(self.blocks[block]), target, place)
        finally:
            values[self._order] = self.values

    def _solve_block(self, begin: int, end: int, target: float, place: Ints) -> None:
        """Modified policy iteration on one block, with sweeps at first and linear solves later."""
        job, table, policy = self._job, self.table, self.chosen.policy
        evaluator = Evaluator(table, job, begin, end, place)
        # Where there is a way out, values spread back from it as a wave, which cheap sweeps follow
        # best. So many of them would cross a plane of this size.
        first, last = table.first_entry[table.first_row[[begin, end]]]
        leaves = table.successor[first:last].min(initial=begin) < begin
        sweeps = math.isqrt(end - begin) + _FEW_PASSES if leaves else 0
        least, idle, passes = math.inf, 0, 0
        while (change := _improve_block(self, begin, end, target, job.budget)) > 0:
            job.tally.residual, passes = change, passes + 1
            job.count("gauss-seidel", int(end - begin > len(place) // 2))
            job.check()
            if passes == 1 and sweeps and evaluator.is_narrow(policy, self.values):
                sweeps = 0
            if sweeps > 0:
                _relax(self, begin, end, _SWEEPS_A_PASS, job.budget)
                sweeps -= _SWEEPS_A_PASS
            elif passes % _PASSES_A_SOLVE == 0 or not self.switches:
                least, idle = (change, 0) if change < least else (least, idle + 1)
                if idle > 50 or (idle > 5 and not self.switches):
                    return  # policy iteration takes over
                accuracy = 0.1 if self.switches else max(1e-4, 0.1 * target / change)
                evaluator.correct(policy, self.values, accuracy * 0.1 ** min(idle // 3, 6))


def _solving_order(table: Table, values: Floats, job: Job) -> tuple[Ints, Indices]:
    """The states in order, and where each component starts in it."""
    component = components(table, np.ones(len(table.reward), np.bool_), job)
    sizes = np.bincount(component)
    order = np.arange(table.states, dtype=np.int32)
    if sizes.max() > 2:
        sources = Sources(table, job)
        # Start from the better half of a component's exits, or else from its best state.
        exits = np.unique(sources.owner[leaving_rows(table, component)])
        group, worth = component[exits], values[exits]
        middle = best_by_group(worth, group, len(sizes)) / 2
        middle[group] -= (best_by_group(-worth, group, len(sizes)) / 2)[group]
        peak = np.empty(len(sizes), np.int32)
        tops = np.flatnonzero(values == best_by_group(values, component, len(sizes))[component])
        peak[component[tops]] = tops
        seeds = np.append(exits[worth >= middle[group]], peak[middle == -np.inf])
        order = sources.walk(seeds, np.ones(len(table.reward), np.bool_), component)
    return order[np.argsort(component[order], kind="stable")], offsets(sizes)


def _permuted(source: Table, order: Ints, job: Job) -> Table:
    place = np.empty(source.states, np.uint32)
    place[order] = np.arange(source.states, dtype=np.uint32)
    rows, entries = len(source.reward), len(source.successor)
    parts = (
        np.zeros(rows + 1, np.uint32),
        np.empty(entries, np.uint32),
        np.empty(entries),
        np.empty(rows),
    )
    _permute(source, order, place, parts, job.budget)
    job.check()
    mover = source.mover[order] if len(source.mover) else source.mover
    first_row = offsets(np.diff(source.first_row)[order])
    return Table(first_row, *parts, mover, 1.0, source.longest_row, False)


@kernel
def _permute(
    source: Table,
    order: Ints,
    place: Indices,
    parts: tuple[Indices, Indices, Floats, Floats],
    budget: Budget,
) -> None:
    """Write each row as if it were repeated until the state changes, with the discount folded in."""
    first_entry, successor, probability, reward = parts
    rows, at = 0, np.uint64(0)
    for state in order:
        for row in range(source.first_row[state], source.first_row[state + 1]):
            first, last = source.entries(row)
            since, away = at, 0.0
            for entry in range(first, last):
                after, chance = source.successor[entry], source.probability[entry]
                successor[at], probability[at] = place[after], chance
                away += chance if after != state else 0.0
                at += np.uint64(after != state)
            ending = (
                1.0 if at - since == last - first else 1 - source.discount + source.discount * away
            )
            for kept in range(since, at):
                probability[kept] *= source.discount / ending
            reward[rows] = source.reward[row] / ending if ending > 0 else _NEVER
            rows += 1
            first_entry[rows] = at
        if budget.spend(1):
            return


@kernel
def _settle(run: Ordered, block: int, target: float, budget: Budget) -> int:
    """Solve blocks by plain passes, and give the first that needs more than that."""
    while block < len(run.blocks) - 1:
        begin, end = np.int64(run.blocks[block]), np.int64(run.blocks[block + 1])
        passes = _FEW_PASSES if end - begin < _SMALL_BLOCK else 0
        while passes and _improve(run, begin, end, target, budget) > 0 and end - begin > 1:
            passes -= 1
        if not passes or budget.halted():
            break
        block += 1
    return block


@kernel
def _improve_block(run: Ordered, begin: int, end: int, target: float, budget: Budget) -> float:
    return _improve(run, begin, end, target, budget)


@options(inline=False)
def _improve(run: Ordered, begin: Any, end: Any, target: float, budget: Budget) -> float:
    """Back up a block in place. Gives the largest change, or 0 if that is small enough."""
    table, values = run.table, run.values
    change, size, switches = 0.0, 0.0, 0
    for state in range(np.uint64(begin), np.uint64(end)):
        sign, held = table.sign(state), run.chosen.policy[state]
        best, kept, choice = -math.inf, -math.inf, NO_ROW
        for row in range(table.first_row[state], table.first_row[state + np.uint64(1)]):
            first, last = table.entries(row)
            worth = table.reward[row] + sign * table.mean(first, last, values)
            kept = worth if row == held else kept
            choice = np.int64(row) if worth > best else choice
            best = max(best, worth)
        fresh = sign * best if choice != NO_ROW else 0.0
        change, size = max(change, abs(fresh - values[state])), max(size, abs(fresh))
        values[state] = fresh
        if run.chosen.offer(state, choice, best, kept):
            run.chosen.adopt(table, state)
            switches += 1
        if state % np.uint64(256) == 0 and budget.spend(256):
            break
    run.switches = switches
    return change if change > max(target, run.rounding * size) else 0.0


@kernel
def _relax(run: Ordered, begin: int, end: int, sweeps: int, budget: Budget) -> None:
    """Sweep a block in place, with the policy fixed."""
    table, chosen, values = run.table, run.chosen, run.values
    for _ in range(sweeps):
        for state in range(np.uint64(begin), np.uint64(end)):
            values[state] = chosen.reward[state] + chosen.mean(table, state, values)
        if budget.spend(end - begin):
            return
