"""Rapid action value estimation (Gelly and Silver, 2011).

An action also learns from the simulations in which its player made it later on. That estimate
comes quickly but is biased, so it gives way to the action's own mean as visits grow.
"""

from typing import Any, Final

import numpy as np

from planning.compiler import Struct
from planning.index import new_index
from planning.rules import Rules
from search.montecarlo.arena import Arena, Node

_LABELS = 1 << 14  # actions met after this many others share nothing


class Rave(Struct):
    """The actions that each player has made in the current simulation."""

    players: Final[int]

    def __init__(self, rules: Rules) -> None:
        self.labels = new_index(rules.action, _LABELS)
        self.players = rules.players
        self.made = np.zeros((_LABELS + 1) * self.players, np.int64)
        """By label and player, the last simulation in which the action was made."""
        self.simulation = 1

    def label(self, action: Any) -> int:
        """A number for an action, from 1, or 0 if there are too many."""
        return self.labels.add(action) + 1

    def note(self, label: int, player: int) -> None:
        self.made[label * self.players + player] = self.simulation if label else 0

    def share(self, tree: Arena, node: Node, mover: int, value: float) -> None:
        """Credit a return to each child whose action has been noted."""
        for index in range(node["first"], node["first"] + node["count"]):
            child = tree.nodes[index]
            made = int(self.made[child["label"] * self.players + mover] == self.simulation)
            child["rave_visits"] += made
            child["rave_total"] += made * value

    def forget(self) -> None:
        self.simulation += 1


def blend(child: Node, value: float, visits: int, equivalence: float) -> float:
    """Mix the two estimates. At `equivalence` visits, endless shared ones would count for half."""
    own = visits * (1.0 + child["rave_visits"] / equivalence)
    return (own * value + child["rave_total"]) / (own + child["rave_visits"])  # type: ignore[no-any-return]
