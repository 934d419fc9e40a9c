"""Hex on bitboards of several words.

The first player joins the top row to the bottom one, and the second joins the two sides. An action
is a cell, from 0 along the rows. Each row takes `size + 1` bits: the spare one keeps a chain from
running into the next row.
"""

import cmath
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Final, NamedTuple

import numpy as np

from games import svg
from games.bitboards import nth_bit
from games.notation import cell_name, read_grid, split_moves, write_grid
from planning import Model
from planning.compiler.primitives import lowest_bit, mix, popcount, shift_right, wrap
from planning.parameters import set_wholes
from planning.randomness import below

MAX_SIZE = 19

Cells = tuple[int, int, int, int, int, int]
"""384 bits, lowest word first. Words that a board does not need are optimised away."""

_NONE = (0, 0, 0, 0, 0, 0)


class Position(NamedTuple):
    """A Hex state."""

    mine: Cells
    """The stones of the player to move."""
    theirs: Cells
    turn: int
    over: bool


@dataclass(frozen=True)
class Hex(Model):
    """Joining one's two edges wins 1. There is no swap rule."""

    size: Final[int] = 11
    board: Final[Cells] = field(init=False, repr=False)
    top: Final[Cells] = field(init=False, repr=False)
    bottom: Final[Cells] = field(init=False, repr=False)
    left: Final[Cells] = field(init=False, repr=False)
    right: Final[Cells] = field(init=False, repr=False)
    value_range: ClassVar[tuple[float, float]] = (-1.0, 1.0)
    player_names: ClassVar[tuple[str, str]] = ("X", "O")

    def __post_init__(self) -> None:
        set_wholes(self, size=(2, MAX_SIZE))
        size = self.size
        top, left = (1 << size) - 1, sum(1 << row * (size + 1) for row in range(size))
        bottom, right = top << (size - 1) * (size + 1), left << size - 1
        masks = {"board": top * left, "top": top, "bottom": bottom, "left": left, "right": right}
        for name, bits in masks.items():
            object.__setattr__(self, name, _split(bits))

    def start(self) -> Position:
        return Position(_NONE, _NONE, 0, False)

    def player(self, state: Position) -> int:
        return state.turn

    def terminal(self, state: Position) -> bool:
        return state.over

    def actions(self, state: Position) -> Iterator[int]:
        first = 0
        for word in self._empty(state):
            while word:
                yield self._cell(first + lowest_bit(word))
                word = wrap(word & word - 1)
            first += 64

    def step(self, state: Position, action: int) -> tuple[Position, float]:
        stones = _each(_either, state.mine, _only(action + action // self.size))
        won = self._joined(stones, state.turn)
        return Position(state.theirs, stones, 1 - state.turn, won), 1.0 if won else 0.0

    def key(self, state: Position) -> int:
        key = 0
        for word in range((self.size * (self.size + 1) + 63) // 64):
            key = mix(mix(key ^ state.mine[word]) ^ state.theirs[word])
        return key

    def plies_left(self, state: Position) -> int:
        return _count(self._empty(state))

    def random_action(self, state: Position, rng: np.random.Generator) -> int:
        return self._cell(_random_bit(self._empty(state), rng))

    def rollout(self, state: Position, rng: np.random.Generator) -> float:
        """Deal out the empty cells at once: playing on after a win cannot change the winner."""
        empty = self._empty(state)
        dealt = _random_half(empty, rng)
        surplus = _count(dealt) - (_count(empty) + 1) // 2
        # Every cell is treated alike, so every deal of the right size is equally likely.
        larger = dealt if surplus > 0 else _each(_without, empty, dealt)
        for _ in range(abs(surplus)):
            larger = _each(_without, larger, _only(_random_bit(larger, rng)))
        dealt = larger if surplus > 0 else _each(_without, empty, larger)
        return 1.0 if self._joined(_each(_either, state.mine, dealt), state.turn) else -1.0

    def _cell(self, bit: int) -> int:
        return bit - bit // (self.size + 1)

    def _empty(self, state: Position) -> Cells:
        return _each(_without, self.board, _each(_either, state.mine, state.theirs))

    def _joined(self, stones: Cells, turn: int) -> bool:
        """Whether a player's stones join that player's edges."""
        stones = _each(_both, stones, self.board)
        start, goal = (self.left, self.right) if turn else (self.top, self.bottom)
        if _count(stones) < self.size or not _any(_each(_both, stones, goal)):
            return False
        chain = _each(_both, stones, start)
        while not _any(_each(_both, chain, goal)):
            longer = _each(_both, stones, self._spread(chain))
            if not _any(_each(_without, longer, chain)):
                return False
            chain = longer
        return True

    def _spread(self, cells: Cells) -> Cells:
        """Some cells and all their neighbours."""
        rightward = _each(_either, cells, _up(cells, 1))
        leftward = _each(_either, cells, _down(cells, 1))
        across = _each(_either, _up(leftward, self.size + 1), _down(rightward, self.size + 1))
        return _each(_either, across, _each(_either, rightward, leftward))

    def validate(self, state: Position) -> None:
        if any(len(cells) != 6 or _split(_join(cells)) != tuple(cells) for cells in state[:2]):
            raise ValueError("each player's stones are six signed 64-bit words")
        mine, theirs, turn, over = _join(state[0]), _join(state[1]), state[2], state[3]
        overlap = mine & theirs or (mine | theirs) & ~_join(self.board)
        fair = turn in (0, 1) and theirs.bit_count() - mine.bit_count() == turn
        if overlap or not fair or self._joined(state[0], turn):
            raise ValueError("no game of Hex leads to these stones")
        if over != self._joined(state[1], 1 - turn):
            raise ValueError("whether the game is over does not match the stones")

    def parse(self, text: str) -> Position:
        """The position after moves such as "f6 c8", or one that `format` wrote."""
        if "/" not in text:
            return Position(*super().parse(" ".join(split_moves(text))))
        first, second = map(_split, read_grid(text, self.size, self.size + 1))
        turn = (_count(first) + _count(second)) & 1
        mine, theirs = (second, first) if turn else (first, second)
        state = Position(mine, theirs, turn, self._joined(theirs, 1 - turn))
        self.validate(state)
        return state

    def format(self, state: Position) -> str:
        """The rows from the top down, with X for the first player."""
        mine, theirs, turn, _ = state
        first, second = (theirs, mine) if turn else (mine, theirs)
        return write_grid(_join(first), _join(second), self.size, self.size + 1)

    def draw(self, state: Position) -> str:
        letters = " ".join(cell_name(column, self.size)[0] for column in range(self.size))
        rows = enumerate(self.format(state).split("/"))
        lines = [f"{' ' * number}{number + 1:2} {' '.join(row)}" for number, row in rows]
        return "\n".join([f"  {letters}", *lines, "X joins top and bottom, O the sides"])

    def draw_svg(self, state: Position) -> str:
        """Red is the first player. Each player's edges have their colour."""
        size, red, blue, rise = self.size, "#d33", "#2a5db0", math.sqrt(0.75)

        def at(row: float, column: float) -> tuple[float, float]:
            return 1.5 + column + row / 2, 1.4 + row * rise

        low, high, middle = -0.85, size - 0.15, at((size - 1) / 2, (size - 1) / 2)
        corners = at(low, low), at(low, high), at(high, high), at(high, low)
        edges = enumerate((blue, red, blue, red))
        parts = [svg.polygon((corners[n - 1], corners[n], middle), colour) for n, colour in edges]
        around = [cmath.rect(0.5 / rise, math.pi / 6 * turn) for turn in range(1, 12, 2)]
        for row, marks in enumerate(self.format(state).split("/")):
            parts += [svg.text(*at(row, -1.25), row + 1)]
            parts += [svg.text(*at(-1.2, row), cell_name(row, size)[0])]
            for column, mark in enumerate(marks):
                x, y = at(row, column)
                parts.append(
                    svg.polygon(((x + z.real, y + z.imag) for z in around), "#eee", "#888")
                )
                if mark != ".":
                    parts.append(svg.disc(x, y, red if mark == "X" else blue, 0.36))
        return svg.picture(corners[2][0] + 0.2, corners[2][1] + 0.2, parts, self.format(state))

    def format_action(self, state: Position, action: int) -> str:
        return cell_name(action, self.size)


def _split(bits: int) -> Cells:
    a, b, c, d, e, f = (wrap(bits >> 64 * word) for word in range(6))
    return a, b, c, d, e, f


def _join(cells: Cells) -> int:
    return sum(int(bits) % (1 << 64) << 64 * word for word, bits in enumerate(cells))


def _both(x: int, y: int) -> int:
    return x & y


def _either(x: int, y: int) -> int:
    return x | y


def _without(x: int, y: int) -> int:
    return x & ~y


def _each(combine: Callable[[int, int], int], x: Cells, y: Cells) -> Cells:
    return (
        combine(x[0], y[0]), combine(x[1], y[1]), combine(x[2], y[2]),
        combine(x[3], y[3]), combine(x[4], y[4]), combine(x[5], y[5]),
    )  # fmt: skip


def _any(x: Cells) -> bool:
    return x[0] | x[1] | x[2] | x[3] | x[4] | x[5] != 0


def _count(x: Cells) -> int:
    lower = popcount(x[0]) + popcount(x[1]) + popcount(x[2])
    return lower + popcount(x[3]) + popcount(x[4]) + popcount(x[5])


def _across(low: int, high: int, start: int) -> int:
    """The 64 bits from `start`, 1 to 63, of two words."""
    return shift_right(low, start) | wrap(high << 64 - start)


def _down(x: Cells, by: int) -> Cells:
    return (
        _across(x[0], x[1], by), _across(x[1], x[2], by), _across(x[2], x[3], by),
        _across(x[3], x[4], by), _across(x[4], x[5], by), _across(x[5], 0, by),
    )  # fmt: skip


def _up(x: Cells, by: int) -> Cells:
    lowered = _down(x, 64 - by)
    return wrap(x[0] << by), lowered[0], lowered[1], lowered[2], lowered[3], lowered[4]


def _only(bit: int) -> Cells:
    """One cell."""
    word, x = bit >> 6, wrap(1 << (bit & 63))
    return (
        x * (word == 0), x * (word == 1), x * (word == 2),
        x * (word == 3), x * (word == 4), x * (word == 5),
    )  # fmt: skip


def _random_bit(cells: Cells, rng: np.random.Generator) -> int:
    rank = below(rng, _count(cells))
    first, chosen, passed = 0, cells[0], popcount(cells[0])
    skipped = 0
    for word in range(1, 6):
        beyond = -int(rank >= passed)
        first += 64 & beyond
        chosen ^= (chosen ^ cells[word]) & beyond
        skipped ^= (skipped ^ passed) & beyond
        passed += popcount(cells[word])
    return first + nth_bit(chosen, rank - skipped)


def _random_half(x: Cells, rng: np.random.Generator) -> Cells:
    """Each of the cells with probability one half."""
    a = mix(below(rng, 1 << 53))
    return _each(_both, x, (a, mix(a + 1), mix(a + 2), mix(a + 3), mix(a + 4), mix(a + 5)))
