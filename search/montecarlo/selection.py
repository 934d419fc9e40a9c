"""Which child to visit: UCT (Kocsis and Szepesvári, 2006) or PUCT (Silver et al., 2017).

    UCT     value + exploration * spread * sqrt(log(N) / n)
    PUCT    value + exploration * spread * prior * sqrt(N) / (1 + n)

N and n are the visits of the parent and the child. `spread` is the range of the returns that the
player has seen, so the scale of the rewards does not matter.
"""

import math
from typing import Final

import numpy as np

from planning.compiler import Struct
from planning.compiler.primitives import highest_bit
from search.montecarlo.arena import Arena, Node, as_index
from search.montecarlo.rave import blend

# sqrt(log(N)) by the seven leading bits of N. Each step down the tree would wait for a logarithm.
_ROOT_LOGS = np.sqrt(np.log(np.outer(2.0 ** np.arange(64), 1 + np.arange(64) / 64).ravel() + 1e-9))


def _leading_bits(count: int) -> int:
    top = highest_bit(count | 1)
    return top << 6 | count << 6 >> top & 63


class Selection(Struct):
    """A selection rule, with the range of the returns so far."""

    puct: Final[bool]
    rave: Final[bool]
    batched: Final[bool]
    eager: Final[bool]
    """Whether untried children compete on their scores. Otherwise each is tried once first."""

    def __init__(
        self,
        players: int,
        exploration: float,
        *,
        puct: bool = False,
        equivalence: float = 0.0,
        batched: bool = False,
    ) -> None:
        self.exploration, self.equivalence = max(float(exploration), 1e-100), float(equivalence)
        self.puct, self.rave, self.batched = puct, equivalence > 0, batched
        self.eager = self.puct or self.rave
        self.low, self.high = np.array([[math.inf] * players, [-math.inf] * players])

    def record(self, child: Node, mover: int, value: float) -> None:
        """Add a return to the mean of a child whose visit has been counted."""
        share = 1.0 / self._finished(child)
        child["value"] += (value - child["value"]) * share
        child["bonus"] = math.sqrt(share)
        self.observe(mover, value)

    def observe(self, mover: int, value: float) -> None:
        if not self.low[mover] <= value <= self.high[mover]:
            if not math.isfinite(value):
                raise ValueError("a reward or an evaluator's value is not a finite number")
            self.low[mover] = min(self.low[mover], value)
            self.high[mover] = max(self.high[mover], value)

    def weight(self, node: Node, mover: int) -> float:
        """What multiplies the exploration term of each child."""
        spread = self.high[mover] - self.low[mover]
        if not spread > 0:  # all values are equal, so any weight that rounding keeps will do
            spread = 1.0 + max(self.high[mover], -self.low[mover], 0.0)
        visits = int(node["visits"])
        growth = math.sqrt(visits) if self.puct else _ROOT_LOGS[_leading_bits(visits)]
        return self.exploration * spread * growth  # type: ignore[no-any-return]

    def choose(self, tree: Arena, node: Node, mover: int, weight: float) -> tuple[int, float]:
        """The unsolved child in use that has the highest score, and that score."""
        first = as_index(node["first"])
        chosen, highest = first, -math.inf
        unvisited = _mean_of_children(tree, node, self) if self.puct else math.inf
        for index in range(first, first + as_index(node["tried"])):
            child = tree.nodes[index]
            if self.eager or self.batched:
                score = self._score(child, mover, weight, unvisited)
            else:
                score = child["value"] + weight * child["bonus"]
            if score > highest:
                chosen, highest = index, score
        return chosen, highest

    def _score(self, child: Node, mover: int, weight: float, unvisited: float) -> float:
        if child["distance"]:
            return -math.inf
        visits, finished = child["visits"], self._finished(child)
        value = child["value"] if finished else unvisited
        if self.rave and child["rave_visits"]:
            value = blend(child, child["value"], finished, self.equivalence)
        if self.batched and finished < visits:
            # A virtual loss: until its value arrives, a visit counts as the worst return so far.
            worst = self.low[mover] if self.low[mover] <= self.high[mover] else 0.0
            value = worst + (value - worst) * finished / visits if finished else worst
        if self.puct:
            return value + weight * child["prior"] / (1 + visits)  # type: ignore[no-any-return]
        return value + weight * math.sqrt(1.0 / max(visits, 1))

    def _finished(self, child: Node) -> int:
        return child["visits"] - child["pending"] if self.batched else child["visits"]  # type: ignore[no-any-return]


def is_due_a_survey(root: Node) -> bool:
    """True on sqrt(visits * children) of the visits, which go to the least visited child.

    UCT alone would give up on a long shot before it had once seen it pay.
    """
    now = float(root["visits"]) * root["tried"]
    return int(math.sqrt(now)) > int(math.sqrt(now - root["tried"]))


def _mean_of_children(tree: Arena, node: Node, rule: Selection) -> float:
    total, visits = 0.0, 0
    for index in range(node["first"], node["first"] + node["tried"]):
        child = tree.nodes[index]
        total += child["value"] * rule._finished(child)
        visits += rule._finished(child)
    return total / max(visits, 1)
