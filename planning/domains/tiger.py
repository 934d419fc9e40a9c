"""The tiger problem of Kaelbling, Littman and Cassandra (1998)."""

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from planning.model import Model


class Side(enum.IntEnum):
    """Where the tiger is, or where it was heard."""

    TIGER_LEFT = 0
    TIGER_RIGHT = 1


class Choice(enum.IntEnum):
    """An action."""

    LISTEN = 0
    OPEN_LEFT = 1
    OPEN_RIGHT = 2


@dataclass(frozen=True)
class Tiger(Model):
    """A tiger is behind one door and treasure behind the other. Opening either starts afresh."""

    accuracy: float = 0.85
    """How often listening tells the truth."""
    listen: float = -1.0
    treasure: float = 10.0
    tiger: float = -100.0
    discount: float = 0.95

    def __post_init__(self) -> None:
        if not 0 <= self.accuracy <= 1:
            raise ValueError(f"accuracy must be between 0 and 1, not {self.accuracy!r}")
        if not math.isfinite(self.listen + self.treasure + self.tiger):
            raise ValueError("the rewards listen, treasure and tiger must be finite")

    def starts(self) -> Iterator[tuple[float, int]]:
        yield 0.5, Side.TIGER_LEFT
        yield 0.5, Side.TIGER_RIGHT

    def actions(self, state: int) -> Iterator[int]:
        yield Choice.LISTEN
        yield Choice.OPEN_LEFT
        yield Choice.OPEN_RIGHT

    def outcomes(self, state: int, action: int) -> Iterator[tuple[float, int, float]]:
        if action == Choice.LISTEN:
            yield 1.0, state, self.listen
        else:
            eaten = (action == Choice.OPEN_LEFT) == (state == Side.TIGER_LEFT)
            reward = self.tiger if eaten else self.treasure
            yield 0.5, Side.TIGER_LEFT, reward
            yield 0.5, Side.TIGER_RIGHT, reward

    def observations(self, action: int, state: int) -> Iterator[tuple[float, int]]:
        truthful = self.accuracy if action == Choice.LISTEN else 0.5
        left = truthful if state == Side.TIGER_LEFT else 1 - truthful
        yield left, Side.TIGER_LEFT
        yield 1 - left, Side.TIGER_RIGHT

    def remember(self, memory: int, state: int, action: int, observation: int) -> int:
        """How many more times the tiger has been heard on the left than on the right."""
        if action != Choice.LISTEN:
            return 0
        return memory + 1 if observation == Side.TIGER_LEFT else memory - 1

    def rollout_action(self, state: int, memory: int, rng: np.random.Generator) -> int:
        """Listen until one side leads by three."""
        if abs(memory) < 3:
            return Choice.LISTEN
        return Choice.OPEN_RIGHT if memory > 0 else Choice.OPEN_LEFT

    def validate(self, state: int) -> None:
        if state not in (Side.TIGER_LEFT, Side.TIGER_RIGHT):
            raise ValueError(f"the tiger is at 0 (left) or 1 (right), not {state!r}")

    def format(self, state: int) -> str:
        return _name(Side(state))

    def format_action(self, state: int, action: int) -> str:
        return _name(Choice(action))


def _name(member: enum.Enum) -> str:
    return member.name.lower().replace("_", "-")
