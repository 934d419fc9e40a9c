"""One hole of golf as a shortest path: choose clubs so as to take the fewest strokes."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from planning.model import Model
from planning.parameters import set_reals, whole


class Club(enum.IntEnum):
    """The bag."""

    PUTTER = 0
    WEDGE = 1
    IRON = 2
    DRIVER = 3


_REACH = (15, 90, 170, 250)
"""How far each club can be aimed, in yards."""
_SCATTER = (0, 4, 12, 25)
"""How far long or short each may land, uniformly."""


@dataclass(frozen=True)
class Golf(Model):
    """The state is the yards left to the hole. Each stroke costs 1.

    A club is aimed at the hole, or as far as it reaches. A putt from d yards drops with chance
    1 / d, and otherwise stops a yard away. A ball in the water costs another stroke, and is played
    again from where it was.
    """

    length: int = 420
    water_from: int = 150
    """The water covers these yards from the hole."""
    water_to: int = 185
    discount: float = 1.0

    def __post_init__(self) -> None:
        whole("length", self.length, 1, 1 << 20)
        whole("water_from", self.water_from, 2, 1 << 20)
        whole("water_to", self.water_to, self.water_from, 1 << 20)
        set_reals(self, "discount", low=0, high=1)

    def start(self) -> int:
        return self.length

    def terminal(self, state: int) -> bool:
        return state == 0

    def actions(self, state: int) -> Iterator[Club]:
        yield from (Club.PUTTER, Club.WEDGE, Club.IRON, Club.DRIVER)

    def outcomes(self, state: int, action: int) -> Iterator[tuple[float, int, float]]:
        reach, scatter = _REACH[int(action)], _SCATTER[int(action)]
        if action == Club.PUTTER and state <= reach:
            yield 1 / state, 0, -1.0
            yield 1 - 1 / state, 1, -1.0
            return
        for error in range(-scatter, scatter + 1):
            left = max(abs(state - min(state, reach) - error), 1)  # only a putt drops
            wet = self.water_from <= left <= self.water_to
            yield 1 / (2 * scatter + 1), state if wet else left, -2.0 if wet else -1.0

    def validate(self, state: int) -> None:
        whole("the yards to the hole", state, 0, max(self.length, _SCATTER[-1]))

    def format_action(self, state: int, action: int) -> str:
        return Club(action).name.lower()
