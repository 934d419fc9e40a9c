"""Cliff walking: Sutton and Barto, *Reinforcement Learning* (2018), example 6.6."""

from collections.abc import Iterator
from dataclasses import dataclass

from planning.domains.mazes import MOVES, Cell, check_cell, moved
from planning.model import Model
from planning.parameters import whole


@dataclass(frozen=True)
class CliffWalking(Model):
    """Cross from the bottom left to the bottom right, at -1 a step.

    The cells between them are the cliff, which costs 100 and leads back to the start. A state is
    (row, column). Actions are numbered as in Gymnasium: up, right, down, left.
    """

    rows: int = 4
    columns: int = 12
    discount: float = 1.0

    def __post_init__(self) -> None:
        whole("rows", self.rows, 2, 1 << 20)
        whole("columns", self.columns, 2, 1 << 20)

    def start(self) -> Cell:
        return self.rows - 1, 0

    def terminal(self, state: Cell) -> bool:
        return state[0] == self.rows - 1 and state[1] == self.columns - 1

    def actions(self, state: Cell) -> Iterator[int]:
        yield from range(4)

    def step(self, state: Cell, action: int) -> tuple[Cell, float]:
        row, column = moved(state, action, self.rows, self.columns)
        if row == self.rows - 1 and 0 < column < self.columns - 1:
            return self.start(), -100.0
        return (row, column), -1.0

    def validate(self, state: Cell) -> None:
        check_cell(state, self.rows, self.columns)

    def format_action(self, state: Cell, action: int) -> str:
        return MOVES[action]
