"""Backgammon for money, without the cube. A gammon counts 2 points and a backgammon 3."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from games.backgammon import drawing, identifiers, notation
from games.backgammon.board import (
    OPENING,
    UNROLLED,
    Position,
    from_counts,
    is_over,
    points_lost,
    turned,
    with_dice,
)
from games.backgammon.features import (
    CLASSIC_COUNT,
    EXPERT_COUNT,
    Features,
    board_units,
    changed_expert,
    changed_points,
    classic,
    expert,
)
from games.backgammon.moves import ROLL, played, plays
from games.weights import shipped_network
from planning import Model
from planning.compiler import options
from planning.randomness import Seed, below
from search import NeuralEvaluator

_MEN = [{6: 5, 8: 3, 13: 5, 24: 2}.get(point, 0) for point in range(26)]
START = from_counts(_MEN, _MEN, OPENING, 0)


@dataclass(frozen=True)
class Backgammon(Model):
    """An action is a whole turn's play, and its outcomes are the opponent's rolls.

    `start`, `apply` and `afterstate` stop before the dice. Such a state has one action, "roll".
    """

    value_range: ClassVar[tuple[float, float]] = (-3.0, 3.0)
    results: ClassVar[tuple[float, ...]] = (-3.0, -2.0, -1.0, 1.0, 2.0, 3.0)
    move_filter: ClassVar[tuple[int, int, float]] = (8, 1, 0.16)
    feature_count: ClassVar[int] = EXPERT_COUNT
    classic_feature_count: ClassVar[int] = CLASSIC_COUNT
    player_names: ClassVar[tuple[str, str]] = ("X", "O")
    python_only = (*Model.python_only, "name_chances", "xgid")

    def start(self) -> Position:
        return START

    def starts(self) -> Iterator[tuple[float, Position]]:
        for chance, state, _ in self.outcomes(START, ROLL):
            yield chance, state

    def player(self, state: Position) -> int:
        return state.turn

    def terminal(self, state: Position) -> bool:
        return is_over(state)

    def actions(self, state: Position) -> Iterator[int]:
        if state.dice <= OPENING:
            yield ROLL
        else:
            yield from plays(state)

    @options(inline=True)
    def afterstate(self, state: Position, action: int) -> tuple[Position, float]:
        if action == ROLL:
            return state, 0.0
        after = turned(played(state, action))
        return after, points_lost(after) if is_over(after) else 0.0

    def outcomes(self, state: Position, action: int) -> Iterator[tuple[float, Position, float]]:
        after, reward = self.afterstate(state, action)
        if is_over(after):
            yield 1.0, after, reward
            return
        for one in range(1, 7):
            for other in range(1, 7):
                if after.dice == OPENING:
                    if one != other:
                        yield 1 / 30, _rolled(after, one, other), 0.0
                elif one >= other:
                    yield (1 if one == other else 2) / 36, _rolled(after, one, other), 0.0

    def sample(
        self, state: Position, action: int, rng: np.random.Generator
    ) -> tuple[Position, float]:
        after, reward = self.afterstate(state, action)
        if is_over(after):
            return after, reward
        throw = below(rng, 36)
        while after.dice == OPENING and throw % 7 == 0:
            throw = below(rng, 36)
        return _rolled(after, 1 + throw // 6, 1 + throw % 6), 0.0

    def features(self, state: Position) -> Features:
        yield from expert(state)

    def changed_features(self, before: Position, after: Position) -> Features:
        yield from changed_expert(before, after)

    def classic_features(self, state: Position) -> Features:
        yield from classic(state)

    def changed_classic_features(self, before: Position, after: Position) -> Features:
        yield from board_units(after, changed_points(before, after), 0, 1)

    def default_evaluator(self) -> NeuralEvaluator:
        return shipped_network("backgammon")

    def network_presets(self) -> dict[str, dict[str, Any]]:
        """Settings for `search.train_network`. The dice explore, so no move is random."""
        return {
            "strong": {
                "hidden": (256, 64, 32),
                "alpha": 0.005,
                "settling": 20_000,
                "lam": 0.3,
                "epsilon": 0.0,
                "batch": 2048,
                "games_per_round": 256,
            },
            "classic": {
                "inputs": "classic_features",
                "hidden": (80,),
                "activation": "sigmoid",
                "optimiser": "sgd",
                "alpha": 0.05,
                "lam": 0.7,
                "epsilon": 0.0,
            },
        }

    def apply(self, state: Position, action: Any, seed: Seed = None) -> Position:
        """The position after a play, with the opponent about to roll; or after "roll", the dice."""
        self.validate(state)
        legal = self.legal_action(state, action)
        if legal == ROLL:
            return Model.apply(self, state, legal, seed)  # type: ignore[no-any-return]
        return self.afterstate(state, legal)[0]

    def validate(self, state: Position) -> None:
        identifiers.validate(state)
        if state.dice == OPENING and tuple(state) != START:
            raise ValueError("only the starting position can wait for the opening roll")

    def parse(self, text: str) -> Position:
        """A Position ID or an XGID, with or without dice, as in "4HPwATDgc/ABMA 41"."""
        state = identifiers.parse(text, START)
        return START if state == with_dice(START, UNROLLED) else state

    def format(self, state: Position) -> str:
        """The Position ID, and the dice if they have been rolled."""
        return f"{identifiers.position_id(state)} {identifiers.dice_text(state)}".strip()

    def xgid(self, state: Position) -> str:
        """The XGID, which also says who is to move."""
        return identifiers.xgid(state)

    def format_action(self, state: Position, action: int) -> str:
        return notation.format_play(state, action)

    def parse_action(self, state: Position, text: str) -> int:
        action = notation.find_play(state, text, list(self._legal(state, text)))
        if action is None:
            raise self._illegal(state, text)
        return action

    def format_chance(self, state: Position, action: int, after: Position) -> str:
        dice = "-".join(identifiers.dice_text(after))
        return dice and f"{self.player_names[after.turn]} rolls {dice}"

    def name_chances(self, chances: Mapping[float, float]) -> dict[str, float]:
        """What `search.chances` gives, as players quote it: each chance includes the rarer ones."""
        least = {"win": 1, "gammon": 2, "backgammon": 3, "lose_gammon": -2, "lose_backgammon": -3}
        return {
            name: sum(chance for result, chance in chances.items() if result / points >= 1)
            for name, points in least.items()
        }

    def draw(self, state: Position) -> str:
        return drawing.as_text(state)

    def draw_svg(self, state: Position) -> str:
        return drawing.as_svg(state)


def _rolled(state: Position, one: int, other: int) -> Position:
    """At the opening each side throws one die, and the higher plays both."""
    if state.dice == OPENING and other > one:
        state = turned(state)
    return with_dice(state, 8 * max(one, other) + min(one, other))
