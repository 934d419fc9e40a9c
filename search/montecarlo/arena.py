"""The storage of one search tree: nodes in a flat array, with siblings side by side.

A node stands for an action, and its children are the actions that can follow. Where chance steps
in, the node has branches instead: one for each outcome met so far, leading to a node whose
children are the actions there. Node 0 is the root, and branch 0 holds its state.
"""

import functools
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Packed, Struct
from planning.randomness import below
from planning.rules import MAX_ACTIONS, Rules, Store, grown

NONE = -1

Node = Any
"""One record of `Arena.nodes`. Changing it changes the tree."""

_NODE = [
    ("value", "f8"),  # the mean return, to the player who takes this action; exact once solved
    ("bonus", "f8"),  # 1 / sqrt(visits), or minus infinity once solved
    ("visits", "i8"),
    ("first", "i4"),  # the first child, or the first branch
    ("count", "i4"),  # how many children or branches; 0 before expansion
    ("tried", "i4"),  # the children in use, which come first; the rest hold only their action
    ("unsolved", "i4"),  # the children that must still be solved to know the best one
    ("best", "i4"),  # the best solved child, counted from `first`, or NONE
    ("distance", "i4"),  # plies to the end, this one included, once solved; else 0
]
_EXTRAS = {
    "prior": [("prior", "f8")],
    "rave": [("rave_total", "f8"), ("rave_visits", "i8")],
    "label": [("label", "i8")],  # a number that stands for the action
    # Where the state after an expanded action is kept, whose turn it is there, and the reward.
    "state": [("slot", "u4"), ("turn", "u4"), ("reward", "f8")],
    "pending": [("pending", "i8")],  # the visits whose leaves wait in a batch
}
# The branches of a node form two binary tries, so that both ways to find one take logarithmic time.
_BY_KEY, _BY_ORDER = 0, 2
_KEY, _TARGET = 4, 5
BRANCH_BYTES = 8 * (_TARGET + 1)
_MOST_PATIENCE = 32
_SLACK = MAX_ACTIONS + 2  # what one simulation may add


@functools.cache
def node_type(extras: tuple[str, ...] = (), exact: int = 0) -> np.dtype[np.void]:
    """The record of a node, with the named extra fields and room for `exact` players' values."""
    fields: list[Any] = _NODE + [field for name in extras for field in _EXTRAS[name]]
    return np.dtype(fields + [("exact", "f8", (exact,))] * bool(exact), align=True)


