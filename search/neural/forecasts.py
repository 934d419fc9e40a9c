"""A network's forecasts, backed up through moves and dice as values are."""

from typing import Any

import numpy as np

from planning.compiler import Struct, fold, options
from planning.compiler.store import conform
from planning.errors import ModelError
from planning.rules import MAX_ACTIONS, Rules
from search.lookahead import best_action, successors
from search.neural.network import OUTPUTS, Floats, Network


class Forecaster(Struct):
    """Sums forecasts in `total`, as `player` sees them."""

    def __init__(self, rules: Rules, network: Network) -> None:
        self.network, self.player = network, 0
        self.actions = rules.new_store(rules.action, MAX_ACTIONS)
        self.total = np.zeros(OUTPUTS, np.float32)

    def begin(self, player: int) -> None:
        self.player = player
        for lane in range(OUTPUTS):
            self.total[lane] = 0.0

    def add(self, forecast: Floats, player: int, weight: float) -> None:
        """Add a forecast that was made for `player`."""
        results = self.network.results
        if not results:
            self.total[0] += (weight if player == self.player else -weight) * forecast[0]
        for lane in range(results):
            mirrored = lane if player == self.player else results - 1 - lane
            self.total[mirrored] += weight * forecast[lane]

    def add_reward(self, reward: float, over: bool, weight: float) -> None:
        network = self.network
        if not network.results:
            self.total[0] += weight * reward
            return
        known = not over and reward == 0
        for lane in range(network.results if over else 0):
            if network.worth[lane] == np.float32(reward):
                self.total[lane] += weight
                known = True
        if not known:
            raise ModelError("a game that lists its results must pay one at its end, and no sooner")

    @options(inline=False)
    def add_action(self, rules: Rules, state: Any, action: Any, weight: float) -> None:
        """Add what the network expects of an action."""
        start = rules, self, rules.player(state), weight
        fold(_add_successor, successors(rules, state, action), start)

    @options(inline=False)
    def choose(self, rules: Rules, state: Any) -> Any:
        return best_action(rules, self.network, state, self.actions)

    def add_best(self, rules: Rules, state: Any, weight: float) -> Any:
        """Add what the network expects of the best action, and give that action."""
        action = self.choose(rules, state)
        self.add_action(rules, state, action, weight)
        return action

    def add_replies(self, rules: Rules, state: Any, action: Any, weight: float, paid: bool) -> None:
        """Add the best action after each outcome of an action.

        Unless `paid`, the action's own reward and discount are left out, as for its afterstate.
        """
        start = rules, self, rules.player(state), weight, paid
        fold(_add_reply, rules.model.outcomes(state, action), start)


@options(inline=True)
def _add_successor(
    adding: tuple[Rules, Forecaster, int, float], successor: tuple[float, Any, Any]
) -> tuple[Rules, Forecaster, int, float]:
    rules, forecaster, mover, weight = adding
    weight, after = weight * successor[0], conform(rules.state, successor[1])
    reward = rules.reward_to(forecaster.player, mover, conform(rules.reward, successor[2]))
    forecaster.add_reward(reward, rules.terminal(after), weight)
    if not rules.terminal(after):
        network = forecaster.network
        network.next_value(rules, after)
        forecaster.add(network.forecast, rules.player(after), weight * rules.model.discount)
    return adding


@options(inline=True)
def _add_reply(
    adding: tuple[Rules, Forecaster, int, float, bool], outcome: tuple[float, Any, Any]
) -> tuple[Rules, Forecaster, int, float, bool]:
    rules, forecaster, mover, weight, paid = adding
    weight, state = weight * outcome[0], conform(rules.state, outcome[1])
    reward = rules.reward_to(forecaster.player, mover, conform(rules.reward, outcome[2]))
    forecaster.add_reward(reward if paid else 0.0, rules.terminal(state), weight)
    if not rules.terminal(state):
        forecaster.add_best(rules, state, weight * (rules.model.discount if paid else 1.0))
    return adding
