"""The return of one simulation, for every player."""

from typing import Any, Final

import numpy as np

from planning.compiler import Struct
from planning.rules import Rules
from search.montecarlo.arena import Node

_GAP = 16  # threads that write to one cache line slow each other down


class Returns(Struct):
    """Total discounted rewards. Where a reward is one number, only the first player's is kept."""

    width: Final[int]

    def __init__(self, rules: Rules) -> None:
        self.width = 1 if rules.zero_sum else rules.players
        self.totals = np.empty(self.width + 2 * _GAP)[_GAP:-_GAP]

    def clear(self) -> None:
        for player in range(self.width):
            self.totals[player] = 0.0

    def add(self, rules: Rules, mover: int, reward: Any, weight: float) -> None:
        """Add a later reward."""
        for player in range(self.width):
            self.totals[player] += weight * rules.reward_to(player, mover, reward)

    def precede(self, rules: Rules, mover: int, reward: Any, discount: float) -> None:
        """Make this the return from one step earlier."""
        for player in range(self.width):
            later = discount * self.totals[player]
            self.totals[player] = rules.reward_to(player, mover, reward) + later

    def of(self, rules: Rules, player: int) -> float:
        if rules.zero_sum:
            return self.totals[0] * (1 - 2 * player)  # type: ignore[no-any-return]
        return self.totals[player]  # type: ignore[no-any-return]

    def load(self, rules: Rules, solved: Node, mover: int) -> None:
        """Become the exact value of an action by `mover`."""
        if rules.zero_sum:
            self.totals[0] = solved["value"] * (1 - 2 * mover)
        else:
            for player in range(self.width):
                self.totals[player] = solved["exact"][player]

    def store(self, rules: Rules, solved: Node, mover: int) -> None:
        """The reverse of `load`."""
        solved["value"] = self.of(rules, mover)
        if not rules.zero_sum:
            for player in range(self.width):
                solved["exact"][player] = self.totals[player]
