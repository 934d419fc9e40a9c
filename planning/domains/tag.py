"""Tag, of Pineau, Gordon and Thrun (2003).

A robot hunts an opponent that it sees only when they share a cell. A move costs 1. Tagging pays 10
and ends the episode if the opponent is there, and otherwise costs 10. The opponent tends to flee.
"""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.model import Model
from planning.parameters import set_reals, whole
from planning.randomness import below

FLOOR = "#####...##/#####...##/#####...##/........../.........."
"""The published floor of 29 cells, in rows from the north."""

TAGGED = -1
MAX_CELLS = 1024

_STEPS = ((-1, 0), (1, 0), (0, 1), (0, -1))


class Move(enum.IntEnum):
    """An action."""

    NORTH = 0
    SOUTH = 1
    EAST = 2
    WEST = 3
    TAG = 4


class Chase(NamedTuple):
    """A state. Cells are numbered along the rows, from the south-west."""

    robot: int
    opponent: int
    """`TAGGED` at the end."""


@dataclass(frozen=True)
class Tag(Model):
    """The robot observes its own cell, or the number of cells if the opponent is in it too.

    Along each axis the opponent steps away from where the robot was with probability `flight / 2`,
    either way if they are level. A step into a wall stays put.
    """

    floor: str = FLOOR
    """Rows of `.` for a cell and `#` for a wall, separated by `/` or line ends."""
    flight: float = 0.8
    discount: float = 0.95
    places: NDArray[np.int64] = field(init=False, repr=False, compare=False)
    """Each cell's row and column."""
    beside: NDArray[np.int64] = field(init=False, repr=False, compare=False)
    """Where each move leads from each cell."""

    def __post_init__(self) -> None:
        rows = str(self.floor).replace("/", " ").split()
        places = [
            (row, column)
            for row in reversed(range(len(rows)))
            for column, mark in enumerate(rows[row])
            if mark == "."
        ]
        if set("".join(rows)) - set(".#") or not 1 <= len(places) <= MAX_CELLS:
            raise ValueError(f"floor must be rows of '.' and '#', with 1 to {MAX_CELLS} cells")
        set_reals(self, "flight", "discount", low=0, high=1)
        cell = {place: number for number, place in enumerate(places)}
        beside = [[cell.get((r + dr, c + dc), cell[r, c]) for dr, dc in _STEPS] for r, c in places]
        vars(self).update(places=np.array(places), beside=np.array(beside))
        self.places.setflags(write=False)
        self.beside.setflags(write=False)

    def starts(self) -> Iterator[tuple[float, Chase]]:
        cells = len(self.places)
        for pair in range(cells * cells):
            yield 1 / (cells * cells), Chase(pair // cells, pair % cells)

    def sample_start(self, rng: np.random.Generator) -> Chase:
        return Chase(below(rng, len(self.places)), below(rng, len(self.places)))

    def terminal(self, state: Chase) -> bool:
        return state.opponent == TAGGED

    def actions(self, state: Chase) -> Iterator[int]:
        yield Move.NORTH
        yield Move.SOUTH
        yield Move.EAST
        yield Move.WEST
        yield Move.TAG

    def outcomes(self, state: Chase, action: int) -> Iterator[tuple[float, Chase, float]]:
        robot, opponent = state
        if action == Move.TAG:
            caught = robot == opponent
            yield 1.0, Chase(robot, TAGGED if caught else opponent), 10.0 if caught else -10.0
            return
        moved = int(self.beside[robot, action + 0])
        yield 1 - self.flight, Chase(moved, opponent), -1.0
        for move in range(4):
            lead = self.places[opponent, move // 2] - self.places[robot, move // 2]
            lead *= _STEPS[move][move // 2]
            if lead >= 0:
                chance = self.flight / (2 if lead else 4)
                yield chance, Chase(moved, int(self.beside[opponent, move])), -1.0

    def observations(self, action: int, state: Chase) -> Iterator[tuple[float, int]]:
        yield 1.0, len(self.places) if state.robot == state.opponent else state.robot

    def remember(self, memory: int, state: Chase, action: int, observation: int) -> int:
        """The last action, from 1."""
        return action + 1

    def rollout_action(self, state: Chase, memory: int, rng: np.random.Generator) -> int:
        """Tag an opponent in view. Otherwise roam, seldom turning back or into a wall."""
        if memory and state.robot == state.opponent:
            return Move.TAG + 0
        move = 0
        for _ in range(8):
            move = below(rng, 4)
            if move ^ 1 != memory - 1 and self.beside[state.robot, move] != state.robot:
                break
        return move

    def validate(self, state: Chase) -> None:
        robot, opponent = state
        whole("the robot's cell", robot, 0, len(self.places) - 1)
        whole("the opponent's cell", opponent, TAGGED, len(self.places) - 1)

    def format_action(self, state: Chase, action: int) -> str:
        return Move(action).name.lower()
