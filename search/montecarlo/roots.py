"""Reads the answer out of the trees: their roots, pooled, and the best line."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.compiler import identity, kernel
from planning.model import supports
from planning.rules import Rules, Store, values_in
from search.montecarlo.arena import NONE, Arena, Node, copy_rows, is_decided, values_at
from search.montecarlo.proofs import count_solved
from search.montecarlo.simulate import MAX_DEPTH


class Root(NamedTuple):
    """The root and its children as a small tree of their own, so that the large ones can go."""

    nodes: NDArray[Any]
    actions: Store
    """The action of node n + 1."""


def root_of(rules: Rules, trees: list[Arena]) -> Root:
    """The root's children, with the visits of all trees added up."""
    roots = [_cut_root(rules, tree) for tree in trees]
    return roots[0] if len(roots) == 1 else _merged(rules, roots)


def _cut_root(rules: Rules, tree: Arena) -> Root:
    root = tree.nodes[0]
    first = int(root["first"])
    end = first + int(root["count" if root["unsolved"] or root["best"] != NONE else "tried"])
    nodes = tree.nodes[first - 1 : end].copy()
    nodes[0] = root
    nodes[0]["first"] = 1
    actions = rules.new_store(rules.action, end - first)
    copy_rows(tree.actions, first, actions, 0, end - first)
    return Root(nodes, actions)


class _Tally(NamedTuple):
    value: float = 0.0
    visits: int = 0
    distance: int = 0

    def pooled(self, other: "_Tally") -> "_Tally":
        visits = self.visits + other.visits
        if self.distance or other.distance:
            exact = min(self, other, key=lambda tally: tally.distance or math.inf)
            return exact._replace(visits=visits)
        return _Tally(self.value + (other.value - self.value) * (other.visits / visits), visits)


def _merged(rules: Rules, roots: list[Root]) -> Root:
    places: dict[Hashable, tuple[Store, int]] = {}
    tallies: dict[Hashable, _Tally] = {}
    for nodes, store in roots:
        keys = list(map(identity, values_in(store, 0, len(nodes) - 1)))
        places |= {key: (store, row) for row, key in enumerate(keys)}
        columns = [nodes[name][1 : 1 + nodes[0]["tried"]].tolist() for name in _Tally._fields]
        for key, tally in zip(keys, map(_Tally, *columns), strict=False):
            if tally.visits:
                tallies[key] = tallies[key].pooled(tally) if key in tallies else tally
    nodes = np.zeros(len(places) + 1, roots[0].nodes.dtype)
    actions = rules.new_store(rules.action, len(places))
    for row, key in enumerate(tallies | places):  # those that were tried come first
        copy_rows(*places[key], actions, row, 1)
    for name, column in zip(_Tally._fields, zip(*tallies.values(), strict=True), strict=True):
        nodes[name][1 : 1 + len(column)] = column
    root = nodes[0]
    root["first"], root["count"], root["tried"], root["best"] = 1, len(places), len(tallies), NONE
    root["unsolved"] = 0 if any(is_decided(each.nodes[0]) for each in roots) else len(places)
    for index in np.flatnonzero(nodes["distance"]).tolist():
        count_solved(nodes, root, index, math.inf)
    return Root(nodes, actions)


def best_line(rules: Rules, trees: list[Arena], root: Root) -> tuple[Node, list[Any]]:
    """The chosen child of the root, and the best actions from there until chance steps in."""
    indices = np.empty(MAX_DEPTH, np.int64)
    _follow_best(root.nodes, 0, indices[:1])
    chosen = int(indices[0])
    line = values_in(root.actions, chosen - 1, chosen)
    if chosen > root.nodes[0]["tried"]:
        return None, line
    tree, index = trees[0], int(trees[0].nodes[0]["first"]) + chosen - 1
    if len(trees) > 1:
        tree, index = _fullest(trees, line[0])
    if rules.deterministic:
        line += values_at(tree.actions, indices[: _follow_best(tree.nodes, index, indices)])
        return root.nodes[chosen], line
    game, branch = rules.source, 0
    while tree.nodes[index]["count"] == 1 and supports(game, "outcomes"):
        state = values_in(tree.outcomes, branch, branch + 1)[0]
        branch = int(tree.nodes[index]["first"])
        certain = sum(outcome[0] > 0 for outcome in game.outcomes(state, line[-1])) == 1
        if not certain or not _follow_best(tree.nodes, int(tree.target(branch)), indices[:1]):
            break
        index = int(indices[0])
        line += values_at(tree.actions, indices[:1])
        if not _is_tried(tree.nodes[tree.target(branch)], index):
            break
    return root.nodes[chosen], line


def _fullest(trees: list[Arena], action: Any) -> tuple[Arena, int]:
    """Where an action is best known: in a tree that solved it, or else has most visits to it."""
    places, wanted = [], identity(action)
    for tree in trees:
        first, tried = int(tree.nodes[0]["first"]), int(tree.nodes[0]["tried"])
        for index, other in enumerate(values_in(tree.actions, first, first + tried), first):
            if identity(other) == wanted:
                child = tree.nodes[index]
                places.append(((child["distance"] or math.inf, -child["visits"]), tree, index))
    return min(places, key=lambda place: place[0])[1:]


@kernel
def _follow_best(nodes: NDArray[Any], index: int, line: NDArray[np.int64]) -> int:
    """Write the best child of a node, its best child and so on, and give how many there are."""
    length = 0
    while length < len(line) and nodes[index]["tried"]:
        node = nodes[index]
        index = line[length] = _best_child(nodes, node)
        length += 1
        if not _is_tried(node, index):
            break
    return length


def _is_tried(node: Node, child: int) -> bool:
    return child < node["first"] + node["tried"]  # type: ignore[no-any-return]


def _best_child(nodes: NDArray[Any], node: Node) -> int:
    """The most visited unsolved child, unless a solved one is worth more."""
    solved: int = node["first"] + node["best"]
    if is_decided(node):
        return solved
    chosen, rank = NONE, (-1, 0.0)
    for index in range(node["first"], node["first"] + node["tried"]):
        child = nodes[index]
        if child["distance"] == 0 and (child["visits"], child["value"]) > rank:
            chosen, rank = index, (child["visits"], child["value"])
    if node["best"] == NONE:
        return chosen
    sure = nodes[solved]["value"]
    if rank[0] > 0:
        return solved if sure > rank[1] or (sure == rank[1] and sure > 0) else chosen
    if sure >= 0:
        return solved
    return node["first"] + node["tried"] if chosen == NONE else chosen
