"""Models for the wide benchmark, written as a user would write them. No code was tuned on them."""

import enum
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

import planning


class Trade(enum.Enum):
    SELL = -1
    HOLD = 0
    BUY = 1


@dataclass(frozen=True)
class Market:
    charge: int
    price: int


@dataclass(frozen=True)
class Battery(planning.Model):
    """Buy power when it is cheap and sell it when it is dear. It has `size` states."""

    size: int = 100
    discount: float = 0.95

    def start(self):
        return Market(0, 2)

    def actions(self, state):
        return [trade for trade in Trade if 0 <= state.charge + trade.value < self.size // 5]

    def outcomes(self, state, trade):
        after = replace(state, charge=state.charge + trade.value)
        paid = -trade.value * (1.0 + state.price) - 0.01 * state.charge
        yield 0.5, after, paid
        yield 0.25, replace(after, price=min(state.price + 1, 4)), paid
        yield 0.25, replace(after, price=max(state.price - 1, 0)), paid


HEADINGS = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}


@dataclass(frozen=True)
class Sailing(planning.Model):
    """Cross a square lake of about `size` cells, against gusts that blow the boat back."""

    size: int = 100
    discount: float = 1.0

    @property
    def side(self):
        return int(math.sqrt(self.size))

    def start(self):
        return 0, 0

    def terminal(self, cell):
        return cell == (self.side - 1, self.side - 1)

    def actions(self, cell):
        yield from HEADINGS

    def outcomes(self, cell, heading):
        dx, dy = HEADINGS[heading]
        x = min(max(cell[0] + dx, 0), self.side - 1)
        y = min(max(cell[1] + dy, 0), self.side - 1)
        cost = 1.0 + (7 * x + 3 * y) % 4
        yield 0.85, (x, y), -cost
        yield 0.15, (max(cell[0] - 1, 0), cell[1]), -cost


@dataclass(frozen=True)
class Board:
    mine: int
    theirs: int
    turn: int


@dataclass(frozen=True)
class Clobber(planning.Model):
    """Take a neighbouring enemy stone, on 5 x 6 cells. Who cannot move loses."""

    value_range = (-1.0, 1.0)
    feature_count = 60

    def start(self):
        white = sum(1 << (7 * y + x) for y in range(5) for x in range(6) if (x + y) % 2 == 0)
        black = sum(1 << (7 * y + x) for y in range(5) for x in range(6) if (x + y) % 2 == 1)
        return Board(white, black, 0)

    def player(self, board):
        return board.turn

    def terminal(self, board):
        mine = board.mine
        return not (mine << 1 | mine >> 1 | mine << 7 | mine >> 7) & board.theirs

    def actions(self, board):
        for cell in range(35):
            if board.mine >> cell & 1:
                for target in (cell - 7, cell - 1, cell + 1, cell + 7):
                    if target >= 0 and board.theirs >> target & 1:
                        yield cell, target

    def step(self, board, move):
        cell, target = move
        after = Board(
            board.theirs ^ 1 << target, board.mine ^ 1 << cell | 1 << target, 1 - board.turn
        )
        return after, 1.0 if self.terminal(after) else 0.0

    def features(self, board):
        for y, x in itertools.product(range(5), range(6)):
            if board.mine >> (7 * y + x) & 1:
                yield 6 * y + x, 1.0
            elif board.theirs >> (7 * y + x) & 1:
                yield 30 + 6 * y + x, 1.0


@dataclass(frozen=True)
class Corridor(planning.Model):
    """Walk a ring of `size` cells by a noisy door sensor, and stop at cell 0."""

    size: int = 10
    discount: float = 0.9

    def starts(self):
        for cell in range(self.size):
            yield 1 / self.size, cell

    def actions(self, cell):
        return ["left", "right", "stop"]

    def outcomes(self, cell, action):
        if action == "stop":
            yield 1.0, (cell + self.size // 2) % self.size, 5.0 if cell == 0 else -5.0
        else:
            yield 0.9, (cell + (1 if action == "right" else -1)) % self.size, -0.1
            yield 0.1, cell, -0.1

    def observations(self, action, cell):
        door = cell % 3 == 0
        yield 0.85, int(door)
        yield 0.15, int(not door)


@dataclass(frozen=True)
class Pendulum(planning.Model):
    """Swing up and balance, with three torques."""

    discount: float = 0.95
    bounds = (-math.pi, -8.0), (math.pi, 8.0)
    max_episode_steps = 200

    def start(self):
        return 3.0, 0.0

    def actions(self, state):
        return -2, 0, 2

    def step(self, state, torque):
        angle, speed = state
        speed = float(np.clip(speed + 0.75 * math.sin(angle) + 0.15 * torque, -8.0, 8.0))
        angle = (angle + 0.05 * speed + math.pi) % (2 * math.pi) - math.pi
        return (angle, speed), -(angle**2 + 0.1 * speed**2)
