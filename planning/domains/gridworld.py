"""Gridworlds drawn as text.

Sources: Sutton and Barto, Reinforcement Learning (2018), example 3.5; Russell and Norvig,
Artificial Intelligence (2010), section 17.1.
"""

import enum
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.model import Model
from planning.parameters import set_reals, whole
from planning.randomness import Seed, below, make_rng

Cell = tuple[int, int]
"""A row, from the top, and a column."""

FIVE_BY_FIVE = """
    S A:10 . B:5 .
    . .    . .   .
    . .    . b   .
    . .    . .   .
    . a    . .   .
"""
FOUR_BY_THREE = """
    . . . +1
    . # . -1
    S . . .
"""
MAX_CELLS = 1 << 24

_FLOOR, _WALL, _EXIT, _JUMP = range(4)
_SYMBOLS = {".": (_FLOOR, 0.0), "S": (_FLOOR, 0.0), "#": (_WALL, 0.0)}
_SYMBOLS |= {"G": (_EXIT, 1.0), "X": (_EXIT, -1.0)}
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"


class Move(enum.IntEnum):
    """The four actions, clockwise."""

    UP = 0
    RIGHT = 1
    DOWN = 2
    LEFT = 3


@dataclass(frozen=True)
class Gridworld(Model):
    """A walk on a map. The default is Sutton and Barto's 5 × 5 world.

    Rows are lines, or are separated by `/`. Cells are characters, or are separated by spaces:

    - `.` is floor, `#` a wall, and `S` a start (by default the first floor cell).
    - A number ends the episode and pays that much on arrival. `G` is +1 and `X` is -1.
    - From `A:10`, every action jumps to `a` and pays 10. Any other letter will do.
    """

    map: str = field(default=FIVE_BY_FIVE, repr=False)
    slip: float = 0.0
    """The chance of veering, half to each side."""
    step_reward: float = 0.0
    bump_reward: float | None = None
    """Added on walking into a wall or the edge: -1 on the default map, and 0 on any other."""
    discount: float = 0.9

    kinds: NDArray[np.uint8] = field(init=False, repr=False, compare=False)
    pays: NDArray[np.float64] = field(init=False, repr=False, compare=False)
    targets: NDArray[np.int32] = field(init=False, repr=False, compare=False)
    """Where each jump lands, as `row * columns + column`."""
    entrances: NDArray[np.intp] = field(init=False, repr=False, compare=False)
    bump: float = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        usual = -1.0 if self.map == FIVE_BY_FIVE else 0.0
        vars(self).update(_read_map(self.map), bump=usual)
        if self.bump_reward is not None:
            set_reals(self, "bump_reward")
            vars(self).update(bump=self.bump_reward)
        set_reals(self, "step_reward")
        set_reals(self, "slip", "discount", low=0, high=1)

    def starts(self) -> Iterator[tuple[float, Cell]]:
        for index in range(len(self.entrances)):
            row, column = self.entrances[index, 0], self.entrances[index, 1]
            yield 1 / len(self.entrances), (int(row), int(column))

    def terminal(self, state: Cell) -> bool:
        return bool(self.kinds[state] == _EXIT)

    def actions(self, state: Cell) -> Iterator[Move]:
        yield from (Move.UP, Move.RIGHT, Move.DOWN, Move.LEFT)

    def outcomes(self, state: Cell, action: int) -> Iterator[tuple[float, Cell, float]]:
        for turn in (0, 1, 3):
            chance = self.slip / 2 if turn else 1 - self.slip
            if chance > 0:
                after, reward = self.move(state, (action + turn) % 4)
                yield chance, after, reward

    def move(self, state: Cell, direction: int) -> tuple[Cell, float]:
        """Where a move that does not veer ends, and what it pays."""
        rows, columns = self.kinds.shape
        if self.kinds[state] == _JUMP:
            target = int(self.targets[state])
            return (target // columns, target % columns), self.step_reward + float(self.pays[state])
        row = state[0] + (direction == Move.DOWN) - (direction == Move.UP)
        column = state[1] + (direction == Move.RIGHT) - (direction == Move.LEFT)
        if not (0 <= row < rows and 0 <= column < columns) or self.kinds[row, column] == _WALL:
            return state, self.step_reward + self.bump
        prize = float(self.pays[row, column]) if self.kinds[row, column] == _EXIT else 0.0
        return (row, column), self.step_reward + prize

    def validate(self, state: Cell) -> None:
        row, column = state
        whole("the row", row, 0, self.kinds.shape[0] - 1)
        whole("the column", column, 0, self.kinds.shape[1] - 1)
        if self.kinds[row, column] == _WALL:
            raise ValueError(f"{(row, column)} is a wall")

    def format_action(self, state: Cell, action: int) -> str:
        return Move(action).name.lower()

    def draw(self, state: Cell) -> str:
        """The map, with `@` at `state`."""
        cells = _cells(self.map)
        cells[state[0]][state[1]] = "@"
        width = max(len(cell) for row in cells for cell in row)
        return "\n".join(" ".join(cell.ljust(width) for cell in row).rstrip() for row in cells)


def four_by_three(
    step_reward: float = -0.04, slip: float = 0.2, discount: float = 1.0
) -> Gridworld:
    """Russell and Norvig's world."""
    return Gridworld(FOUR_BY_THREE, slip=slip, step_reward=step_reward, discount=discount)


def maze(
    rows: int = 10, columns: int = 10, slip: float = 0.0, discount: float = 1.0, seed: Seed = 0
) -> Gridworld:
    """A random maze of rooms, with one way between any two. Each step to the far corner costs 1."""
    whole("rows", rows, 2, 2000)
    whole("columns", columns, 2, 2000)
    rng = make_rng(seed)
    cells = [["#"] * (2 * columns - 1) for _ in range(2 * rows - 1)]
    cells[0][0], trail = "S", [(0, 0)]
    while trail:
        row, column = trail[-1]
        unvisited = [
            (r, c)
            for r, c in ((row - 2, column), (row, column + 2), (row + 2, column), (row, column - 2))
            if 0 <= r < len(cells) and 0 <= c < len(cells[0]) and cells[r][c] == "#"
        ]
        if unvisited:
            r, c = unvisited[below(rng, len(unvisited))]
            cells[r][c] = cells[(row + r) // 2][(column + c) // 2] = "."
            trail.append((r, c))
        else:
            trail.pop()
    cells[-1][-1] = "0"
    text = "\n".join(map("".join, cells))
    return Gridworld(text, slip=slip, step_reward=-1.0, discount=discount)


def _cells(text: str) -> list[list[str]]:
    refusal = f"the map must be text of at most {MAX_CELLS:,} cells, not {text!r:.40}"
    if not isinstance(text, str) or len(text) > 4 * MAX_CELLS:
        raise ValueError(refusal)
    lines = [line.strip() for line in text.replace("/", "\n").splitlines() if line.strip()]
    spaced = any(len(line.split()) > 1 for line in lines)
    cells = [line.split() if spaced else list(line) for line in lines]
    if sum(map(len, cells)) > MAX_CELLS:
        raise ValueError(refusal)
    for number, row in enumerate(cells, 1):
        if len(row) != len(cells[0]):
            raise ValueError(
                f"row {number} of the map has {len(row)} cells, but row 1 has {len(cells[0])}"
            )
    return cells


def _read_map(text: str) -> dict[str, NDArray[Any]]:
    cells = _cells(text)
    symbols = {symbol: code for code, symbol in enumerate(sorted(set().union(*cells)))}
    codes = np.array([[symbols[cell] for cell in row] for row in cells], np.int32, ndmin=2)
    kinds, pays, targets = np.zeros(len(symbols)), np.zeros(len(symbols)), np.zeros(len(symbols))
    for symbol, code in symbols.items():
        kinds[code], pays[code] = _meaning(symbol, symbols)
        if kinds[code] == _JUMP:
            landings = np.flatnonzero(codes == symbols.get(symbol[0].lower(), -1))
            if len(landings) != 1:
                raise ValueError(f"the jump {symbol} needs one cell marked {symbol[0].lower()}")
            targets[code] = landings[0]
    entrances = np.argwhere(codes == symbols.get("S", -1))
    if not len(entrances):
        entrances = np.argwhere(kinds[codes] == _FLOOR)[:1]
    if not len(entrances):
        raise ValueError("the map has nowhere to start: mark a cell S")
    return {
        "kinds": kinds.astype(np.uint8)[codes],
        "pays": pays[codes],
        "targets": targets.astype(np.int32)[codes],
        "entrances": np.ascontiguousarray(entrances),
    }


def _meaning(symbol: str, symbols: dict[str, int]) -> tuple[int, float]:
    """What kind of cell a symbol is, and what it pays."""
    if symbol in _SYMBOLS:
        return _SYMBOLS[symbol]
    jump = re.fullmatch(f"[A-Z]:({_NUMBER})", symbol)
    if jump or re.fullmatch(_NUMBER, symbol):
        if math.isfinite(pay := float(jump[1] if jump else symbol)):
            return _JUMP if jump else _EXIT, pay
    elif symbol.islower() and any(other.startswith(f"{symbol.upper()}:") for other in symbols):
        return _FLOOR, 0.0
    raise ValueError(
        f"the map has {symbol!r:.20}, but a cell is one of . # S G X, a number, or a jump such as "
        "A:10 with its landing a; put spaces between cells if any is wider than one character"
    )
