"""Finds the new root in an old tree, and copies what lies below it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.compiler import kernel
from planning.rules import Rules, Store
from search.montecarlo.arena import NONE, Arena, drop_children

_SMALLEST_SHARE = 1 << 15  # a subtree with less of the visits than this is not worth the hunt


@kernel
def find_state(rules: Rules, tree: Arena, wanted: Store) -> int:
    """An expanded node for a state, at any depth, or NONE. Much visited nodes are tried first."""
    key, least = rules.key(wanted[0]), tree.nodes[0]["visits"]
    while True:
        found = _find(rules, tree, 0, tree.outcomes[0], key, least)
        if found != NONE or least <= max(tree.nodes[0]["visits"] // _SMALLEST_SHARE, 1):
            return found
        least = max(least // 8, 1)


def _find(rules: Rules, tree: Arena, index: int, state: Any, key: int, least: int) -> int:
    node = tree.nodes[index]
    if node["tried"] and rules.key(state) == key:
        return index
    for at in range(node["first"], node["first"] + node["tried"]):
        child, found = tree.nodes[at], NONE
        if child["visits"] < least or child["count"] == 0:
            continue
        if rules.deterministic:
            found = _find(rules, tree, at, rules.step(state, tree.actions[at])[0], key, least)
        else:
            for number in range(child["count"]):
                branch = tree.nth_branch(child, number)
                target = tree.target(branch)
                if found == NONE and tree.nodes[target]["visits"] >= least:
                    found = _find(rules, tree, target, tree.outcomes[branch], key, least)
        if found != NONE:
            return found
    return NONE


@kernel
def copy_subtree(
    rules: Rules, old: Arena, root: int, new: Arena, origins: NDArray[np.int32], most: int
) -> None:
    """Copy level by level into an empty tree, and leave out what is below about `most` nodes."""
    _copy_node(old, root, new, 0)
    origins[0] = root
    new.nodes[0]["distance"] = 0
    index = 0
    while index < new.used and (index == 0 or (new.used < most and new.has_room())):
        if origins[index] != NONE and old.nodes[origins[index]]["tried"]:
            _copy_children(old, origins[index], new, index, origins)
        index += 1


def _copy_node(old: Arena, source: int, new: Arena, index: int) -> None:
    new.nodes[index] = old.nodes[source]
    drop_children(new.nodes[index])
    new.visited += new.nodes[index]["visits"] > 0


def _copy_children(
    old: Arena, source: int, new: Arena, index: int, origins: NDArray[np.int32]
) -> None:
    node, first = old.nodes[source], new.used
    copy = new.nodes[index]
    copy["first"], copy["count"], copy["tried"] = first, node["count"], node["tried"]
    copy["unsolved"], copy["best"] = node["unsolved"], node["best"]
    new.used += node["count"]
    if old.keeps_states:
        new.keep_state(copy, old.outcomes[node["slot"]])
    for offset in range(node["count"]):
        child = node["first"] + offset
        new.actions[first + offset] = old.actions[child]
        origins[first + offset] = NONE if old.branching or offset >= node["tried"] else child
        if offset >= node["tried"]:
            continue
        _copy_node(old, child, new, first + offset)
        if old.branching:
            for number in range(old.nodes[child]["count"]):
                if new.used >= new.capacity or not new.has_room():
                    break
                branch = old.nth_branch(old.nodes[child], number)
                origins[new.used] = old.target(branch)
                new.add_branch(new.nodes[first + offset], old.key(branch), old.outcomes[branch])
                _copy_node(old, old.target(branch), new, new.used - 1)
