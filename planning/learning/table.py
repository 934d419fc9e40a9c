"""Action values in a table that grows as states are met."""

from collections.abc import Iterator
from typing import Any, Final

import numpy as np

from planning.compiler import options
from planning.errors import ModelError
from planning.learning.parts import END, Array, Part, Step, longer, roomy, within
from planning.learning.traces import Feature

MAX_ROWS = 1 << 28
"""The most state-action pairs that a table may hold."""

BLOCK = 4
"""A state's rows are padded with -inf to a multiple of this, so that a maximum needs few jumps."""


class Table(Part):
    """One row for each action of each state, or with `by_state` one for each state."""

    by_state: Final[bool]

    def __init__(self, initial: float, by_state: bool) -> None:
        self.by_state = by_state
        self.initial = initial
        self.states = 1
        self.weights = np.zeros(BLOCK)
        """By row. `END` has the first block, which stays zero."""
        self.first = np.array([0, BLOCK], np.uint32)
        """State s has the rows from `first[s]`, and with padding up to `first[s + 1]`."""
        self.widths = np.array([1, 0], np.uint32)

    def fit(self, width: int) -> None:
        """Make room for one more state, of `width` actions."""
        rows = self.rows() + width + BLOCK
        if rows > MAX_ROWS:
            raise ModelError(
                f"the table has passed its limit of {MAX_ROWS:,} state-action pairs: "
                "learn linear values instead, with features="
            )
        self.weights = roomy(self.weights, rows)
        self.first = roomy(self.first, self.states + 1)
        self.widths = longer(self.widths, len(self.first))

    def filled(self, values: Any) -> dict[str, int]:
        rows, states = self.rows(), self.states + 1
        return {"weights": rows, "first": states, "widths": states}

    def sound(self, values: Any) -> bool:
        if not len(self.first) == len(self.widths) == self.states + 1 > 1:
            return False
        spans: Array = np.diff(self.first.astype(np.int64))
        return bool(
            self.first[0] == 0
            and len(self.weights) == self.rows()
            and within(spans - self.widths[:-1], 0, BLOCK)
            and not (spans % BLOCK).any()
            and self.widths[:-1].all()
        )

    def rows(self) -> int:
        return self.row(self.states, 0)

    def row(self, state: int, choice: int) -> int:
        return int(self.first[state]) + (0 if self.by_state else choice)

    def has_room(self, step: Step) -> bool:
        return step.number < self.states or (
            self.states + 1 < len(self.first)
            and self.rows() + step.width + BLOCK < len(self.weights)
        )

    def enter(self, step: Step, here: int) -> int:
        """The state of a step, which gets its rows if it is new."""
        if step.number == self.states:
            first, width = self.rows(), 1 if self.by_state else step.width
            end = first + (width + BLOCK - 1) // BLOCK * BLOCK
            for row in range(first, end):
                self.weights[row] = self.initial if row < first + width else -np.inf
            self.widths[self.states] = width
            self.states += 1
            self.first[self.states] = end
        return step.number

    @options(inline=True)
    def scores(self, state: int) -> Array:
        """The values of a state's actions."""
        first = self.row(state, 0)
        return self.weights[first : first + self.widths[state]]

    def value(self, state: int, choice: int) -> float:
        return float(self.weights[self.row(state, choice)])

    def best(self, state: int) -> float:
        return best_in(self.weights, self.first[state], self.first[state + 1])

    def features(self, state: int, choice: int) -> Iterator[Feature]:
        yield self.row(state, choice), 1.0

    def holds(self, state: int) -> bool:
        return END <= state < self.states


@options(inline=True)
def best_in(weights: Array, first: Any, end: Any) -> float:
    """The greatest of one or more whole blocks."""
    best, at = _best_of_block(weights, first), first + BLOCK
    while at < end:
        best = _greater(best, _best_of_block(weights, at))
        at += BLOCK
    return best


@options(inline=True)
def _best_of_block(weights: Array, at: Any) -> float:
    return _greater(
        _greater(weights[at], weights[at + 1]), _greater(weights[at + 2], weights[at + 3])
    )


@options(inline=True)
def _greater(one: float, other: float) -> float:
    return one if one > other else other  # one instruction, unlike `max`, which minds NaN
