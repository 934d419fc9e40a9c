"""A quiz show: each question is harder and worth more, and one miss loses everything."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from planning.model import Model
from planning.parameters import real, set_reals, whole


class Choice(enum.IntEnum):
    """What the contestant may do before each question."""

    QUIT = 0
    ANSWER = 1


@dataclass(frozen=True)
class QuizShow(Model):
    """The state is the next question, from 0. One past the last, the show is over."""

    chances: Sequence[float] = (0.9, 0.75, 0.5, 0.1)
    """Of answering each question correctly."""
    prizes: Sequence[float] = (100.0, 1_000.0, 10_000.0, 50_000.0)
    """They add up, and are paid on leaving."""
    discount: float = 1.0

    def __post_init__(self) -> None:
        lists = all(hasattr(part, "__len__") for part in (self.chances, self.prizes))
        if not lists or not 0 < len(self.chances) == len(self.prizes):
            raise ValueError("chances and prizes must be lists with one number for each question")
        for chance, prize in zip(self.chances, self.prizes, strict=True):
            real("a chance", chance, 0, 1)
            real("a prize", prize)
        for name in ("chances", "prizes"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        set_reals(self, "discount", low=0, high=1)

    def start(self) -> int:
        return 0

    def terminal(self, state: int) -> bool:
        return state == len(self.prizes)

    def actions(self, state: int) -> Iterator[Choice]:
        yield Choice.QUIT
        yield Choice.ANSWER

    def outcomes(self, state: int, action: int) -> Iterator[tuple[float, int, float]]:
        over = len(self.prizes)
        if action == Choice.QUIT:
            yield 1.0, over, self.winnings(state)
        else:
            yield self.chances[state], state + 1, self.winnings(over) if state + 1 == over else 0.0
            yield 1 - self.chances[state], over, 0.0

    def winnings(self, answered: int) -> float:
        """The prize money after so many right answers."""
        total = 0.0
        for question in range(answered):
            total += self.prizes[question]
        return total

    def validate(self, state: int) -> None:
        whole("the question", state, 0, len(self.prizes))

    def format_action(self, state: int, action: int) -> str:
        return Choice(action).name.lower()
