"""The random walk: Sutton and Barto, *Reinforcement Learning* (2018), examples 6.2 and 7.1."""

from collections.abc import Iterator
from dataclasses import dataclass

from planning.model import Model
from planning.parameters import real, whole


@dataclass(frozen=True)
class RandomWalk(Model):
    """States 1 to `states` in a row, with one action: a fair step left or right, from the middle.

    Leaving by the right end pays 1, and by the left end `left_reward`.
    """

    states: int = 19
    left_reward: float = -1.0
    discount: float = 1.0

    def __post_init__(self) -> None:
        whole("states", self.states, 1)
        real("left_reward", self.left_reward)

    @property
    def bounds(self) -> tuple[tuple[float], tuple[float]]:
        """The least and greatest state, for tile coding."""
        return (0.0,), (self.states + 1.0,)

    def start(self) -> int:
        return (self.states + 1) // 2

    def terminal(self, state: int) -> bool:
        return state == 0 or state > self.states

    def actions(self, state: int) -> Iterator[int]:
        yield 0

    def outcomes(self, state: int, action: int) -> Iterator[tuple[float, int, float]]:
        yield 0.5, state - 1, float(self.left_reward) if state == 1 else 0.0
        yield 0.5, state + 1, 1.0 if state == self.states else 0.0

    def validate(self, state: int) -> None:
        whole("a state", state, 0, self.states + 1)
