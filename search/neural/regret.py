"""How much a network in training loses a move, as the game's own network sees it.

The error of TD updates is mostly luck, so it says little of strength. This measure only reports:
it has no bearing on the weights.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from planning.binding import bind
from planning.compiler import Struct, kernel, provides
from planning.model import Model
from planning.randomness import make_rng
from planning.rules import MAX_ACTIONS, Rules
from search.lookahead import action_value, begin, best_action
from search.neural.evaluator import NeuralEvaluator
from search.neural.network import Network

_POSITIONS = 1000


class Judge(Struct):
    """A game's own network, with positions from its games and their best values."""

    python_only = ("of", "regret")

    def __init__(self, game: Model, network: NeuralEvaluator) -> None:
        self._game, rules = game, bind(game)
        self.network, self.rng = network.new_network(game), make_rng(0)
        self.actions = rules.new_store(rules.action, MAX_ACTIONS)
        self.states = rules.new_store(rules.state, _POSITIONS)
        self.values: NDArray[np.float64] = np.zeros(_POSITIONS)
        self.count = 0

    @classmethod
    def of(cls, game: Model) -> Self | None:
        """The judge, if the game has a network of its own."""
        own = game.default_evaluator() if provides(game, "default_evaluator") else None  # type: ignore[attr-defined]
        return cls(game, own) if isinstance(own, NeuralEvaluator) else None

    def regret(self, network: NeuralEvaluator) -> float:
        """The mean value that a network's moves give up."""
        return _regret(bind(self._game), self, network.compile(self._game))


@kernel
def _regret(rules: Rules, judge: Judge, pupil: Network) -> float:
    state, lost = rules.sample_start(judge.rng), 0.0
    for _ in range(0 if judge.count else _POSITIONS):
        if not rules.terminal(state):
            best = best_action(rules, judge.network, state, judge.actions)
            judge.states[judge.count] = state
            judge.values[judge.count] = action_value(rules, judge.network, state, best)
            judge.count += 1
            state = rules.sample(state, best, judge.rng)[0]
        if rules.terminal(state):
            state = rules.sample_start(judge.rng)
    begin(judge.network)
    begin(pupil)  # its weights have changed since it last saw a position
    for index in range(judge.count):
        chosen = best_action(rules, pupil, judge.states[index], judge.actions)
        lost += judge.values[index] - action_value(
            rules, judge.network, judge.states[index], chosen
        )
    return max(lost / max(judge.count, 1), 0.0)
