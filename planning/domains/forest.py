"""Forest management: let a stand grow old, at the risk of fire, or cut it."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from planning.model import Model
from planning.parameters import set_reals, whole


class Plan(enum.IntEnum):
    """What to do with the stand this period."""

    WAIT = 0
    CUT = 1


@dataclass(frozen=True)
class Forest(Model):
    """The state is the stand's age class. Cutting pays 1, but nothing in the youngest class."""

    states: int = 3
    fire: float = 0.1
    wait_reward: float = 4.0
    """For leaving the oldest class standing."""
    cut_reward: float = 2.0
    """For cutting the oldest class."""
    discount: float = 0.9

    def __post_init__(self) -> None:
        whole("states", self.states, 2, 1 << 30)
        set_reals(self, "wait_reward", "cut_reward")
        set_reals(self, "fire", "discount", low=0, high=1)

    def start(self) -> int:
        return 0

    def actions(self, state: int) -> Iterator[Plan]:
        yield Plan.WAIT
        yield Plan.CUT

    def outcomes(self, state: int, action: int) -> Iterator[tuple[float, int, float]]:
        oldest = self.states - 1
        if action == Plan.CUT:
            yield 1.0, 0, self.cut_reward if state == oldest else min(state, 1.0)
        else:
            reward = self.wait_reward if state == oldest else 0.0
            yield self.fire, 0, reward
            yield 1 - self.fire, min(state + 1, oldest), reward

    def validate(self, state: int) -> None:
        whole("the age class", state, 0, self.states - 1)

    def format_action(self, state: int, action: int) -> str:
        return Plan(action).name.lower()
