"""How much a network in training loses a move, as the game's own evaluator sees it.

The error of TD updates is mostly luck, so it says little of strength. This measure only reports:
it has no bearing on the weights.
"""

from typing import Self

import numpy as np

from planning.binding import bind
from planning.compiler import kernel, provides
from planning.model import Model
from planning.randomness import make_rng
from planning.rules import MAX_ACTIONS, Rules, Store
from search.evaluators import Compiled
from search.lookahead import action_value, begin, best_action
from search.neural.evaluator import NeuralEvaluator

_POSITIONS = 1000


class Judge:
    """A game's own network, which asks a pupil about the positions of its own games."""

    def __init__(self, game: Model, network: NeuralEvaluator) -> None:
        self.game, self.rules, self.network = game, bind(game), network.compile(game)
        self.actions = self.rules.new_store(self.rules.action, MAX_ACTIONS)

    @classmethod
    def of(cls, game: Model) -> Self | None:
        """The judge, if the game has a network of its own."""
        own = game.default_evaluator() if provides(game, "default_evaluator") else None  # type: ignore[attr-defined]
        return cls(game, own) if isinstance(own, NeuralEvaluator) else None

    def regret(self, network: NeuralEvaluator) -> float:
        """The mean value that a network's moves give up."""
        rules, pupil = self.rules, network.compile(self.game)
        return _regret(rules, self.network, pupil, self.actions, make_rng(0))


@kernel
def _regret(
    rules: Rules, judge: Compiled, pupil: Compiled, actions: Store, rng: np.random.Generator
) -> float:
    lost, state = 0.0, rules.sample_start(rng)
    for _ in range(_POSITIONS):
        if not rules.terminal(state):
            begin(judge)
            begin(pupil)
            best, chosen = (
                best_action(rules, judge, state, actions),
                best_action(rules, pupil, state, actions),
            )
            lost += action_value(rules, judge, state, best) - action_value(
                rules, judge, state, chosen
            )
            state = rules.sample(state, best, rng)[0]
        if rules.terminal(state):
            state = rules.sample_start(rng)
    return max(lost / _POSITIONS, 0.0)
