"""The gambler's problem: Sutton and Barto, Reinforcement Learning (2018), example 4.3."""

from collections.abc import Iterator
from dataclasses import dataclass

from planning.model import Model
from planning.parameters import set_reals, whole
from planning.rules import MAX_ACTIONS


@dataclass(frozen=True)
class Gambler(Model):
    """The state is the capital and an action is a stake. A value is the chance of the goal."""

    p: float = 0.4
    """The chance of winning a bet."""
    goal: int = 100
    capital: int | None = None
    """At the start. By default, half of the goal."""
    discount: float = 1.0

    def __post_init__(self) -> None:
        set_reals(self, "p", "discount", low=0, high=1)
        whole("goal", self.goal, 2, MAX_ACTIONS)
        if self.capital is not None:
            whole("capital", self.capital, 1, self.goal - 1)

    def start(self) -> int:
        if self.capital is None:
            return self.goal // 2
        return self.capital

    def terminal(self, state: int) -> bool:
        return state == 0 or state == self.goal

    def actions(self, state: int) -> Iterator[int]:
        yield from range(1, min(state, self.goal - state) + 1)

    def outcomes(self, state: int, action: int) -> Iterator[tuple[float, int, float]]:
        yield self.p, state + action, 1.0 if state + action == self.goal else 0.0
        yield 1 - self.p, state - action, 0.0

    def validate(self, state: int) -> None:
        whole("the capital", state, 0, self.goal)
