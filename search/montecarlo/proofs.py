"""Exact values within the tree, after MCTS-Solver (Winands, Björnsson and Saito, 2008).

An action is solved when it ends the game, when the position after it is decided, or when each of
its outcomes is one or the other. A position is decided when all of its actions are solved, or when
one is worth the top of the model's `value_range`. Values include the rewards along the way.
"""

import math
from typing import Any

from numpy.typing import NDArray

from planning.compiler import Struct, fold
from planning.compiler.store import conform
from planning.rules import Rules
from search.montecarlo.arena import NONE, Arena, Node, is_decided
from search.montecarlo.returns import Returns


class Proofs(Struct):
    """What proving needs beside the tree."""

    def __init__(self, rules: Rules, ceiling: float) -> None:
        self.ceiling = ceiling
        self.discount = float(rules.source.discount)
        self.outcome, self.expected = Returns(rules), Returns(rules)
        self.mass = 0.0
        self.longest = 0

    def solve(self, tree: Arena, node: Node, index: int, distance: int) -> None:
        """Mark a child, whose value is now exact, as solved."""
        child = tree.nodes[index]
        child["distance"], child["bonus"] = distance, -math.inf
        count_solved(tree.nodes, node, index, self.ceiling)

    def average(
        self, rules: Rules, tree: Arena, state: Any, index: int, mover: int, returns: Returns
    ) -> int:
        """If all outcomes of an action are known, put their mean in `returns`.

        Gives the most plies from one of them to the end, or else NONE.
        """
        self.expected.clear()
        self.mass, self.longest = 0.0, 0
        action = tree.actions[index]
        fold(_add_outcome, rules.model.outcomes(state, action), (rules, self, tree, index, mover))
        if self.longest != NONE:
            for player in range(returns.width):
                returns.totals[player] = self.expected.totals[player] / self.mass
        return self.longest


_Averaging = tuple[Rules, Proofs, Arena, int, int]


def _add_outcome(averaging: _Averaging, outcome: tuple[float, Any, Any]) -> _Averaging:
    rules, proofs, tree, index, mover = averaging
    if proofs.longest == NONE or outcome[0] == 0:
        return averaging
    after = conform(rules.state, outcome[1])
    proofs.outcome.clear()
    if not rules.terminal(after):
        branch = tree.find_branch(tree.nodes[index], rules.key(after))
        if branch == NONE or not is_decided(tree.nodes[tree.target(branch)]):
            proofs.longest = NONE
            return averaging
        best = best_solved(tree, tree.nodes[tree.target(branch)])
        proofs.outcome.load(rules, best, rules.player(after))
        proofs.longest = max(proofs.longest, int(best["distance"]))
    proofs.outcome.precede(rules, mover, conform(rules.reward, outcome[2]), proofs.discount)
    proofs.mass += outcome[0]
    for player in range(proofs.outcome.width):
        proofs.expected.totals[player] += outcome[0] * proofs.outcome.totals[player]
    return averaging


def count_solved(nodes: NDArray[Any], node: Node, index: int, ceiling: float) -> None:
    """Tell a node of a newly solved child. No value can pass `ceiling`."""
    child = nodes[index]
    if node["best"] == NONE or _is_better(child, nodes[node["first"] + node["best"]]):
        node["best"] = index - node["first"]
    node["unsolved"] = 0 if child["value"] >= ceiling else max(node["unsolved"] - 1, 0)


def best_solved(tree: Arena, node: Node) -> Node:
    """The best solved child of a node that has one."""
    return tree.nodes[node["first"] + node["best"]]


def _is_better(one: Node, other: Node) -> bool:
    """Of two equal values, a win is better soon and a loss is better late."""
    if one["value"] != other["value"]:
        return one["value"] > other["value"]  # type: ignore[no-any-return]
    return one["value"] * (other["distance"] - one["distance"]) > 0  # type: ignore[no-any-return]
