"""Self-play games that yield positions and their TD(λ) targets (Sutton, 1988; Tesauro, 1995).

The positions are afterstates where the game has them. A position's target is the network's
forecast after the best action there. With λ, the errors of later positions are added to it, which
is the forward view of eligibility traces: the same updates, with no trace for each weight.
"""

import math
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget
from planning.compiler import Struct, kernel, provides
from planning.compiler.lanes import load, store
from planning.compiler.primitives import mix, restart
from planning.compiler.store import digest
from planning.randomness import make_rng, uniform
from planning.rules import Rules, Store, grown
from search.lookahead import action_value, begin
from search.neural.forecasts import Forecaster
from search.neural.network import OUTPUTS, Floats, Network
from search.training.self_play import LONGEST_GAME

_FADED = 1e-4  # a discount this deep leaves nothing that matters at the start


class Table(Struct):
    """Where one thread plays its games, and the record of them."""

    expected: Final[bool]
    """Whether an afterstate's target is the mean over all of its outcomes, or the one drawn."""
    python_only = ("play",)

    def __init__(
        self, rules: Rules, network: Network, key: int, expected: bool, lam: float, epsilon: float,
        temperature: float,
    ) -> None:  # fmt: skip
        self.forecaster, self.rng, self.key = Forecaster(rules, network), make_rng(0), key
        self.expected = expected and provides(rules.source, "afterstate")
        self.lam, self.epsilon, self.temperature = lam, epsilon, temperature
        discount = float(rules.source.discount)
        fading = math.log(_FADED, max(discount, _FADED)) if discount < 1 else LONGEST_GAME
        self.longest = min(int(fading) + 2, LONGEST_GAME)
        """Where an episode is cut off. The last position's forecast stands for the rest."""
        self.positions = rules.new_store(rules.state, 2 * LONGEST_GAME)
        self.targets = np.zeros(2 * LONGEST_GAME * OUTPUTS, np.float32)
        self.count = 0
        # For each position of the game in progress: the forecast, and the weight of its error in
        # the target of the position before.
        self.forecasts = np.zeros(LONGEST_GAME * OUTPUTS, np.float32)
        self.carries = np.zeros(LONGEST_GAME)

    def play(self, rules: Rules, first: int, last: int, budget: Budget) -> tuple[Store, Floats]:
        """The positions of the games with these numbers, and their targets, until the next call."""
        self.count = 0
        while True:
            first = _play_games(rules, self, first, last, budget)
            if first == last or budget.halted():
                break
            self.positions = grown(self.positions, 2 * len(self.positions))
            self.targets = np.resize(self.targets, 2 * len(self.targets))
        rows = self.positions if rules.interpreted else self.positions.words
        return rows[: self.count], self.targets[: self.count * OUTPUTS]


@kernel
def _play_games(rules: Rules, table: Table, first: int, last: int, budget: Budget) -> int:
    """Play until the record may not hold another game, and give the number of the next."""
    while first < last and table.count + LONGEST_GAME <= len(table.positions):
        restart(table.rng, table.key ^ mix(first))  # so it matters not which thread plays a game
        length = _play(rules, table, budget)
        if budget.halted():
            break
        _pass_errors_back(rules, table, length)
        table.count += length
        first += 1
    return first


def _play(rules: Rules, table: Table, budget: Budget) -> int:
    forecaster, network = table.forecaster, table.forecaster.network
    lanes = network.lanes
    begin(network)
    position = state = before = rules.sample_start(table.rng)
    if rules.terminal(state):
        return 0
    action, carry = rules.random_action(state, forecaster.actions, table.rng), 0.0
    for ply in range(table.longest):
        if rules.terminal(position) or budget.spend(1):
            return ply
        table.positions[table.count + ply], table.carries[ply] = position, carry
        if table.lam > 0:
            network.next_value(rules, position)
            store(lanes, table.forecasts, ply * OUTPUTS, load(lanes, network.forecast, 0))
        begin(network)
        forecaster.begin(rules.player(position))
        averaged = table.expected and ply > 0
        if averaged:
            forecaster.add_replies(rules, before, action, 1.0, False)
        if not rules.terminal(state):
            action = forecaster.choose(rules, state)
            if not averaged:
                forecaster.add_action(rules, state, action, 1.0)
        elif not averaged:  # chance ended the game
            forecaster.add_reward(0.0, True, 1.0)
        store(lanes, table.targets, (table.count + ply) * OUTPUTS, load(lanes, forecaster.total, 0))
        if rules.terminal(state):
            return ply + 1
        carry = table.lam * rules.model.discount
        if uniform(table.rng) < table.epsilon:  # what follows says nothing of the best play
            action, carry = rules.random_action(state, forecaster.actions, table.rng), 0.0
        elif table.temperature > 0:
            drawn = _near_best(rules, table, state)
            if digest(rules.action, drawn) != digest(rules.action, action):
                action, carry = drawn, 0.0
        before = state
        position = state = rules.sample(state, action, table.rng)[0]
        if provides(rules.model, "afterstate"):
            position = rules.afterstate(before, action)[0]
    return table.longest


def _near_best(rules: Rules, table: Table, state: Any) -> Any:
    """An action drawn in proportion to exp(value / temperature), by adding Gumbel noise.

    A network that only ever plays its best move never learns that it undervalues the others.
    """
    network, actions = table.forecaster.network, table.forecaster.actions
    best, top = 0, -math.inf
    for index in range(rules.actions(state, actions, 0)):
        noise = -math.log(1e-300 - math.log(1.0 - uniform(table.rng)))
        value = action_value(rules, network, state, actions[index]) + table.temperature * noise
        if value > top:
            best, top = index, value
    return actions[best]


def _pass_errors_back(rules: Rules, table: Table, length: int) -> None:
    forecaster, lanes = table.forecaster, table.forecaster.network.lanes
    for ply in range(length - 1 if table.lam > 0 else 0, 0, -1):
        row = table.count + ply
        error = load(lanes, table.targets, row * OUTPUTS) - load(
            lanes, table.forecasts, ply * OUTPUTS
        )
        store(lanes, table.forecasts, 0, error)  # the first position's forecast is never needed
        forecaster.begin(rules.player(table.positions[row - 1]))
        forecaster.add(table.forecasts, rules.player(table.positions[row]), table.carries[ply])
        target = load(lanes, table.targets, (row - 1) * OUTPUTS) + load(lanes, forecaster.total, 0)
        store(lanes, table.targets, (row - 1) * OUTPUTS, target)


@kernel
def fit(
    rules: Rules, network: Network, positions: Store, targets: Floats, order: NDArray[np.int64],
    step: float, budget: Budget,
) -> float:  # fmt: skip
    """Learn from the positions in `order`, and give the sum of their squared errors."""
    total = 0.0
    for row in order:
        target = load(network.lanes, targets, row * OUTPUTS)
        total += network.learn(rules, positions[row], target, step) ** 2
        if budget.spend(1):
            break
    return total