class Arena(Struct):
    """Room for `capacity` nodes, which can grow to `most`. Untouched memory costs nothing.

    `outcome` is a store of what branches hold: states, or else observations. Each one counts
    against `most` as `outcome_cost` nodes.
    """

    branching: Final[bool]
    keeps_states: Final[bool]
    """Whether expanded nodes keep their states in `outcomes`, in a tree without branches."""
    python_only = ("_outcome_rows", "grow")

    def __init__(
        self,
        rules: Rules,
        kind: np.dtype[np.void],
        capacity: int,
        most: int,
        outcome: Store,
        branching: bool,
        outcome_cost: float = 0.0,
    ) -> None:
        capacity = min(capacity, most)
        self.capacity, self.most, self.outcome_cost = capacity, most, outcome_cost
        self.branching, self.keeps_states = branching, "slot" in (kind.names or ())
        rows = capacity + _SLACK
        self.nodes: NDArray[Any] = np.empty(rows, kind)
        self.actions = rules.new_store(rules.action, rows)
        self.outcomes = rules.new_store(outcome, self._outcome_rows())
        self.links = np.empty((len(self.outcomes) if branching else 1, _TARGET + 1), np.int64)
        self.nodes[0] = _blank(kind)
        self.links[0, _TARGET] = 0
        self.used = self.branches = 1
        self.visited = 0

    def must_grow(self) -> bool:
        """Whether to leave the kernel and call `grow` before the next simulation."""
        return self.used >= self.capacity and self.capacity < self.most

    def grow(self) -> None:
        capacity = self.capacity = min(4 * self.used, self.most)
        self.nodes = _longer(self.nodes, self.used, capacity + _SLACK)
        self.actions = _longer(self.actions, self.used, capacity + _SLACK)
        self.outcomes = _longer(self.outcomes, self.branches, self._outcome_rows())
        if self.branching:
            self.links = _longer(self.links, self.branches, len(self.outcomes))

    def _outcome_rows(self) -> int:
        if not self.branching and not self.keeps_states:
            return 1
        return min(self.capacity, int(self.most / (1 + self.outcome_cost))) + 3

    def has_room(self) -> bool:
        """Whether a simulation may add one set of children and one branch."""
        return self.used + self.outcome_cost * self.branches < self.most

    def expand(self, rules: Rules, node: Node, state: Any, patience: float = 0.0) -> bool:
        """Give a node the legal actions as untried children, and say whether that was done.

        It first needs `patience` visits for each, lest a wide game fill memory with them.
        """
        visits = node["visits"]
        if visits < _MOST_PATIENCE and visits < patience * node["unsolved"]:
            return False
        count = node["unsolved"] = rules.actions(state, self.actions, self.used) - self.used
        if count > MAX_ACTIONS:
            raise ValueError("a state has over 65,536 actions")
        if visits < _MOST_PATIENCE and visits < patience * count:
            return False
        node["first"], node["count"] = self.used, count
        self.used += count
        return True

    def keep_state(self, node: Node, state: Any) -> None:
        node["slot"] = self.branches
        self.outcomes[self.branches] = state
        self.branches += 1

    def try_next(self, node: Node, rng: np.random.Generator) -> int:
        """Bring a random untried child into use, and give its index."""
        child = node["first"] + node["tried"]
        other = child + below(rng, node["count"] - node["tried"])
        self.actions[child], self.actions[other] = self.actions[other], self.actions[child]
        node["tried"] += 1
        clear(self.nodes[child])
        return child  # type: ignore[no-any-return]

    def target(self, branch: int) -> int:
        """The node that a branch leads to."""
        return self.links[branch, _TARGET]  # type: ignore[no-any-return]

    def key(self, branch: int) -> int:
        return self.links[branch, _KEY]  # type: ignore[no-any-return]

    def find_branch(self, node: Node, key: int) -> int:
        """A node's branch with this 64-bit hash, or NONE."""
        branch, bits = node["first"], key
        while branch != NONE and self.links[branch, _KEY] != key:
            branch = self.links[branch, _BY_KEY + (bits & 1)]
            bits >>= 1
        return branch  # type: ignore[no-any-return]

    def nth_branch(self, node: Node, number: int) -> int:
        """A node's branches in the order in which they were added, from 0."""
        branch, bits = node["first"], number + 1
        while bits > 1:
            branch = self.links[branch, _BY_ORDER + (bits & 1)]
            bits >>= 1
        return branch  # type: ignore[no-any-return]

    def add_branch(self, node: Node, key: int, outcome: Any) -> int:
        """A new branch, which leads to a new node. The tree must have room."""
        branch = self.branches
        for column in range(_KEY):
            self.links[branch, column] = NONE
        self.links[branch, _KEY], self.links[branch, _TARGET] = key, self.used
        self.outcomes[branch] = outcome
        clear(self.nodes[self.used])
        self.used += 1
        self.branches += 1
        node["count"] += 1
        if node["first"] == NONE:
            node["first"] = branch
        else:
            self._hang(branch, node["first"], _BY_KEY, key)
            self._hang(branch, node["first"], _BY_ORDER, node["count"])
        return branch

    def _hang(self, branch: int, parent: int, trie: int, bits: int) -> None:
        while self.links[parent, trie + (bits & 1)] != NONE:
            parent = self.links[parent, trie + (bits & 1)]
            bits >>= 1
        self.links[parent, trie + (bits & 1)] = branch


def as_index(number: int) -> int:
    """The same number, which the compiler then knows is not negative, and so does not check."""
    return int(number) & 0x7FFF_FFFF


def clear(node: Node) -> None:
    """Make a node unvisited and childless. Extra fields are their users' to set."""
    node["value"] = node["bonus"] = 0.0
    node["visits"] = node["distance"] = 0
    drop_children(node)


def drop_children(node: Node) -> None:
    node["count"] = node["tried"] = node["unsolved"] = 0
    node["first"] = node["best"] = NONE


def is_decided(node: Node) -> bool:
    """Whether the best of a node's children is known for certain."""
    return node["unsolved"] == 0 and node["best"] != NONE  # type: ignore[no-any-return]


def values_at(store: Store, rows: NDArray[np.int64]) -> list[Any]:
    """Some rows of a store as Python values."""
    if isinstance(store, Packed):
        return store._layout.decode(store.words[rows])
    return [store[row] for row in rows.tolist()]


def copy_rows(source: Store, start: int, target: Store, at: int, count: int) -> None:
    """Copy values from one store to another, without making Python values of them."""
    if isinstance(source, Packed):
        source, target = source.words, target.words
    target[at : at + count] = source[start : start + count]


@functools.cache
def _blank(kind: np.dtype[np.void]) -> Node:
    node = np.zeros(1, kind)[0]
    clear(node)
    return node


def _longer(array: Any, used: int, rows: int) -> Any:
    """An array or store with more rows. Only those in use are copied, so the rest stay free."""
    if isinstance(array, list):
        return grown(array, rows)
    if isinstance(array, Packed):
        store = array.like(rows)
        copy_rows(array, 0, store, 0, used)
        return store
    longer = np.empty((rows, *array.shape[1:]), array.dtype)
    longer[:used].view(np.uint8)[:] = array[:used].view(np.uint8)  # records copy field by field
    return longer
