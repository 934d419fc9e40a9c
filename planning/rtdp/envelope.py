"""Solves the part of a model that the trials have explored, to bound its value from both sides.

A small residual says nothing about the error when there is no discount. So the lower bound is the
exact value of the greedy policy, and the upper bound that of the explored states with each
unexplored one paying its optimistic estimate, as in LAO* (Hansen and Zilberstein, 2001).
"""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget
from planning.compiler import Struct, kernel
from planning.mdp import MDP
from planning.mdp.rows import Floats, Ints, Rows
from planning.rtdp.trials import NO_ROW, Trials
from planning.solvers.dispatch import solve
from planning.tables.packed_labels import labels_of
from planning.tables.walk import Walk


class Part(NamedTuple):
    """The values of some states, within `bound`, and the rows that attain them."""

    values: Floats
    rows: NDArray[Any]
    bound: float


def greedy_states(walk: Walk, trials: Trials) -> Ints:
    """The states that the greedy policy reaches, beginning with the starts."""
    order = np.arange(walk.states.count, dtype=np.int32)
    starts = len(walk.start_chances())
    met = np.arange(len(order)) < starts
    return order[: _reach(trials.row, walk.first_entry, walk.successor, order, met, starts)]


@kernel
def _reach(
    row: Ints, first_entry: Ints, successor: Ints, order: Ints, met: NDArray[np.bool_], tail: int
) -> int:
    head = 0
    while head < tail:
        chosen = row[order[head]]
        head += 1
        if chosen != NO_ROW:
            for entry in range(first_entry[chosen], first_entry[chosen + 1]):
                if not met[successor[entry]]:
                    met[successor[entry]], order[tail] = True, successor[entry]
                    tail += 1
    return tail


def solve_part(
    walk: Walk, trials: Trials, states: Ints, greedy: bool, tol: float, budget: Budget
) -> Part:
    """Solve over `states`, which no row leaves, with all of their rows or only the greedy ones."""
    count = len(states)
    place = np.empty(walk.states.count, np.int32)
    place[states] = np.arange(count)
    expanded = trials.row[states] != NO_ROW
    first = (trials.row if greedy else walk.first_row)[states]
    choices = expanded * (1 if greedy else walk.last_row[states] - first)
    rows, entries = walk.rows + count, walk.entries + count
    part = Rows(
        np.zeros(count + 2, np.int32),
        np.empty(rows, np.int32),
        np.zeros(rows + 1, np.int32),
        np.empty(entries, np.int32),
        np.empty(entries),
        np.empty(rows),
        np.empty(0),
    )
    explored = _Explored(walk.first_entry, walk.successor, walk.probability, walk.reward, place)
    _copy_part(explored, first, choices.astype(np.int32), trials.value[states], part, budget)
    if budget.stop:
        return Part(np.zeros(count), trials.row[states], np.inf)
    rows = part.first_row[-1]
    table = MDP.from_rows(
        part.first_row,
        part.row_action[:rows],
        part.first_entry[: rows + 1],
        part.successor[: part.first_entry[rows]],
        part.probability[: part.first_entry[rows]],
        reward=part.reward[:rows],
        discount=trials.discount,
        start=count,  # the end, since the solver refuses a start that is a dead end
        states=labels_of(walk.states.values, np.append(states, 0)),
        copy=False,
    )
    with warnings.catch_warnings(action="ignore"):  # the bound tells all
        solution = solve(table, tol=tol, progress=lambda _: budget.poll())
    chosen = np.where(expanded, first + np.maximum(np.asarray(solution.policy)[:count], 0), NO_ROW)
    return Part(solution.values[:count], chosen, solution.error_bound)


@dataclass
class _Explored(Struct):
    """A walk's rows, apart from its model so that one compiled kernel serves all."""

    first_entry: Ints
    successor: Ints
    probability: Floats
    reward: Floats
    place: Ints
    """Each state's number in the part."""


@kernel
def _copy_part(
    explored: _Explored, first: Ints, choices: Ints, value: Floats, part: Rows, budget: Budget
) -> None:
    """An unexplored state pays its value and goes to the end. A hopeless one loses for ever."""
    row = entry = 0
    for state in range(len(first)):
        for choice in range(max(choices[state], 1)):
            if choices[state]:
                source = first[state] + choice
                part.reward[row] = explored.reward[source]
                for at in range(explored.first_entry[source], explored.first_entry[source + 1]):
                    part.successor[entry] = explored.place[explored.successor[at]]
                    part.probability[entry] = explored.probability[at]
                    entry += 1
            else:
                hopeless = value[state] == -np.inf
                part.reward[row] = -1.0 if hopeless else value[state]
                part.successor[entry], part.probability[entry] = (
                    state if hopeless else len(first),
                    1,
                )
                entry += 1
            part.row_action[row] = choice
            row += 1
            part.first_entry[row] = entry
        part.first_row[state + 1] = part.first_row[state + 2] = row
        if budget.spend(1):
            return
