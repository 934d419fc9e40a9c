"""The best sequences of actions, kept as the search finds them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Struct
from planning.rules import Rules, Store, values_in

LONGEST = 128
"""Lines are cut off after this many actions."""


@dataclass
class Lines(Struct):
    """Rows of actions: one for each ply, then the root's lines in progress, then finished ones."""

    actions: Store
    lengths: NDArray[np.int64]
    scores: NDArray[np.int64]
    proven: NDArray[np.bool_]
    count: int
    """How many lines the root wants."""

    python_only = ("new", "read")

    @classmethod
    def new(cls, rules: Rules, count: int) -> "Lines":
        rows = LONGEST + 1 + 2 * count
        actions = rules.new_store(rules.action, rows * LONGEST)
        return cls(
            actions, np.zeros(rows, np.int64), np.zeros(rows, np.int64), np.zeros(rows, bool), count
        )

    def read(self, row: int) -> tuple[Any, ...]:
        return tuple(values_in(self.actions, row * LONGEST, row * LONGEST + int(self.lengths[row])))

    def pending(self, number: int) -> int:
        return LONGEST + 1 + number

    def finished(self, number: int) -> int:
        return LONGEST + 1 + self.count + number

    def first(self, row: int) -> Any:
        return self.actions[row * LONGEST]

    def at(self, row: int, position: int) -> Any:
        return self.actions[row * LONGEST + position]

    def clear(self, ply: int) -> None:
        if ply < LONGEST:
            self.lengths[ply] = 0

    def extend(self, ply: int, action: Any, score: int) -> None:
        """Make this ply's line `action`, then the line of the ply below."""
        if ply < LONGEST:
            self.actions[ply * LONGEST] = action
            for position in range(self.lengths[ply + 1]):
                self.actions[ply * LONGEST + position + 1] = self.at(ply + 1, position)
            self.lengths[ply] = self.lengths[ply + 1] + 1
            self.scores[ply] = score

    def suggest(self, action: Any) -> None:
        """Have the next search start with this action."""
        self.actions[self.finished(0) * LONGEST], self.lengths[self.finished(0)] = action, 1

    def finish(self) -> None:
        """Make the pending lines the answer, best first."""
        for number in range(self.count):
            score, place = self.scores[self.pending(number)], 0
            for other in range(self.count):  # gambling can leave them out of order
                rival = self.scores[self.pending(other)]
                place += int(rival > score or (rival == score and other < number))
            self.copy(self.pending(number), self.finished(place))

    def copy(self, source: int, target: int) -> None:
        for position in range(self.lengths[source]):
            self.actions[target * LONGEST + position] = self.at(source, position)
        self.lengths[target] = self.lengths[source]
        self.scores[target], self.proven[target] = self.scores[source], self.proven[source]
