"""Time controls."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, Self

HANG_SECONDS = 30.0
"""With no clock and no timeout, a bot that gives no sign of life for this long has hung."""

_MOVES_TO_PLAN_FOR = 20
_SHORTEST_THOUGHT = 1e-4


@dataclass(frozen=True)
class Clock:
    """Each bot has `seconds` for the game and gains `increment` a move, or has `move_time` a move.

    A bot loses when it is more than `margin` seconds over.
    """

    seconds: float | None = None
    increment: float = 0.0
    move_time: float | None = None
    margin: float = 0.1

    def __post_init__(self) -> None:
        if (self.seconds is None) == (self.move_time is None) or (
            self.move_time and self.increment
        ):
            raise ValueError("a clock has either seconds and an increment, or a move time")
        for name, value in vars(self).items():
            check_seconds(f"a clock's {name}", value, zero=name in ("increment", "margin"))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "10+0.1": ten seconds for the game, and a tenth more for each move."""
        seconds, plus, increment = text.partition("+")
        try:
            parts = float(seconds), float(increment) if plus else 0.0
        except ValueError:
            raise ValueError(
                f"cannot read the clock {text!r}: give seconds and an increment, such as 10+0.1"
            ) from None
        return cls(*parts)

    @property
    def start(self) -> float:
        """What is on the clock before the first move."""
        return self.seconds or self.move_time or 0.0

    def allot(self, left: float) -> float:
        """How long to think, with `left` on the clock."""
        share = min(left / _MOVES_TO_PLAN_FOR + 0.8 * self.increment, left / 2)
        return self.move_time or max(share, _SHORTEST_THOUGHT)

    def after(self, left: float, used: float) -> float:
        """What is on the clock for the next move."""
        return self.move_time or left - used + self.increment


def check_seconds(name: str, value: Any, zero: bool = False) -> None:
    """Refuse a length of time that makes no sense. None passes."""
    real = isinstance(value, numbers.Real) and 0 <= value < math.inf  # type: ignore[operator]
    if value is not None and not (real and (zero or value)):
        raise ValueError(f"{name} must be a positive number of seconds, not {value!r}")
