"""Anytime search between two bounds, in the family of HSVI and SARSOP.

See Smith and Simmons (2005), and Kurniawati, Hsu and Lee (2008). A trial walks down from the start
belief while the gap there could still matter, and backs both bounds up on its way home. There are
two kinds of walk, and each gets time in proportion to how much it has lately closed the gap:

- A *proof* takes the action with the best upper bound and the observation that adds most to the
  gap. This alone converges, and it is what lowers the upper bound.
- A *rehearsal* mostly follows the best plan so far, with observations drawn at random, and goes
  deeper. It visits the beliefs that the policy really meets, which is what raises the lower bound.
"""

import numpy as np

from planning.budget import Budget
from planning.compiler import Struct, kernel
from planning.pomdp.points.graph import ROOT, Graph
from planning.pomdp.points.storage import NONE
from planning.randomness import uniform

_PROOF, _REHEARSAL = range(2)
_MAX_DEPTH = 1 << 17


class Trials(Struct):
    """The trial under way, which can pause while Python makes room, and the record of each kind."""

    python_only = ("run",)

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.iterations = self.steps = self.depth = self.kind = self.began = 0
        self.descending = False
        self.path = np.empty((_MAX_DEPTH, 3), np.int64)
        """A node, the action taken there, and the row of the successor."""
        self.width = self.first_gap = 0.0
        """The gap that is narrow enough at this depth, and the root's when the trial began."""
        self.closed, self.spent, self.charged = np.zeros(2), np.zeros(2), np.zeros(2)
        """By kind: fading sums of gap closed and of steps, and steps weighted by their futility."""
        self.knobs = np.array([0.7, 0.3, 0.3, 0.2, 0.9])

    def run(self, graph: Graph, goal: float, budget: Budget) -> bool:
        """Search until the gap is within `goal` or the budget ends. False if room ran out first."""
        return _search(graph, self, goal, budget.allowed("iterations"), budget)

    def begin(self, gap: float, goal: float) -> None:
        self.kind = _PROOF if self.charged[_PROOF] <= self.charged[_REHEARSAL] else _REHEARSAL
        self.width = max(self.knobs[self.kind] * gap, 0.5 * goal)
        self.path[0, 0], self.descending = ROOT, True
        self.first_gap, self.began = gap, self.steps

    def end(self, gap: float) -> None:
        kind, steps = self.kind, self.steps - self.began
        self.closed[kind] = self.knobs[4] * self.closed[kind] + max(self.first_gap - gap, 0.0)
        self.spent[kind] = self.knobs[4] * self.spent[kind] + steps
        own = self.closed[kind] * self.spent[1 - kind]
        other = self.closed[1 - kind] * self.spent[kind]
        self.charged[kind] += steps / max(own / other if own < other else 1.0, self.knobs[3])
        self.iterations += 1


@kernel
def _search(graph: Graph, trials: Trials, goal: float, most: int, budget: Budget) -> bool:
    if not graph.prepare():
        return False
    while graph.has_room():
        if trials.depth == 0 and not trials.descending:
            gap = graph.gap(graph.own[ROOT])
            if trials.steps > trials.began:
                trials.end(gap)
            if gap <= goal or trials.iterations >= most:
                return True
            trials.begin(gap, goal)
        if budget.spend(1):
            return True
        trials.steps += 1
        if trials.descending:
            _descend(graph, trials)
        else:
            trials.depth -= 1
            path, depth = trials.path, trials.depth
            graph.pass_up(path[depth, 0], path[depth, 1], path[depth, 2], path[depth + 1, 0])
            graph.backup(path[depth, 0], True)
    return False


def _descend(graph: Graph, trials: Trials) -> None:
    node, rehearsing = trials.path[trials.depth, 0], trials.kind == _REHEARSAL
    action = graph.backup(node, rehearsing)
    if rehearsing and uniform(trials.rng) > trials.knobs[2]:
        for other in range(graph.dynamics.actions):
            if graph.action_lower[node, other] > graph.action_lower[node, action]:
                action = other
    trials.width /= graph.dynamics.discount
    row = _observation(graph, trials, graph.expand(node, action, True, True))
    # With a discount near 1, early trials would otherwise go on for long before any came home.
    if row == NONE or trials.depth + 1 >= min(_MAX_DEPTH, 64 + trials.began // 4):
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
