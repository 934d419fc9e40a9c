"""A tree that outlives its search, for reuse and for inspection."""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from planning.budget import UNLIMITED
from planning.rules import MAX_ACTIONS, Rules, Store, values_in
from search.montecarlo.arena import NONE, Arena, Node, copy_rows
from search.montecarlo.rave import Rave
from search.montecarlo.reuse import copy_subtree, find_state
from search.montecarlo.settings import Grown, Settings


class Tree:
    """Pass one to `mcts` as `tree=`, and it keeps what the search grew.

    The next search that is given it starts from whatever it knows of the new position, however many
    moves later. It starts afresh if the game object or the options have changed.

    >>> import games, search
    >>> game, tree = games.load("connect_four"), search.Tree()
    >>> first = search.mcts(game, tree=tree, seed=0)
    >>> second = search.mcts(game, game.apply(game.start(), first.action), tree=tree, seed=0)
    >>> second.reused == first.visits[first.move]
    True
    """

    def __init__(self) -> None:
        self._kept: tuple[Rules, Settings, list[Grown]] | None = None

    def __len__(self) -> int:
        """The number of nodes."""
        return sum(grown.tree.visited for grown in self._kept[2]) if self._kept else 0

    def __repr__(self) -> str:
        return f"Tree({len(self)} nodes)"

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, ()  # what it holds belongs to this process

    def clear(self) -> None:
        """Forget everything, and free the memory."""
        self._kept = None

    def _take(self, rules: Rules, settings: Settings) -> list[Grown]:
        """Empty the tree, so that a search that fails halfway leaves nothing half done in it."""
        kept, self._kept = self._kept, None
        return kept[2] if kept and kept[0].model is rules.model and kept[1] == settings else []

    def to_networkx(self, *, min_visits: int = 1, depth: int | None = None) -> Any:
        """The tree as a `networkx.DiGraph` whose root is node 0; with threads, the first one's.

        Nodes have `kind` ("decision", "chance" or "terminal"), `visits` and, but for chance,
        `state` and `position`. An edge out of a decision has `action`, `move`, `player`, `visits`,
        `value` (for that player) and `proven`. An edge out of a chance node has `visits`.
        `depth` counts decisions.
        """
        import networkx

        if self._kept is None:
            raise ValueError("the tree is empty: pass it to mcts as tree= first")
        rules, tree = self._kept[0], self._kept[2][0].tree
        game, graph = rules.source, networkx.DiGraph()
        queue = collections.deque([(0, _outcome(tree, 0), 0)])
        while queue:
            index, state, level = queue.popleft()
            node = tree.nodes[index]
            kind = "terminal" if game.terminal(state) else "decision"
            visits, position = int(node["visits"]), game.format(state)
            graph.add_node(index, kind=kind, visits=visits, state=state, position=position)
            if level == depth:
                continue
            for at, action, child in _children(tree, node, max(min_visits, 1)):
                graph.add_edge(
                    index,
                    at,
                    action=action,
                    move=game.format_action(state, action),
                    player=int(game.player(state)),
                    visits=int(child["visits"]),
                    value=float(child["value"]) + 0.0,
                    proven=bool(child["distance"]),
                )
                if rules.deterministic:
                    queue.append((at, game.step(state, action)[0], level + 1))
                    continue
                graph.add_node(at, kind="chance", visits=int(child["visits"]))
                for number in range(child["count"]):
                    branch = int(tree.nth_branch(child, number))
                    target = int(tree.target(branch))
                    if (visits := int(tree.nodes[target]["visits"])) >= min_visits:
                        graph.add_edge(at, target, visits=visits)
                        queue.append((target, _outcome(tree, branch), level + 1))
        return graph


def _outcome(tree: Arena, branch: int) -> Any:
    return values_in(tree.outcomes, branch, branch + 1)[0]


def _children(tree: Arena, node: Node, min_visits: int) -> Iterator[tuple[int, Any, Node]]:
    if first := int(node["first"]) * bool(node["tried"]):
        actions = values_in(tree.actions, first, first + int(node["tried"]))
        for index, action in enumerate(actions, first):
            if tree.nodes[index]["visits"] >= min_visits:
                yield index, action, tree.nodes[index]


def replant(
    rules: Rules, settings: Settings, old: Grown | None, root: Store, room: int, most_kept: int
) -> Grown:
    """A tree for `root` with `room` for more nodes, and with what `old` knows of that state."""
    found = NONE if old is None else find_state(rules, old.tree, root)
    # Returns that were cut off at a horizon do not compare with those from a later root.
    if old is None or found == NONE or (found and settings.horizon(rules) != UNLIMITED):
        rave = Rave(rules) if settings.equivalence else None
        old = Grown(settings.new_tree(rules, room), settings.new_rule(rules), rave)
    elif found:
        kept = min(old.tree.used, most_kept, old.tree.most // 2)
        tree = settings.new_tree(rules, kept + room)
        origins = np.empty(tree.capacity + 2 * MAX_ACTIONS, np.int32)
        copy_subtree(rules, old.tree, int(found), tree, origins, kept)
        old = old._replace(tree=tree)
    copy_rows(root, 0, old.tree.outcomes, 0, 1)
    return old
