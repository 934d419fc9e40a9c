"""A policy's rows, laid out for sweeping."""

from typing import Any

import numpy as np

from planning.compiler import Struct, options
from planning.mdp.memory import room
from planning.mdp.rows import EPSILON, Floats, Ints
from planning.solvers.table import LONG_ROW, NO_ROW, Indices, Table, short_mean, stream

_AHEAD = 12


class Chosen(Struct):
    """A policy. Short rows are copied side by side as they are adopted, so that a sweep streams."""

    def __init__(self, table: Table) -> None:
        states, longest = table.states, table.longest_row
        compact = longest <= 2 * LONG_ROW and 2 * states * longest <= len(table.probability) * 1.1
        self.width = longest if compact else 0
        self.policy: Ints = np.full(states, NO_ROW, np.int32)
        self.first, self.last = np.zeros(states, np.uint32), np.zeros(states, np.uint32)
        self.reward = np.zeros(states)
        """Player 0's."""
        self.successor = room(states * self.width, np.uint32)
        self.probability = room(states * self.width)

    @options(inline=True)
    def mean(self, table: Table, state: Any, values: Floats) -> float:
        """The expected value of the next state."""
        first, last = self.first[state], self.last[state]
        if self.width:
            stream(self.successor, self.probability, first)
            return short_mean(self.successor, self.probability, first, last, values)
        return table.mean(first, last, values)

    @options(inline=True)
    def offer(self, state: Any, row: Any, worth: float, held: float) -> bool:
        """Choose a row unless it only ties with the one held. So policies settle."""
        if not worth - held > 2 * EPSILON * abs(worth):
            return False
        self.policy[state] = row
        return True

    def lay_out(self, table: Table, states: Indices, count: Any) -> None:
        """Adopt the new choices of the first `count` of these states."""
        count = np.int64(count)
        for index in range(count):
            table.fetch(table.first_entry[self.policy[states[min(index + _AHEAD, count - 1)]]])
            self.adopt(table, states[index])

    @options(inline=True)
    def adopt(self, table: Table, state: Any) -> None:
        row = np.uint32(self.policy[state])
        self.reward[state] = table.sign(state) * table.reward[row]
        first, last = table.entries(row)
        if not self.width:
            self.first[state], self.last[state] = first, last
            return
        at = state * np.uint64(self.width)
        self.first[state], self.last[state] = at, at + (last - first)
        step = np.uint64(0)
        while step < last - first:
            self.successor[at + step] = table.successor[first + step]
            self.probability[at + step] = table.probability[first + step]
            step += np.uint64(1)
