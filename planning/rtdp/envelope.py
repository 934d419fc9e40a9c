"""Solves the part of a model that the trials have explored, to bound its value from both sides.

A small residual says nothing about the error when there is no discount. So the lower bound is the
exact value of the greedy policy, and the upper bound that of the explored states with each
unexplored one paying its optimistic estimate, as in LAO* (Hansen and Zilberstein, 2001).
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget
from planning.compiler import kernel
from planning.mdp import Labels
from planning.mdp.rows import Floats, Ints
from planning.rtdp.trials import NO_ROW, Trials
from planning.solvers import solve
from planning.tables.packed_labels import labels_of
from planning.tables.transitions import TransitionList, table_of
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
    return order[: _reach(trials.row, walk.first_entry, walk.successor, order, starts)]


@kernel
def _reach(row: Ints, first_entry: Ints, successor: Ints, order: Ints, tail: int) -> int:
    met = np.zeros(len(order), np.bool_)
    for start in range(tail):
        met[start] = True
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
    owner, rows = _spans(first, choices)
    holder, entries = _spans(walk.first_entry[rows], np.diff(walk.first_entry)[rows])
    # An unexplored state pays its estimate and ends; a hopeless one loses for ever.
    edge = np.flatnonzero(~expanded)
    pays = trials.value[states[edge]]
    hopeless = pays == -np.inf
    listed = TransitionList(
        np.append(owner[holder], edge),
        np.append((rows - first[owner])[holder], np.zeros_like(edge)),
        np.append(place[walk.successor[entries]], np.where(hopeless, edge, count)),
        np.append(walk.probability[entries], np.ones(len(edge))),
        np.append(walk.reward[rows][holder], np.where(hopeless, -1.0, pays)),
    )
    table = table_of(
        listed,
        Labels("state", count + 1, labels_of(walk.states.values, np.append(states, 0))),
        Labels("action", max(int(choices.max()), 1)),
        discount=trials.discount,
        start=count,  # where no dead end makes the solver refuse
    )
    with warnings.catch_warnings(action="ignore"):  # the bound tells all
        solution = solve(table, tol=tol, progress=lambda _: budget.poll())
    chosen = np.where(expanded, first + np.maximum(np.asarray(solution.policy)[:count], 0), NO_ROW)
    return Part(solution.values[:count], chosen, solution.error_bound)


def _spans(first: NDArray[Any], lengths: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Ranges laid end to end: for each element, which range it is in, and the element."""
    which = np.repeat(np.arange(len(first)), lengths)
    return which, np.arange(len(which)) + (first - (np.cumsum(lengths) - lengths))[which]
