"""A table as a graph: components, end components, and who can reach whom.

Tarjan (1972) for strongly connected components; de Alfaro (1997) for end components.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget
from planning.compiler import Struct, kernel
from planning.mdp.memory import room
from planning.mdp.rows import Floats, Ints
from planning.solvers.job import Job
from planning.solvers.table import NO_ROW, Indices, Mask, Table

OUTSIDE = -1
"""The end component of a state that is in none."""


def skeleton(table: Table, job: Job) -> Table:
    """The graph alone, as a table with one row for each state that lists each successor once."""
    first, successor = (
        np.zeros(table.states + 1, np.uint32),
        room(len(table.successor) + 1, np.uint32),
    )
    _list_successors(table, first, successor, np.full(table.states, -1, np.int32), job.budget)
    job.check()
    return table.but(
        first_row=np.arange(table.states + 1, dtype=np.uint32),
        first_entry=first,
        successor=successor[: first[-1]],
        reward=np.zeros(table.states),
    )


@kernel
def _list_successors(
    table: Table, first: Indices, successor: Indices, seen: Ints, budget: Budget
) -> None:
    at = np.uint64(0)
    for state in range(table.states):
        begin, end = table.span(state)
        for entry in range(begin, end):
            after = successor[at] = table.successor[entry]
            at += np.uint64(seen[after] != state)
            seen[after] = state
        first[state + 1] = at
        if budget.spend(1):
            return


def components(table: Table, kept: Mask, job: Job) -> Ints:
    """Number the strong components of the `kept` rows. Edges never lead to a higher one."""
    component = np.full(table.states, OUTSIDE, np.int32)
    _tarjan(table, kept, component, np.zeros((6, table.states), np.int32), job.budget)
    job.check()
    return component


@kernel
def _tarjan(table: Table, kept: Mask, component: Ints, room: Ints, budget: Budget) -> None:
    met, lowest, waiting, path, next_row, next_entry = (
        room[0], room[1], room[2], room[3], room[4], room[5],
    )  # fmt: skip
    clock = waits = count = 0
    for root in range(table.states):
        depth, entering = -1, -1 if met[root] else root
        while entering >= 0 or depth >= 0:
            if entering >= 0:
                clock, depth = clock + 1, depth + 1
                met[entering] = lowest[depth] = clock
                waiting[waits] = path[depth] = entering
                next_row[depth], next_entry[depth] = table.first_row[entering], 0
                waits, entering = waits + 1, -1
                if budget.spend(1):
                    return
            state, row, low = path[depth], np.int64(next_row[depth]), lowest[depth]
            while entering < 0 and row < table.first_row[state + 1]:
                first, last = table.entries(row)
                for entry in range(
                    max(np.int64(first), next_entry[depth]), last if kept[row] else first
                ):
                    after = table.successor[entry]
                    if not met[after]:
                        entering, next_row[depth], next_entry[depth] = (
                            int(np.int64(after)),
                            row,
                            entry + 1,
                        )
                        break
                    low = min(low, met[after])
                row += 1
            lowest[depth] = low
            if entering >= 0:
                continue
            depth -= 1
            if low < met[state]:
                lowest[depth] = min(lowest[depth], low)
                continue
            while component[state] == OUTSIDE:
                waits -= 1
                component[waiting[waits]], met[waiting[waits]] = count, table.states + 1
            count += 1


def leaving_rows(table: Table, group: Ints) -> Mask:
    """The rows that can lead out of their state's group."""
    leaves = np.zeros(len(table.reward), np.bool_)
    _mark_leaving(table, group, leaves)
    return leaves


@kernel
def _mark_leaving(table: Table, group: Ints, leaves: Mask) -> None:
    for state in range(table.states):
        for row in range(table.first_row[state], table.first_row[state + 1]):
            first, last = table.entries(row)
            away = False
            for entry in range(first, last):
                away |= group[table.successor[entry]] != group[state]
            leaves[row] = away


class Sources(Struct):
    """For each state, the rows of other states that can lead to it."""

    python_only = ("prune", "walk")

    def __init__(self, table: Table, job: Job) -> None:
        self._table, self._job = table, job
        self.owner = table.row_state()
        self.first = np.zeros(table.states + 2, np.uint32)
        self.row = room(len(table.successor), np.uint32)
        _index_sources(table, self, job.budget)
        job.check()

    def walk(self, seeds: NDArray[Any], kept: Mask, group: Ints | None = None) -> Ints:
        """The states that `kept` rows can take to a seed of their own group, nearest first."""
        queue = np.empty(self._table.states, np.int32)
        queue[: len(seeds)] = seeds
        group = np.zeros(len(queue), np.int32) if group is None else group
        unmet = group.copy()
        unmet[seeds] = OUTSIDE
        count = _walk(self, kept, (group, unmet), queue, len(seeds), self._job.budget)
        self._job.check()
        return queue[:count]

    def prune(self, kept: Mask, safe: Mask) -> None:
        """Drop rows that risk a state, other than a `safe` one, from which no kept row moves on."""
        table = self._table
        moving = kept & leaving_rows(table, np.arange(table.states, dtype=np.int32))
        exits = np.bincount(self.owner[moving], minlength=table.states) + safe
        stuck = np.flatnonzero(exits == 0)
        queue = np.empty(table.states, np.int32)
        queue[: len(stuck)] = stuck
        _prune(self, kept, exits, queue, len(stuck))


