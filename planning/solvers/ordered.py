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
from planning.compiler.primitives import prefetch
from planning.mdp.memory import room
from planning.mdp.rows import Floats, Ints
from planning.mdp.threads import even_cuts, in_parts, thread_count
from planning.solvers.chosen import Chosen
from planning.solvers.graph import Sources, best_by_group, components, leaving_rows, skeleton
from planning.solvers.job import Job
from planning.solvers.linear import Evaluator
from planning.solvers.table import NO_ROW, Indices, Table, offsets, stream

_FEW_PASSES = 60
_SWEEPS_A_PASS = 5
_PASSES_A_SOLVE = 3
_SMALL_BLOCK = 1000
_SETTLED = 0.01
_NARROW = 25
_AHEAD = 4
_NEVER = -1e300


class Ordered(Struct):
    """A table in solving order, with each row's chance of staying put divided out."""

    python_only = ("solve", "_solve_block", "_sweeps_worth_trying")

    def __init__(self, source: Table, values: Floats, job: Job) -> None:
        self._job = job
        self._order, self.blocks = _solving_order(source, values, job)
        self.table = _permuted(source, self._order, job)
        self.values, self.chosen = values[self._order], Chosen(self.table)
        self.rounding = source.rounding()
        self.switches = self.front = 0
        """What the last pass saw: how many rows changed, and the first state still moving."""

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
        job, policy = self._job, self.chosen.policy
        evaluator = Evaluator(self.table, job, begin, end, place)
        sweeps = self._sweeps_worth_trying(begin, end)
        least, idle, passes = math.inf, 0, 0
        front = begin
        while (change := _improve_block(self, front, end, target, job.budget)) > 0 or front > begin:
            job.tally.residual, passes = change, passes + 1
            job.count("gauss-seidel", int(end - begin > len(place) // 2))
            job.check()
            # States behind the wave are left alone, until a last pass checks them.
            front = self.front if change > 0 and sweeps > 0 else begin
            if sweeps > 0:
                _relax(self, front, end, _SWEEPS_A_PASS, job.budget)
                sweeps -= _SWEEPS_A_PASS
            elif change > 0 and (passes % _PASSES_A_SOLVE == 0 or not self.switches):
                least, idle = (change, 0) if change < least else (least, idle + 1)
                if idle > 50 or (idle > 5 and not self.switches):
                    return  # policy iteration takes over
                accuracy = 0.1 if self.switches else max(1e-4, 0.1 * target / change)
                evaluator.correct(policy, self.values, accuracy * 0.1 ** min(idle // 3, 6))

    def _sweeps_worth_trying(self, begin: int, end: int) -> int:
        """Where there is a way out, values spread back from it as a wave, which sweeps follow best.

        The answer is enough for it to cross a plane, but 0 for a strip, which elimination suits.
        """
        first = self.table.first_entry[self.table.first_row[begin : end + 1]]
        successor = self.table.successor[first[0] : first[-1]]
        if successor.min(initial=begin) >= begin:
            return 0
        sample = np.arange(0, len(successor), len(successor) // 500 | 1)
        owner = (
            begin + np.searchsorted(first, (sample + first[0]).astype(np.uint32), side="right") - 1
        )
        strip = np.quantile(np.abs(successor[sample] - owner), 0.9) <= _NARROW
        return 0 if strip else math.isqrt(end - begin) + _FEW_PASSES


def _solving_order(table: Table, values: Floats, job: Job) -> tuple[Ints, Indices]:
    """The states in order, and where each component starts in it."""
    graph, every = skeleton(table, job), np.ones(table.states, np.bool_)
    component = components(graph, every, job)
    sizes = np.bincount(component)
    order = np.arange(table.states, dtype=np.int32)
    if sizes.max() > 2:
        sources = Sources(graph, job)
        # Start from the better half of a component's exits, or else from its best state.
        exits = np.flatnonzero(leaving_rows(graph, component))
        group, worth = component[exits], values[exits]
        best = best_by_group(worth, group, len(sizes))
        middle = (best[group] - best_by_group(-worth, group, len(sizes))[group]) / 2
        peak = np.empty(len(sizes), np.int32)
        tops = np.flatnonzero(values == best_by_group(values, component, len(sizes))[component])
        peak[component[tops]] = tops
        seeds = np.append(exits[worth >= middle], peak[best == -np.inf])
        order = sources.walk(seeds, every, component)
    return order[np.argsort(component[order], kind="stable")], offsets(sizes)


class _Copy(Struct):
    """A table being written in another order."""

    def __init__(self, source: Table, order: Ints) -> None:
        self.order, self.place = order, np.empty(source.states, np.uint32)
        self.place[order] = np.arange(source.states, dtype=np.uint32)
        self.first_row = offsets(np.diff(source.first_row)[order])
        self.state_entry = offsets(np.diff(source.first_entry[source.first_row])[order])
        self.first_entry = room(len(source.first_entry), np.uint32)
        self.first_entry[0] = 0
        self.successor = room(len(source.successor), np.uint32)
        self.probability, self.reward = room(len(self.successor)), room(len(source.reward))


def _permuted(source: Table, order: Ints, job: Job) -> Table:
    copy = _Copy(source, order)
    # While the copy fits the cache, it is best left with the one thread that will read it.
    cuts = even_cuts(source.states, thread_count(len(source.successor) // 12, job.threads))
    _permute(source, copy, 0, 0, job.budget)  # so that this thread's clock sees any compiling
    in_parts(lambda begin, end: _permute(source, copy, begin, end, job.budget), cuts)
    job.check()
    mover = source.mover[order] if len(source.mover) else source.mover
    parts = copy.first_row, copy.first_entry, copy.successor, copy.probability, copy.reward
    return Table(*parts, mover, 1.0, source.longest_row, False)


@kernel
def _permute(source: Table, copy: _Copy, begin: int, end: int, budget: Budget) -> None:
    """Write each row as if repeated until the state changes, with the discount folded in."""
    rows, at, discount = (
        np.int64(copy.first_row[begin]),
        np.uint64(copy.state_entry[begin]),
        source.discount,
    )
    for index in range(begin, end):
        prefetch(source.first_row, copy.order[min(index + 3 * _AHEAD, end - 1)])
        soon = source.first_row[copy.order[min(index + 2 * _AHEAD, end - 1)]]
        prefetch(source.first_entry, soon)
        prefetch(source.reward, soon)
        source.fetch(source.span(copy.order[min(index + _AHEAD, end - 1)])[0])
        state = copy.order[index]
        for row in range(source.first_row[state], source.first_row[state + 1]):
            first, last = source.entries(row)
            since, away, stays = at, 0.0, False
            for entry in range(first, last):
                after = source.successor[entry]
                chance = source.probability[entry] if after != state else 0.0
                copy.successor[at], copy.probability[at] = copy.place[after], discount * chance
                away, stays, at = away + chance, stays | (after == state), at + np.uint64(1)
            copy.reward[rows] = source.reward[row]
            if stays:
                ending = 1 - discount + discount * away
                copy.reward[rows] = copy.reward[rows] / ending if ending > 0 else _NEVER
                for kept in range(since, at if ending > 0 else since):
                    copy.probability[kept] /= ending
            rows += 1
            copy.first_entry[rows] = at
        if budget.halted() if begin else budget.spend(1):  # one thread keeps the account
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
    change, size, switches, front = 0.0, 0.0, 0, begin
    for state in range(np.uint64(begin), np.uint64(end)):
        sign, held = table.sign(state), run.chosen.policy[state]
        best, kept, choice = -math.inf, -math.inf, NO_ROW
        for row in range(table.first_row[state], table.first_row[state + np.uint64(1)]):
            first, last = table.entries(row)
            stream(table.successor, table.probability, first)
            worth = table.reward[row] + sign * table.mean(first, last, values)
            kept = worth if row == held else kept
            choice = int(np.int64(row)) if worth > best else choice
            best = max(best, worth)
        fresh = sign * best if choice != NO_ROW else 0.0
        change, size = max(change, abs(fresh - values[state])), max(size, abs(fresh))
        values[state] = fresh
        front += change < target * _SETTLED
        if run.chosen.offer(state, choice, best, kept):
            run.chosen.adopt(table, state)
            switches += 1
        if state % np.uint64(256) == 0 and budget.spend(256):
            break
    run.switches, run.front = switches, front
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
