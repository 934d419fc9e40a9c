"""Connect Four on bitboards.

Each column takes `rows + 1` bits, from the bottom up. The spare top bit keeps lines from running
into the next column. An action is a column, from 0; the notation counts from 1.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Final, NamedTuple

import numpy as np

from games import svg
from games.notation import read_grid
from games.weights import shipped
from planning import Model
from planning.compiler.primitives import lowest_bit, popcount
from planning.parameters import set_wholes
from planning.randomness import below
from search import LinearEvaluator

_CELLS = (1 << 63) - 1
_LINE_FEATURES = 4 * 64 * 2 * 16  # by direction, first cell, owner and cells held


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

    value_range: ClassVar[tuple[float, float]] = (-1.0, 1.0)
    player_names: ClassVar[tuple[str, str]] = ("X", "O")
    feature_count: ClassVar[int] = _LINE_FEATURES + 6

    def __post_init__(self) -> None:
        set_wholes(self, rows=(4, 15), columns=(4, 9))
        if self.columns * (self.rows + 1) > 64:
            raise ValueError(
                f"a Connect Four board of {self.rows} rows by {self.columns} columns is not "
                "supported: columns * (rows + 1) must be at most 64"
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

    def plies_left(self, state: Position) -> int:
        return self.rows * self.columns - popcount(state.both)

    def search_actions(self, state: Position) -> Iterator[int]:
        """A win if there is one; otherwise the moves that do not lose at once, if there are any."""
        playable = self._playable(state)
        cells = playable & self._winning_cells(state.mine, state.both)
        if cells == 0:
            cells = self._safe_cells(state)
        if cells == 0:
            cells = playable & self._winning_cells(state.mine ^ state.both, state.both) or playable
            cells &= -cells
        while cells:
            yield lowest_bit(cells) // (self.rows + 1)
            cells &= cells - 1

    def priority(self, state: Position, action: int) -> int:
        """Moves that leave more threats first, then central ones."""
        cell = self._playable(state) & ((1 << self.rows) - 1) << action * (self.rows + 1)
        threats = popcount(self._winning_cells(state.mine | cell, state.both | cell))
        return 32 * threats + 20 - abs(4 * action - 2 * self.columns + 3)

    def outlook(self, state: Position) -> tuple[float, float, int, int]:
        if self._playable(state) & self._winning_cells(state.mine, state.both):
            return 1.0, 1.0, 2, 1
        if self._safe_cells(state) == 0 and self.plies_left(state) > 1:
            return -1.0, -1.0, 2, 1
        left = self.plies_left(state)
        return -1.0 if left >= 4 else 0.0, self._best_hope(state) if left >= 3 else 0.0, 4, 3

    def _best_hope(self, state: Position) -> float:
        """The most that the mover can get if the opponent always answers in the same column.

        That needs an even number of empty cells in every column, and gives the opponent every
        second one of them (the rule that Allis calls Claimeven).
        """
        lower_cells = self.bottom * (0x5555_5555_5555_5555 >> self.rows % 2 & (1 << self.rows) - 1)
        if self._playable(state) & ~lower_cells:
            return 1.0
        mine = state.mine | lower_cells & ~state.both
        if self._has_line(mine):
            return 1.0
        return -1.0 if self._has_line(self.board ^ mine) else 0.0

    def _playable(self, state: Position) -> int:
        return state.both + self.bottom & self.board

    def _safe_cells(self, state: Position) -> int:
        """Where the mover can play without the opponent winning next."""
        playable = self._playable(state)
        threats = self._winning_cells(state.mine ^ state.both, state.both)
        forced = playable & threats
        if forced & forced - 1:
            return 0
        return (forced or playable) & ~(threats >> 1)

    def _winning_cells(self, stones: int, both: int) -> int:
        """The empty cells that would give `stones` a line."""
        cells = stones << 1 & stones << 2 & stones << 3
        for shift in (self.rows, self.rows + 1, self.rows + 2):
            before, after = stones << shift, stones >> shift
            cells |= before & stones << 2 * shift & (stones << 3 * shift | after)
            cells |= after & stones >> 2 * shift & (stones >> 3 * shift | before)
        return cells & (self.board ^ both)

    def default_evaluator(self) -> LinearEvaluator:
        """Trained weights on the usual board. On others, lines count by their stones."""
        return shipped("connect_four") if (self.rows, self.columns) == (6, 7) else _by_stones()

    def features(self, state: Position) -> Iterator[tuple[int, float]]:
        """Each line of four that one player could still complete, by the cells already held."""
        sign = 1.0 - 2.0 * self.player(state)
        yield self._situation(state), 1.0
        yield from self._open_lines(state, self.board, sign)

    def feature_deltas(self, state: Position, action: int) -> Iterator[tuple[int, float]]:
        sign = 1.0 - 2.0 * self.player(state)
        after, _ = self.step(state, action)
        yield self._situation(state), -1.0
        yield self._situation(after), -1.0  # it is the opponent's
        yield from self._open_lines(state, after.both ^ state.both, -sign)
        yield from self._open_lines(after, after.both ^ state.both, sign)

    def _situation(self, state: Position) -> int:
        """The feature for who is to move, and whether they can win at once or must lose."""
        wins = self._playable(state) & self._winning_cells(state.mine, state.both) != 0
        kind = 1 if wins else 2 if self._safe_cells(state) == 0 else 0
        return _LINE_FEATURES + 2 * kind + self.player(state)

    def _open_lines(
        self, state: Position, through: int, value: float
    ) -> Iterator[tuple[int, float]]:
        first = state.mine ^ state.both if self.player(state) else state.mine
        for direction in range(4):
            shift = self.rows + direction - 1 if direction else 1
            held_first, held_second = _touching(first, shift), _touching(first ^ state.both, shift)
            starts = (held_first ^ held_second) & _touching(through, shift)
            starts &= ~_touching(~self.board & _CELLS, shift) & self.board >> 3 * shift
            while starts:
                start = lowest_bit(starts)
                starts &= starts - 1
                line = state.both >> start
                cells = (
                    line & 1
                    | line >> shift - 1 & 2
                    | line >> 2 * shift - 2 & 4
                    | line >> 3 * shift - 3 & 8
                )
                yield (
                    ((direction * 64 + start) * 2 + (held_second >> start & 1)) * 16 + cells,
                    value,
                )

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
        """The position after these columns, such as "4453", or one that `format` wrote."""
        if "/" in text:
            return self._from_grid(text)
        state: Position = super().parse(" ".join(text))
        return state

    def _from_grid(self, text: str) -> Position:
        first, second = (
            sum(
                1 << cell % self.columns * (self.rows + 1) + self.rows - 1 - cell // self.columns
                for cell in range(self.rows * self.columns)
                if stones >> cell & 1
            )
            for stones in read_grid(text, self.columns, self.columns, self.rows)
        )
        mine, theirs = (first, second) if popcount(first) == popcount(second) else (second, first)
        state = Position(mine, mine | theirs, self._has_line(theirs) or mine | theirs == self.board)
        self.validate(state)
        if popcount(first) < popcount(second):
            raise ValueError("X plays first, so O cannot have more stones")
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

    def draw_svg(self, state: Position) -> str:
        rows, colours = self.format(state).split("/"), {"X": "#d33", "O": "#fc3", ".": svg.PAPER}
        return svg.disc_grid(rows, colours, "#2a5db0", "123456789"[: self.columns])

    def format_action(self, state: Position, action: int) -> str:
        return str(action + 1)


def _touching(cells: int, shift: int) -> int:
    """Where the lines of four start that take in any of `cells`."""
    pairs = cells | cells >> shift
    return pairs | pairs >> 2 * shift


@functools.cache
def _by_stones() -> LinearEvaluator:
    worth = np.array([0.0, 0.01, 0.05, 0.2, 0.0])[np.bitwise_count(np.arange(16))]
    return LinearEvaluator([*np.tile([*worth, *-worth], 4 * 64), 0, 0, 3, 3, -3, -3])
