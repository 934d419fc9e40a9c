"""Progressive widening (Couëtoux et al., 2011), for endless sets of outcomes or actions.

A node of N visits may have `factor * N ** power` of them, so that the tree also grows deeper.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from planning.compiler import Struct
from planning.compiler.store import digest
from planning.rules import MAX_ACTIONS, Rules
from search.montecarlo.arena import NONE, Arena, Node, clear


@dataclass
class Widening(Struct):
    """How fast nodes widen."""

    factor: float
    power: float

    def allows(self, node: Node, present: int) -> bool:
        return present == 0 or present < self.factor * float(node["visits"]) ** self.power

    def new_action(
        self, rules: Rules, tree: Arena, node: Node, state: Any, rng: np.random.Generator
    ) -> int:
        """A child for a newly drawn action, or NONE if it is not time for one or it is not new."""
        tried = node["tried"]
        if not self.allows(node, tried) or not tree.has_room() or tried == MAX_ACTIONS:
            return NONE
        action = rules.random_action(state, tree.actions, rng)
        label = digest(tree.actions, action)
        for index in range(node["first"], node["first"] + tried):
            if tree.nodes[index]["label"] == label:
                return NONE
        if tried == node["count"]:
            _move_children(tree, node, max(2 * tried, 4))
        index = node["first"] + tried
        node["tried"] += 1
        tree.actions[index] = action
        clear(tree.nodes[index])
        tree.nodes[index]["label"] = label
        return index  # type: ignore[no-any-return]


def _move_children(tree: Arena, node: Node, count: int) -> None:
    for offset in range(node["tried"]):
        tree.nodes[tree.used + offset] = tree.nodes[node["first"] + offset]
        tree.actions[tree.used + offset] = tree.actions[node["first"] + offset]
    node["first"], node["count"] = tree.used, count
    tree.used += count
