"""Mountain car (Moore, 1990), with the dynamics of Gymnasium's MountainCar-v0."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from planning.model import Model
from planning.parameters import real
from planning.randomness import uniform

_LEFT, _GOAL, _RIGHT = -1.2, 0.5, 0.6
_TOP_SPEED = 0.07


class Car(NamedTuple):
    """A mountain car state."""

    position: float
    velocity: float


@dataclass(frozen=True)
class MountainCar(Model):
    """Rock a weak car up the right-hand hill, at -1 a step. Actions: left, coast, right."""

    force: float = 0.001
    gravity: float = 0.0025
    discount: float = 1.0

    bounds = (_LEFT, -_TOP_SPEED), (_RIGHT, _TOP_SPEED)

    def __post_init__(self) -> None:
        real("force", self.force, 0, 1, above=True)
        real("gravity", self.gravity, 0, 1)

    def sample_start(self, rng: np.random.Generator) -> Car:
        return Car(-0.6 + 0.2 * uniform(rng), 0.0)

    def terminal(self, state: Car) -> bool:
        return state[0] >= _GOAL and state[1] >= 0

    def actions(self, state: Car) -> Iterator[int]:
        yield from range(3)

    def step(self, state: Car, action: int) -> tuple[Car, float]:
        position, velocity = state
        velocity += (action - 1) * self.force - math.cos(3 * position) * self.gravity
        velocity = min(max(velocity, -_TOP_SPEED), _TOP_SPEED)
        position = min(max(position + velocity, _LEFT), _RIGHT)
        return Car(position, 0.0 if position == _LEFT and velocity < 0 else velocity), -1.0

    def validate(self, state: Car) -> None:
        position, velocity = state
        slack = 1e-6  # observations in float32 lie just outside the bounds
        real("the position", position, _LEFT - slack, _RIGHT + slack)
        real("the velocity", velocity, -_TOP_SPEED - slack, _TOP_SPEED + slack)

    def format_action(self, state: Car, action: int) -> str:
        return ("left", "coast", "right")[action]
