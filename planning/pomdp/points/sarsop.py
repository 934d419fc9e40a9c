"""Anytime search between two bounds, in the family of HSVI and SARSOP.

See Smith and Simmons (2005), and Kurniawati, Hsu and Lee (2008). A trial walks down from the start
belief while the gap there could still matter, and backs both bounds up on its way home. There are
two kinds of walk, and each gets time in proportion to how much it has lately closed the gap:

- A *proof* takes the action with the best upper bound and the observation that adds most to the
  gap. This alone converges, and it is what lowers the upper bound. Some proofs start from one known
  state instead, since a lower corner helps every belief that includes it.
- A *rehearsal* mostly follows the best plan so far, with observations drawn at random, and goes
  deeper. It visits the beliefs that the policy really meets, which is what raises the lower bound.
"""

from collections.abc import Callable

import numpy as np

from planning.budget import Budget
from planning.compiler import Struct, entry_point, kernel
from planning.pomdp.arrays import NONE
from planning.pomdp.points.graph import ROOT, Graph
from planning.pomdp.points.storage import Beliefs
from planning.randomness import below, uniform

_PROOF, _REHEARSAL = range(2)
_TARGET = (0.8, 0.3)
"""By kind, the share of its first gap that a trial aims to leave."""
_CORNER_SHARE = 0.4
"""Of the work of proofs."""
_DARING = 0.3
"""How often a rehearsal takes the most hopeful action."""
_LEAST_SHARE = 0.2
"""The work of the less useful kind, for each unit of the other's."""
_FADING = 0.9
_MAX_DEPTH = 1 << 17


class Trials(Struct):
    """The trial under way, which can pause while Python makes room, and the record of each kind."""

    python_only = ("run",)

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self._entry: Callable[..., bool] | None = None
        self.iterations = self.steps = self.depth = self.deepest = self.kind = 0
        self.descending = False
        self.path = np.empty((_MAX_DEPTH, 3), np.int64)
        """A node, the action taken there, and the row of the successor."""
        self.width = self.first_gap = 0.0
        """The gap that is narrow enough at this depth, and the root's when the trial began."""
        self.work = 0
        self.corner_credit = 0.0
        self.corner = Beliefs.of(np.ones((1, 1)))
        self.closed, self.spent, self.charged = np.zeros(2), np.zeros(2), np.zeros(2)
        """By kind: fading sums of gap closed and of work, and work weighted by its futility."""

    def run(self, graph: Graph, goal: float, most: int, budget: Budget) -> bool:
        """Search until the gap is within `goal`, or `most` trials. False means: tend the graph."""
        # Finding the code for so many fields takes longer than a small search.
        self._entry = self._entry or entry_point(_search, graph, self, goal, most, budget)
        return self._entry(graph, self, goal, most, budget)

    def begin(self, graph: Graph, gap: float, goal: float) -> None:
        self.kind = _PROOF if self.charged[_PROOF] <= self.charged[_REHEARSAL] else _REHEARSAL
        self.first_gap, node = gap, ROOT
        if self.kind == _PROOF and self.corner_credit > 0:
            self.corner.state[0] = _some_visited_state(graph.nodes, self.rng)
            node = graph.visit(self.corner)
            if graph.gap(graph.own[node]) <= 0.01 * gap:
                node, self.corner_credit = ROOT, 0.0
        self.width = max(_TARGET[self.kind] * graph.gap(graph.own[node]), 0.5 * goal)
        # With a discount near 1, early trials would otherwise go on for long before any came home.
        self.deepest = min(_MAX_DEPTH, 64 + self.steps // 4) - 1
        self.path[0, 0], self.descending = node, True

    def end(self, gap: float) -> None:
        kind, work = self.kind, self.work
        if kind == _PROOF:
            self.corner_credit += work * (_CORNER_SHARE - (self.corner_credit > 0))
        self.closed[kind] = _FADING * self.closed[kind] + max(self.first_gap - gap, 0.0)
        self.spent[kind] = _FADING * self.spent[kind] + work
        own = self.closed[kind] * self.spent[1 - kind]
        other = self.closed[1 - kind] * self.spent[kind]
        self.charged[kind] += work / max(own / other if own < other else 1.0, _LEAST_SHARE)
        self.iterations, self.work = self.iterations + 1, 0


@kernel
def _search(graph: Graph, trials: Trials, goal: float, most: int, budget: Budget) -> bool:
    if graph.nodes.count == 0:
        graph.visit(graph.start)
    root, path = graph.own[ROOT], trials.path
    while graph.has_room():
        if trials.depth == 0 and not trials.descending:
            if trials.work:
                trials.end(graph.gap(root))
            if graph.gap(root) <= goal or trials.iterations >= most:
                return True
            trials.begin(graph, graph.gap(root), goal)
        elif trials.descending:
            _descend(graph, trials)
        else:
            depth = trials.depth = trials.depth - 1
            graph.pass_up(path[depth, 0], path[depth, 1], path[depth, 2], path[depth + 1, 0])
            graph.backup(path[depth, 0], True)
        work = graph.take_work()
        trials.steps, trials.work = trials.steps + 1, trials.work + work
        if budget.spend(work):
            return True
    return False


def _descend(graph: Graph, trials: Trials) -> None:
    node, rehearsing = trials.path[trials.depth, 0], trials.kind == _REHEARSAL
    action = graph.backup(node, rehearsing)
    if rehearsing and uniform(trials.rng) > _DARING:
        for other in range(graph.dynamics.actions):
            if graph.action_lower[node, other] > graph.action_lower[node, action]:
                action = other
    trials.width /= graph.dynamics.discount
    row = _observation(graph, trials, graph.expand(node, action, True, True))
    if row == NONE or trials.depth == trials.deepest:
        trials.descending = False
        graph.backup(node, True)
    else:
        trials.path[trials.depth, 1], trials.path[trials.depth, 2] = action, row
        trials.depth += 1
        trials.path[trials.depth, 0] = graph.node_for(graph.successors.beliefs, row)


def _observation(graph: Graph, trials: Trials, first: int) -> int:
    """The row of the successor to go on to, or `NONE` if every gap is narrow enough."""
    chosen, score = NONE, 0.0
    for row in range(graph.successors.beliefs.count):
        excess = graph.gap(first + row) - trials.width * graph.successors.chance[row]
        if trials.kind == _PROOF:
            if excess > score:
                chosen, score = row, excess
        elif excess > 0:
            score += excess
            if uniform(trials.rng) * score < excess:
                chosen = row
    return chosen


def _some_visited_state(nodes: Beliefs, rng: np.random.Generator) -> int:
    """A state drawn from the belief of a random node."""
    node, point = below(rng, nodes.count), uniform(rng)
    for index in nodes.entries(node):
        point -= nodes.mass[index]
        if point < 0:
            return nodes.state[index]  # type: ignore[no-any-return]
    return nodes.some_state(node)
