"""Draws out alpha vectors as a graph of actions, with an edge for each observation."""

import collections
from typing import Any

import numpy as np

from planning.pomdp.arrays import NONE
from planning.pomdp.filtering import filter_of, update_rows
from planning.pomdp.lookup import Belief, as_beliefs
from planning.pomdp.policy import AlphaPolicy


def policy_graph(policy: AlphaPolicy, belief: Belief | None = None) -> Any:
    """A `networkx.MultiDiGraph` of the vectors that the policy meets from `belief`, node 0 first.

    A node has `action`, `step`, and the `belief` and `value` at which it was first met. An edge has
    `observation`, which is also its key, and `probability`, from the first belief that could give
    it. A node stands for all beliefs at which its vector is best, so the graph acts just as the
    vectors do only if they have converged or have a horizon.
    """
    import networkx

    table = policy.table()
    known, graph = filter_of(table), networkx.MultiDiGraph()
    start = known.start if belief is None else as_beliefs(known.states, belief)
    Z = table.n_observations
    numbers: dict[int, int] = {}
    covered: list[Any] = []
    """For each node, the states from which its edges have been drawn."""
    queue: collections.deque[Any] = collections.deque()

    def meet(at: Any, step: int) -> int | None:
        best = policy.best(at, step)
        vector, value = int(best[0]), float(best[1])
        if vector == NONE:
            return None
        node = numbers.setdefault(vector, len(numbers))
        action = int(policy.packed.action[vector])
        if node == len(covered):
            covered.append(np.zeros(len(at), bool))
            graph.add_node(node, action=known.actions[action], step=step, belief=at, value=value)
        if at[~covered[node]].any() and step + 1 != policy.horizon:
            covered[node] |= at > 0
            queue.append((node, action, at, step + bool(policy.horizon)))
        return node

    meet(start.copy(), 0)
    while queue:
        node, action, at, step = queue.popleft()
        drawn = {key for _, _, key in graph.out_edges(node, keys=True)}
        for seen in range(Z):
            label = known.observations[seen]
            key = label if label.__hash__ else seen
            if key not in drawn:
                after, chance = np.zeros((1, len(at))), np.empty(1)
                update_rows(known.links, np.array([action * Z + seen]), at[None], after, chance)
                if chance[0] and (target := meet(after[0], step)) is not None:
                    graph.add_edge(node, target, key, observation=label, probability=chance.item())
    return graph
