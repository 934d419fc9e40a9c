"""A thermostat that weighs comfort against fuel and the wear of switching."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from planning.model import Model
from planning.parameters import set_reals, whole

Room = tuple[int, int]
"""The temperature, and the heater's setting."""


class Heater(enum.IntEnum):
    """The setting for the next period."""

    OFF = 0
    ON = 1


@dataclass(frozen=True)
class Thermostat(Model):
    """The room warms a degree with the heater on and cools a degree with it off, most of the time.

    Each period costs the squared distance from `target`. There is no end, so it also suits the
    average criterion.
    """

    target: int = 20
    coldest: int = 10
    warmest: int = 30
    response: float = 0.7
    """The chance that the temperature moves in a period."""
    fuel_cost: float = 1.0
    switch_cost: float = 3.0
    discount: float = 0.95

    def __post_init__(self) -> None:
        whole("coldest", self.coldest, -(1 << 20), 1 << 20)
        whole("warmest", self.warmest, self.coldest, 1 << 20)
        whole("target", self.target, self.coldest, self.warmest)
        set_reals(self, "fuel_cost", "switch_cost")
        set_reals(self, "response", "discount", low=0, high=1)

    def start(self) -> Room:
        return self.coldest, 0

    def actions(self, state: Room) -> Iterator[Heater]:
        yield Heater.OFF
        yield Heater.ON

    def outcomes(self, state: Room, action: int) -> Iterator[tuple[float, Room, float]]:
        temperature, was = state
        setting = int(action)
        cost = (temperature - self.target) ** 2 + self.fuel_cost * setting
        cost += self.switch_cost if setting != was else 0.0
        moved = min(max(temperature + 2 * setting - 1, self.coldest), self.warmest)
        yield self.response, (moved, setting), -cost
        yield 1 - self.response, (temperature, setting), -cost

    def validate(self, state: Room) -> None:
        temperature, heater = state
        whole("the temperature", temperature, self.coldest, self.warmest)
        whole("the heater's setting", heater, 0, 1)

    def format_action(self, state: Room, action: int) -> str:
        return Heater(action).name.lower()
