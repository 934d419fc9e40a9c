"""Connect Four on bitboards.

Each column takes `rows + 1` bits, from the bottom up. The spare top bit keeps lines from running
into the next column. An action is a column, from 0; the notation counts from 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np

from planning import Model
from planning.compiler.primitives import popcount
from planning.randomness import below


class Position(NamedTuple):
    """A Connect Four state."""

    mine: int
    """The stones of the player to move."""
    both: int
    over: bool


@dataclass(frozen=True)
class ConnectFour(Model):
    """Four in a line wins 1. Any board fits if `columns * (rows + 1)` is at most 64."""

    rows: Final[int] = 6
    columns: Final[int] = 7

    def __post_init__(self) -> None:
        rows, columns = self.rows, self.columns
        whole = isinstance(rows, int) and isinstance(columns, int)
        if not (whole and rows >= 4 and 4 <= columns <= 9 and columns * (rows + 1) <= 64):
            raise ValueError(
                f"a Connect Four board of {rows!r} rows by {columns!r} columns is not supported: "
                "it needs at least 4 rows, 4 to 9 columns, and columns * (rows + 1) of at most 64"
            )

    @property
    def bottom(self) -> int:
        """The lowest cell of every column."""
        cells = 0
        for column in range(self.columns):
            cells |= 1 << column * (self.rows + 1)
        return cells

    @property
    def board(self) -> int:
        """Every cell."""
        return self.bottom * ((1 << self.rows) - 1)

    def start(self) -> Position:
        return Position(0, 0, False)

    def player(self, state: Position) -> int:
        return popcount(state.both) & 1

    def terminal(self, state: Position) -> bool:
        return state.over

    def actions(self, state: Position) -> Iterator[int]:
        for column in range(self.columns):
            if not self._full(state, column):
                yield column

    def step(self, state: Position, action: int) -> tuple[Position, float]:
        both = state.both | (state.both + (1 << action * (self.rows + 1)))
        theirs = state.mine ^ state.both
        won = self._has_line(both ^ theirs)
        return Position(theirs, both, won or both == self.board), 1.0 if won else 0.0

    def key(self, state: Position) -> int:
        return state.mine + state.both

    def random_action(self, state: Position, rng: np.random.Generator) -> int:
        while True:
            column = below(rng, self.columns)
            if not self._full(state, column):
                return column

    def _full(self, state: Position, column: int) -> bool:
        return state.both >> column * (self.rows + 1) + self.rows - 1 & 1 == 1

    def _has_line(self, stones: int) -> bool:
        lines = 0
        for shift in (1, self.rows, self.rows + 1, self.rows + 2):
            pairs = stones & stones >> shift
            lines |= pairs & pairs >> 2 * shift
        return lines != 0

    def validate(self, state: Position) -> None:
        mine, both, over = state
        stacked = both & ~self.board == 0 and (both + self.bottom) & both == 0
        if not stacked or mine & ~both or popcount(mine) != popcount(both) // 2:
            raise ValueError("no game of Connect Four leads to these stones")
        if self._has_line(mine) or over != (self._has_line(mine ^ both) or both == self.board):
            raise ValueError("whether the game is over does not match the stones")

    def parse(self, text: str) -> Position:
        """The position after these columns, such as "4453"."""
        state: Position = super().parse(" ".join(text))
        return state

    def format(self, state: Position) -> str:
        """The rows from the top down, with X for the first player."""
        first = state.mine ^ state.both if self.player(state) else state.mine
        return "/".join(
            "".join(
                ".OX"[(state.both >> cell & 1) + (first >> cell & 1)]
                for cell in range(row, self.columns * (self.rows + 1), self.rows + 1)
            )
            for row in reversed(range(self.rows))
        )

    def draw(self, state: Position) -> str:
        rows = [*self.format(state).split("/"), "123456789"[: self.columns]]
        return "\n".join(" ".join(row) for row in rows)

    def format_action(self, state: Position, action: int) -> str:
        return str(action + 1)
