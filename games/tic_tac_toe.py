"""Tic-tac-toe on bitboards.

An action is a cell, from 0 along the rows from the top; the notation counts from 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from games import svg
from games.bitboards import nth_bit
from games.notation import read_grid, split_moves, write_grid
from planning import Model
from planning.compiler.primitives import lowest_bit, popcount
from planning.randomness import below

_BOARD = 0o777
_COLOURS = {"X": "#d33", "O": "#2a5db0"}


class Position(NamedTuple):
    """A tic-tac-toe state."""

    mine: int
    """The marks of the player to move."""
    theirs: int
    over: bool


@dataclass(frozen=True)
class TicTacToe(Model):
    """Three in a line wins 1."""

    value_range: ClassVar[tuple[float, float]] = (-1.0, 1.0)
    player_names: ClassVar[tuple[str, str]] = ("X", "O")

    def start(self) -> Position:
        return Position(0, 0, False)

    def player(self, state: Position) -> int:
        return popcount(state.mine | state.theirs) & 1

    def terminal(self, state: Position) -> bool:
        return state.over

    def actions(self, state: Position) -> Iterator[int]:
        empty = _BOARD ^ state.mine ^ state.theirs
        while empty:
            yield lowest_bit(empty)
            empty &= empty - 1

    def step(self, state: Position, action: int) -> tuple[Position, float]:
        marks = state.mine | 1 << action
        won = _has_line(marks)
        over = won or marks | state.theirs == _BOARD
        return Position(state.theirs, marks, over), 1.0 if won else 0.0

    def key(self, state: Position) -> int:
        return state.mine << 9 | state.theirs

    def plies_left(self, state: Position) -> int:
        return 9 - popcount(state.mine | state.theirs)

    def random_action(self, state: Position, rng: np.random.Generator) -> int:
        empty = _BOARD ^ state.mine ^ state.theirs
        return nth_bit(empty, below(rng, popcount(empty)))

    def validate(self, state: Position) -> None:
        mine, theirs, over = state
        overlap = mine & theirs or (mine | theirs) & ~_BOARD
        if overlap or popcount(theirs) - popcount(mine) not in (0, 1) or _has_line(mine):
            raise ValueError("no game of tic-tac-toe leads to these marks")
        if over != _is_over(mine, theirs):
            raise ValueError("whether the game is over does not match the marks")

    def parse(self, text: str) -> Position:
        """The position after cells such as "513", or a board such as "O.X/.X./..."."""
        if "/" not in text:
            return Position(*super().parse(" ".join(split_moves(text))))
        first, second = read_grid(text, 3, 3)
        mine, theirs = (second, first) if popcount(first | second) & 1 else (first, second)
        state = Position(mine, theirs, _is_over(mine, theirs))
        self.validate(state)
        return state

    def format(self, state: Position) -> str:
        """The rows from the top down, with X for the first player."""
        mine, theirs, _ = state
        first, second = (theirs, mine) if self.player(state) else (mine, theirs)
        return write_grid(first, second, 3, 3)

    def draw(self, state: Position) -> str:
        rows = zip(self.format(state).split("/"), ("123", "456", "789"), strict=True)
        return "\n".join(f"{' '.join(marks)}   {' '.join(names)}" for marks, names in rows)

    def draw_svg(self, state: Position) -> str:
        parts = []
        for cell, mark in enumerate(self.format(state).replace("/", "")):
            x, y = 0.2 + cell % 3, 0.2 + cell // 3
            shown = (cell + 1, 0.3, "#999") if mark == "." else (mark, 0.75, _COLOURS[mark])
            parts += [svg.box(x, y, 1, 1, "white", svg.INK), svg.text(x + 0.5, y + 0.5, *shown)]
        return svg.picture(3.4, 3.4, parts, self.format(state))

    def format_action(self, state: Position, action: int) -> str:
        return str(action + 1)


def _has_line(marks: int) -> bool:
    rows = marks & marks >> 1 & marks >> 2 & 0o111
    columns = marks & marks >> 3 & marks >> 6
    return rows | columns != 0 or marks & 0o421 == 0o421 or marks & 0o124 == 0o124


def _is_over(mine: int, theirs: int) -> bool:
    return _has_line(theirs) or mine | theirs == _BOARD
