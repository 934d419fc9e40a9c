"""Pig, the dice game.

A player rolls for as long as they dare, adding up the dice, and then holds to bank the total. A 1
ends the turn with nothing. The action is `ROLL` or `HOLD`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Final, NamedTuple

import numpy as np

from games import svg
from planning import IllegalActionError, Model
from planning.parameters import set_wholes
from planning.randomness import below

ROLL, HOLD = 0, 1
MAX_PLAYERS = 10
MAX_TARGET = 1_000_000

_FACES = 6
_BANDS = 10  # features cut the way to the target into this many parts


class Position(NamedTuple):
    """A Pig state."""

    scores: tuple[int, ...]
    """Banked points, starting with the player to move and going round the table."""
    total: int
    """The points of this turn, not yet banked."""
    turn: int


@dataclass(frozen=True)
class Pig(Model):
    """The first to reach `target` wins 1, which the others pay in equal parts.

    A turn starts with a roll, and a roll that reaches the target wins at once.
    """

    target: int = 100
    players: Final[int] = 2  # type: ignore[misc]
    prize: Final[tuple[float, ...]] = field(init=False, repr=False)
    """What each player gets when the first one wins."""
    value_range: ClassVar[tuple[float, float]] = (-1.0, 1.0)

    def __post_init__(self) -> None:
        set_wholes(self, target=(1, MAX_TARGET), players=(2, MAX_PLAYERS))
        others = self.players - 1
        object.__setattr__(self, "prize", (1.0, *[-1 / others] * others))

    @property
    def feature_count(self) -> int:
        return 4 + _BANDS * _BANDS

    def start(self) -> Position:
        return Position((0,) * self.players, 0, 0)

    def player(self, state: Position) -> int:
        return state.turn

    def terminal(self, state: Position) -> bool:
        return state.scores[0] + state.total >= self.target

    def actions(self, state: Position) -> Iterator[int]:
        yield ROLL
        if state.total:
            yield HOLD

    def outcomes(self, state: Position, action: int) -> Iterator[tuple[float, Position, Any]]:
        for face in range(1, 2 if action == HOLD else _FACES + 1):
            after, reward = self._play(state, action, face)
            yield 1.0 if action == HOLD else 1 / _FACES, after, reward

    def sample(
        self, state: Position, action: int, rng: np.random.Generator
    ) -> tuple[Position, Any]:
        return self._play(state, action, 1 + below(rng, _FACES))

    def random_action(self, state: Position, rng: np.random.Generator) -> int:
        return below(rng, 2 if state.total else 1)

    def _play(self, state: Position, action: int, face: int) -> tuple[Position, Any]:
        scores, total, turn = state
        if action == ROLL and face > 1:
            after = Position(scores, total + face, turn)
        else:
            banked = scores[0] + (total if action == HOLD else 0)
            after = Position(scores[1:] + (banked,), 0, (turn + 1) % self.players)  # noqa: RUF005
        won = self.terminal(after)
        if self.players == 2:
            return after, 1.0 if won else 0.0
        rewards = self.prize
        for seat in range(self.players):
            share = self.prize[(seat + self.players - turn) % self.players] if won else 0.0
            rewards = rewards[1:] + (share,)  # noqa: RUF005
        return after, rewards

    def features(self, state: Position) -> Iterator[tuple[int, float]]:
        """The race with the leading opponent, in fractions of the target and as a coarse grid."""
        banked, rival = state.scores[0], max(state.scores[1:])
        reach = min(banked + state.total, self.target - 1)
        yield 0, 1.0
        yield 1, banked / self.target
        yield 2, state.total / self.target
        yield 3, rival / self.target
        yield 4 + reach * _BANDS // self.target * _BANDS + rival * _BANDS // self.target, 1.0

    def validate(self, state: Position) -> None:
        scores, total, turn = state
        if len(scores) != self.players or turn not in range(self.players):
            raise ValueError(f"it needs a score for each of {self.players} players, and a turn")
        banked = min(scores) >= 0 and max(scores) < self.target
        if not banked or not 0 <= total < self.target + _FACES - scores[0]:
            raise ValueError(f"no game of Pig to {self.target} leads to these points")

    def parse(self, text: str) -> Position:
        """The position after dice and holds such as "4 6 hold 1", or one that `format` wrote."""
        words = re.sub(r"\s*\+\s*", "+", text).replace(",", " ").lower().split()
        if "+" not in text:
            state = self.start()
            for word in words:
                if word not in ("hold", *"123456"):
                    raise IllegalActionError(f"{word!r} is neither a die, 1 to 6, nor 'hold'")
                action = self.parse_action(state, "hold" if word == "hold" else "roll")
                state = self._play(state, action, 1 if word == "hold" else int(word))[0]
            return state
        if not re.fullmatch(r"(\d+ )*\d+\+\d+( \d+)*", " ".join(words)):
            raise ValueError(f"{text!r:.80} is not a position like {self.format(self.start())!r}")
        turn = next(seat for seat, word in enumerate(words) if "+" in word)
        words[turn], total = words[turn].split("+")
        state = Position(tuple(map(int, words[turn:] + words[:turn])), int(total), turn)
        self.validate(state)
        return state

    def format(self, state: Position) -> str:
        """The scores by seat. That of the player to move has the turn's total added: "12+5 30"."""
        scores, total, turn = state
        words = [f"{scores[0]}+{total}", *map(str, scores[1:])]
        return " ".join(words[-turn:] + words[:-turn])

    def draw(self, state: Position) -> str:
        scores = enumerate(self.format(state).split(), 1)
        return "\n".join(f"player {n}: {score.replace('+', ' + ')}" for n, score in scores)

    def draw_svg(self, state: Position) -> str:
        """A bar for each player, with the points that are not yet banked in a paler colour."""
        parts, scale = [], 7 / self.target
        for seat, score in enumerate(self.format(state).split()):
            banked, y = int(score.partition("+")[0]), 0.2 + 0.8 * seat
            reach = min(sum(map(int, score.split("+"))), self.target)
            bars = (self.target, "#ddd"), (reach, "#9bbcee"), (banked, "#2a5db0")
            parts += [svg.box(2, y, points * scale, 0.6, fill) for points, fill in bars]
            parts += [svg.text(1, y + 0.3, f"player {seat + 1}"), svg.text(10, y + 0.3, score)]
        return svg.picture(11, 0.2 + 0.8 * self.players, parts, self.format(state))

    def format_chance(self, state: Position, action: int, after: Position) -> str:
        if action == HOLD:
            return ""
        if after.turn != state.turn:
            return "a 1, which ends the turn with nothing"
        return f"a {after.total - state.total}, making {after.total}"

    def format_action(self, state: Position, action: int) -> str:
        return "hold" if action == HOLD else "roll"
