"""Cart-pole (Barto, Sutton and Anderson, 1983), with the dynamics of Gymnasium's CartPole-v1."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from planning.model import Model
from planning.parameters import real, whole
from planning.randomness import uniform

_TRACK = 2.4
_LEAN = 12 * 2 * math.pi / 360
_TICK = 0.02


class Cart(NamedTuple):
    """A cart-pole state. The angle is in radians from upright."""

    position: float
    velocity: float
    angle: float
    spin: float


@dataclass(frozen=True)
class CartPole(Model):
    """Push left or right, for 1 a step, until the pole leans 12° or the cart leaves the track."""

    gravity: float = 9.8
    cart_mass: float = 1.0
    pole_mass: float = 0.1
    half_length: float = 0.5
    force: float = 10.0
    discount: float = 0.99
    max_episode_steps: int = 500
    """Where learners truncate an episode."""

    bounds = (-_TRACK, -3.0, -_LEAN, -3.5), (_TRACK, 3.0, _LEAN, 3.5)

    def __post_init__(self) -> None:
        for name in ("gravity", "cart_mass", "pole_mass", "half_length", "force"):
            real(name, getattr(self, name), 0, above=True)
        whole("max_episode_steps", self.max_episode_steps, 1)

    def sample_start(self, rng: np.random.Generator) -> Cart:
        return Cart(_near_zero(rng), _near_zero(rng), _near_zero(rng), _near_zero(rng))

    def terminal(self, state: Cart) -> bool:
        return abs(state[0]) > _TRACK or abs(state[2]) > _LEAN

    def actions(self, state: Cart) -> Iterator[int]:
        yield from range(2)

    def step(self, state: Cart, action: int) -> tuple[Cart, float]:
        position, velocity, angle, spin = state
        cos, sin = math.cos(angle), math.sin(angle)
        mass, moment = self.pole_mass + self.cart_mass, self.pole_mass * self.half_length
        push = ((self.force if action == 1 else -self.force) + moment * (spin * spin) * sin) / mass
        inertia = self.half_length * (4.0 / 3.0 - self.pole_mass * (cos * cos) / mass)
        turning = (self.gravity * sin - cos * push) / inertia
        speeding = push - moment * turning * cos / mass
        after = Cart(
            position + _TICK * velocity,
            velocity + _TICK * speeding,
            angle + _TICK * spin,
            spin + _TICK * turning,
        )
        return after, 1.0

    def validate(self, state: Cart) -> None:
        for name, value in zip(Cart._fields, state, strict=True):
            real(f"the {name}", value)

    def format_action(self, state: Cart, action: int) -> str:
        return ("left", "right")[action]


def _near_zero(rng: np.random.Generator) -> float:
    return -0.05 + 0.1 * uniform(rng)
