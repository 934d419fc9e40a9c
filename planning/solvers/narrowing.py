"""Numbers a policy's states so that its equations lie in a narrow band (Cuthill and McKee, 1969).

States are taken breadth first from a far corner of their group, and the order is then reversed.
SciPy has this too, but cannot be interrupted.
"""

import numpy as np

from planning.budget import Budget
from planning.compiler import Struct, kernel
from planning.mdp.rows import Ints
from planning.solvers.equations import Equations, Triangle


class Neighbours(Struct):
    """Which states lead to each other, in either direction."""

    python_only = ("side_by_side",)

    def __init__(self, system: Equations) -> None:
        self.lower, self.upper = system.lower, system.upper
        self.first = np.zeros(system.size + 2, np.int64)
        self.other = np.empty(2 * (system.entries - system.size), np.uint32)
        self.visits = np.zeros(system.size, np.int8)
        self.order = np.empty(system.size, np.int32)

    def side_by_side(self, budget: Budget) -> Ints:
        """The new order. It is of no use if the budget has run out."""
        _number(self, budget)
        return self.order[::-1]


@kernel
def _number(graph: Neighbours, budget: Budget) -> None:
    size, first, placed = len(graph.order), graph.first, 0
    for writing in range(2):
        if not _link(graph, graph.lower, writing, budget) or not _link(
            graph, graph.upper, writing, budget
        ):
            return
        for index in range(0 if writing else size):
            first[index + 2] += first[index + 1]
    for root in range(size):
        start, end = root, placed
        for visit in range(graph.visits[root], 2):  # the first search ends in a far corner
            end = _spread(graph, start, placed, visit, budget)
            start = graph.order[end - 1] + 0
            if budget.halted():
                return
        placed = end


def _link(graph: Neighbours, part: Triangle, writing: int, budget: Budget) -> bool:
    """Count each state's neighbours, or else write them where the counts made room."""
    first = graph.first
    for at in range(part.first[len(graph.order)]):
        one, other = np.int64(part.row[at]), np.int64(part.column[at])
        if writing:
            graph.other[first[one + 1]], graph.other[first[other + 1]] = other, one
        first[one + 2 - writing] += 1
        first[other + 2 - writing] += 1
        if at % 4096 == 0 and budget.spend(256):
            return False
    return True


def _spread(graph: Neighbours, start: int, placed: int, visit: int, budget: Budget) -> int:
    """List the group of `start` in `order` from `placed` on, and give the index after it."""
    order, visits, end = graph.order, graph.visits, placed + 1
    order[placed], visits[start] = start, visit + 1
    while placed < end and not budget.spend(1):
        for at in range(graph.first[order[placed]], graph.first[order[placed] + 1]):
            other = graph.other[at]
            if visits[other] == visit:
                order[end], visits[other] = other, visit + 1
                end += 1
        placed += 1
    return end
