"""The most visited part of an MCTS tree, from left to right."""

import heapq
import itertools
from dataclasses import dataclass, field
from typing import Any

from matplotlib import colormaps

from planning.parameters import whole
from plyward.plots.canvas import FAINT, INK, LITERAL, Axes, axes_or_new, ink_on, name_axes, text_of
from search import MCTSResult, POMCPResult, Tree

_COLUMN, _ROW = 1.75, 0.3  # inches


@dataclass
class _Node:
    label: str
    visits: int
    value: float | None = None
    """For the player to move at the root."""
    proven: bool = False
    children: list["_Node"] = field(default_factory=list)
    x: int = 0
    y: float = 0.0


def search_tree(
    tree: Tree | MCTSResult | POMCPResult,
    *,
    nodes: int = 40,
    depth: int = 4,
    ax: Axes | None = None,
) -> Any:
    """The `nodes` most visited nodes within `depth` decisions, each with its value and visits.

    Pass a `search.Tree` to `mcts` as `tree=` first; a search's result knows only the root's moves.
    Blue is good for the player to move at the root. A heavy border marks a proven value.
    """
    whole("nodes", nodes, 1, 1000)
    whole("depth", depth, 1, 100)
    if isinstance(tree, Tree):
        root = _from_tree(tree, nodes, depth)
    elif isinstance(tree, (MCTSResult, POMCPResult)):
        moves = [_Node(move, tree.visits[move], value) for move, value in tree.values.items()]
        moves.sort(key=lambda node: -node.visits)
        root = _Node("root", sum(tree.visits.values()), children=moves[:nodes])
    else:
        raise TypeError(f"search_tree draws a search.Tree or an MCTS result, not {tree!r:.80}")
    placed = _place(root, 0, itertools.count())
    width, height = max(node.x for node in placed) + 1, max(node.y for node in placed) + 1
    ax = axes_or_new(ax, max(width, 3) * _COLUMN, height * _ROW + 0.6)
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.3, -0.7))
    ax.set_axis_off()
    scale = max((abs(node.value) for node in placed if node.value), default=1.0)
    for node in placed:
        for child in node.children:
            xs = node.x, node.x + 0.5, node.x + 0.5, child.x
            weight = 0.5 + 5 * (child.visits / max(root.visits, 1))
            ax.plot(xs, (node.y, node.y, child.y, child.y), color=FAINT, linewidth=weight)
        colour = colormaps["RdBu"](0.5 + 0.4 * (node.value or 0) / scale)
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": INK}
        box["linewidth"] = 1.8 if node.proven else 0.4
        value = "" if node.value is None else f"  {node.value:+z.2f}"
        text = f"{text_of(node.label, 14)}{value}  ({node.visits:,})"
        style = {"ha": "center", "va": "center", "size": 8, "color": ink_on(colour)}
        ax.text(node.x, node.y, text, bbox=box, **style, **LITERAL)
    name_axes(ax, title="Move, value for the player at the root, and (visits)")
    return ax.figure


def _from_tree(tree: Tree, nodes: int, depth: int) -> _Node:
    least = max(tree.to_networkx(depth=0).nodes[0]["visits"], 1)
    while len(graph := tree.to_networkx(min_visits=least, depth=depth)) <= nodes and least > 1:
        least = max(least // 4, 1)
    root = _Node("root", graph.nodes[0]["visits"])
    mover = next((edge["player"] for edge in graph[0].values()), 0)
    opposed = {player for _, _, player in graph.edges(data="player")} <= {0, 1, None}
    waiting: list[tuple[int, int, _Node, dict[str, Any]]] = []
    index, node = 0, root
    for _ in range(nodes):
        for target, edge in graph[index].items():
            heapq.heappush(waiting, (-edge["visits"], target, node, edge))
        if not waiting:
            break
        _, index, parent, edge = heapq.heappop(waiting)
        if "move" not in edge:
            node = _Node(graph.nodes[index]["position"], edge["visits"])
        else:
            other = -edge["value"] + 0.0 if opposed else None
            value = edge["value"] if edge["player"] == mover else other
            node = _Node(edge["move"], edge["visits"], value, edge["proven"])
        parent.children.append(node)
    return root


def _place(node: _Node, x: int, rows: "itertools.count[int]") -> list[_Node]:
    """Give each leaf a row, and put each parent level with its most visited child."""
    placed = [below for child in node.children for below in _place(child, x + 1, rows)]
    node.x, node.y = x, node.children[0].y if node.children else next(rows)
    return [node, *placed]