@kernel
def _index_sources(table: Table, sources: Sources, budget: Budget) -> None:
    first = sources.first
    for filling in range(2):
        for state in range(table.states):
            for row in range(table.first_row[state], table.first_row[state + 1]):
                begin, end = table.entries(row)
                for entry in range(begin, end):
                    after = table.successor[entry]
                    if after != state and filling:
                        sources.row[first[after + 1]] = row
                    first[after + 2 - filling] += after != state
            if budget.spend(1):
                return
        for state in range(0 if filling else table.states):
            first[state + 2] += first[state + 1]


@kernel
def _walk(
    sources: Sources, kept: Mask, groups: tuple[Ints, Ints], queue: Ints, count: int, budget: Budget
) -> int:
    group, unmet = groups
    done = 0
    while done < count and not budget.spend(1):
        state = queue[done]
        done += 1
        for at in range(sources.first[state], sources.first[state + 1]):
            row = sources.row[at]
            before = np.uint32(sources.owner[row])
            if unmet[before] == group[state] and kept[row]:
                unmet[before], queue[count] = OUTSIDE, before
                count += 1
    return count


@kernel
def _prune(sources: Sources, kept: Mask, exits: NDArray[np.intp], queue: Ints, count: int) -> None:
    while count:
        count -= 1
        state = queue[count]
        for at in range(sources.first[state], sources.first[state + 1]):
            row = sources.row[at]
            if kept[row]:
                kept[row], before = False, sources.owner[row]
                exits[before] -= 1
                if exits[before] == 0:
                    queue[count] = before
                    count += 1


def end_components(table: Table, allowed: Mask, job: Job) -> tuple[Ints, Mask]:
    """The largest sets in which `allowed` rows can move forever, and the rows that stay in them.

    The sets are numbered from 0, and other states are `OUTSIDE`.
    """
    kept, sources = allowed.copy(), None
    component = np.zeros(table.states, np.int32)
    while kept.any():
        component = components(table, kept, job)
        leaving = kept & leaving_rows(table, component)
        if not leaving.any():
            break
        kept &= ~leaving
        sources = sources or Sources(table, job)
        sources.prune(kept, np.zeros(table.states, np.bool_))
    inside = np.zeros(table.states, np.bool_)
    inside[table.row_state()[kept]] = True
    numbered = np.full(table.states, OUTSIDE, np.int32)
    numbered[inside] = np.unique(component[inside], return_inverse=True)[1]
    return numbered, kept


def surely_reaching(table: Table, targets: Mask, job: Job) -> tuple[Mask, Mask]:
    """The states from which some policy is sure to reach a target, and the rows that keep it so."""
    sources, kept = Sources(table, job), np.ones(len(table.reward), np.bool_)
    while True:
        able = np.zeros(table.states, np.bool_)
        able[sources.walk(np.flatnonzero(targets), kept)] = True
        hopeless = kept & ~able[sources.owner]
        if not hopeless.any():
            return able, kept
        kept &= ~hopeless
        sources.prune(kept, targets)


def steer(table: Table, targets: NDArray[Any], kept: Mask, policy: Ints, job: Job) -> None:
    """Give each other state that can reach a target the `kept` row likeliest to take it nearer."""
    order = Sources(table, job).walk(targets, kept)
    rank = np.full(table.states, table.states, np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    _steer(table, order[len(targets) :], rank, kept, policy)


@kernel
def _steer(table: Table, states: Ints, rank: Ints, kept: Mask, policy: Ints) -> None:
    for state in states:
        best, policy[state] = 0.0, NO_ROW
        for row in range(table.first_row[state], table.first_row[state + 1]):
            first, last = table.entries(row)
            chance = 0.0
            for entry in range(first, last):
                chance += table.probability[entry] * (rank[table.successor[entry]] < rank[state])
            if kept[row] and chance > best:
                best, policy[state] = chance, row


def best_by_group(scores: Floats, group: Ints, count: int) -> Floats:
    """The highest score in each group."""
    best = np.full(count, -np.inf)
    np.maximum.at(best, group, scores)
    return best
