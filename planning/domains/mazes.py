"""The mazes of Sutton and Barto, *Reinforcement Learning* (2018), chapter 8.

A state is (row, column), from the top left. Reaching the goal pays 1 and ends the episode.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from planning.model import Model
from planning.parameters import real, whole

Cell = tuple[int, int]

MOVES = ("up", "right", "down", "left")
_NEVER = 1 << 62
_WALL, _GOAL = b"#G"
_DYNA = ".......#G/..#....#./S.#....#./..#....../.....#.../........."
_ROOMS = "........G/........./........./{}/........./...S....."


def moved(cell: Cell, action: int, rows: int, columns: int) -> Cell:
    """The neighbour in the direction `MOVES[action]`, or the same cell at an edge."""
    row = cell[0] + (action == 2) - (action == 0)
    column = cell[1] + (action == 1) - (action == 3)
    return min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)


def check_cell(cell: Any, rows: int, columns: int) -> None:
    """Refuse what is not a cell of the grid."""
    if np.shape(cell) != (2,):
        raise ValueError(f"a state is (row, column), not {cell!r:.80}")
    whole("the row", cell[0], 0, rows - 1)
    whole("the column", cell[1], 0, columns - 1)


@dataclass(frozen=True, eq=False)
class Maze(Model):
    """Four moves on a grid of `#`, `.`, `S` and `G`. A move into a wall stays put.

    After `changes_at` real steps, a learner finds the walls of `later` instead. To every other
    planner the maze is its first layout, and `changed()` is its second.
    """

    cells: NDArray[np.uint8] = field(repr=False)
    origin: Cell
    discount: float = 0.95
    # Not None, so that every maze shares one compiled type.
    later: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((0, 0), np.uint8), repr=False)
    changes_at: int = _NEVER

    python_only = (*Model.python_only, "changed")

    def __post_init__(self) -> None:
        check_cell(self.origin, *self.cells.shape)
        if self.later.size and self.later.shape != self.cells.shape:
            raise ValueError("both layouts of a maze must have one shape")
        object.__setattr__(self, "discount", real("discount", self.discount, 0, 1))

    def start(self) -> Cell:
        return self.origin

    def terminal(self, state: Cell) -> bool:
        return bool(self.cells[state[0], state[1]] == _GOAL)

    def actions(self, state: Cell) -> Iterator[int]:
        yield from range(4)

    def step(self, state: Cell, action: int) -> tuple[Cell, float]:
        after = moved(state, action, self.cells.shape[0], self.cells.shape[1])
        cell = self.cells[after[0], after[1]]
        return state if cell == _WALL else after, 1.0 if cell == _GOAL else 0.0

    def changed(self) -> Self:
        """The maze once its walls have moved."""
        return replace(self, cells=self.later, changes_at=_NEVER) if self.later.size else self

    def validate(self, state: Cell) -> None:
        check_cell(state, *self.cells.shape)

    def format_action(self, state: Cell, action: int) -> str:
        return MOVES[action]

    def draw(self, state: Cell) -> str:
        cells = self.cells.copy()
        cells[state[0], state[1]] = ord("@")
        return "\n".join(row.tobytes().decode() for row in cells)


def _cells(layout: str) -> NDArray[np.uint8]:
    return np.array([list(row.encode()) for row in layout.split("/")], np.uint8)


def dyna_maze(scale: int = 1, discount: float = 0.95) -> Maze:
    """Example 8.1: 47 cells, 14 steps. `scale` splits each cell into `scale` by `scale`."""
    scale = whole("scale", scale, 1, 2000)
    return Maze(_cells(_DYNA).repeat(scale, 0).repeat(scale, 1), (2 * scale, 0), discount)


def blocking_maze(changes_at: int = 1000, discount: float = 0.95) -> Maze:
    """Example 8.2: the path of 10 steps closes, and one of 16 opens."""
    return _changing("########.", ".########", changes_at, discount)


def shortcut_maze(changes_at: int = 3000, discount: float = 0.95) -> Maze:
    """Example 8.3: a path of 10 steps opens beside the one of 16."""
    return _changing(".########", ".#######.", changes_at, discount)


def _changing(wall: str, later: str, changes_at: int, discount: float) -> Maze:
    before, after = _cells(_ROOMS.format(wall)), _cells(_ROOMS.format(later))
    return Maze(before, (5, 3), discount, after, whole("changes_at", changes_at, 0))
