"""Point-based value iteration (Pineau, Gordon and Thrun 2003).

Each round backs up every belief in a set a few times. Then each belief adds the one of its sampled
successors that lies farthest from the set.
"""

import numpy as np

from planning.budget import Budget
from planning.compiler import Struct, kernel
from planning.pomdp.arrays import NONE, signed
from planning.pomdp.points.graph import ROOT, Graph
from planning.randomness import uniform


class Rounds(Struct):
    """The round under way, which can pause while Python makes room."""

    python_only = ("run",)

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.iterations = self.sweeps = self.left = 0
        """`left` nodes have yet to be reached in this pass, the last of a round's `sweeps` + 1."""

    def run(self, graph: Graph, goal: float, most: int, budget: Budget) -> bool:
        """Go on until the gap is within `goal`, or `most` rounds. False means: tend the graph."""
        sweeps = int(min(graph.dynamics.steps(graph.dynamics.horizon), 1000)) + 1
        return _iterate(graph, self, sweeps, goal, most, budget)


@kernel
def _iterate(
    graph: Graph, rounds: Rounds, sweeps: int, goal: float, most: int, budget: Budget
) -> bool:
    if graph.nodes.count == 0:
        graph.visit(graph.start)
    while graph.has_room():
        if rounds.left == 0:
            rounds.left, rounds.sweeps = graph.nodes.count, rounds.sweeps + 1
            if rounds.sweeps == sweeps:
                rounds.iterations += 1
            elif rounds.sweeps > sweeps:
                rounds.sweeps = 0
            if graph.gap(graph.own[ROOT]) <= goal or rounds.iterations >= most:
                return True
        if budget.spend(graph.take_work()):
            return True
        rounds.left -= 1
        if rounds.sweeps < sweeps:
            graph.backup(rounds.left, True)
        else:
            _add_farthest(graph, rounds.left, rounds.rng, budget)
    return False


def _add_farthest(graph: Graph, node: int, rng: np.random.Generator, budget: Budget) -> None:
    dynamics, successors = graph.dynamics, graph.successors
    block = dynamics.block[graph.nodes.some_state(node)]
    chosen, chosen_row, farthest = NONE, NONE, graph.resolution
    for action in range(dynamics.actions):
        if dynamics.played[block, action] == action:
            successors.compute(dynamics, graph.nodes, node, action)
            row, total = NONE, 0.0
            for other in range(successors.beliefs.count):
                total += successors.chance[other]
                if uniform(rng) * total < successors.chance[other]:
                    row = other
            distance = _distance(graph, row, farthest) if row != NONE else 0.0
            if distance > farthest:
                chosen, chosen_row, farthest = action, row, distance
            budget.spend(signed(graph.nodes.first[graph.nodes.count]))
    if chosen != NONE:
        successors.compute(dynamics, graph.nodes, node, chosen)
        graph.node_for(successors.beliefs, chosen_row)


def _distance(graph: Graph, row: int, enough: float) -> float:
    """From a successor to the nearest node, in total variation, if that is more than `enough`."""
    beliefs, nodes, dense = graph.successors.beliefs, graph.nodes, graph.sawtooth.dense
    for index in beliefs.entries(row):
        dense[beliefs.state[index]] = beliefs.mass[index] / graph.successors.chance[row]
    nearest = 1.0
    for node in range(nodes.count):
        shared = 0.0
        for index in nodes.entries(node):
            shared += min(nodes.mass[index], dense[nodes.state[index]])
        nearest = min(nearest, 1.0 - shared)
        if nearest <= enough:
            break
    for index in beliefs.entries(row):
        dense[beliefs.state[index]] = 0.0
    return nearest
