"""A policy as a graph, laid out in columns by distance from the start."""

import collections
from typing import Any

import numpy as np
from matplotlib.patches import FancyArrowPatch

from planning import AlphaPolicy, POMDPSolution, Solution
from planning.parameters import whole
from plyward.plots.canvas import INK, LITERAL, Axes, axes_or_new, name_axes, text_of, tint

_COLUMN, _ROW = 2.3, 1.25  # inches
_MARGIN = (0.9, 0.45)
_CLEARANCE = (0.8, 0.3)
_BENDS = (0.12, 0.25, -0.25, 0.4, -0.4)
_LOOP = np.array([0.12, 0])
_ARROW = {"arrowstyle": "-|>", "mutation_scale": 11, "color": INK, "linewidth": 0.8, "zorder": 4}
_PAPER = {"facecolor": "white", "linewidth": 0, "pad": 1, "alpha": 0.9}
_MOST_NAMED = 3


def policy_graph(
    solution: POMDPSolution | AlphaPolicy | Solution, *, nodes: int = 20, ax: Axes | None = None
) -> Any:
    """What a policy does, for the `nodes` nearest to the start, which has a heavy border.

    For a POMDP a node is an action, and an edge an observation. For an MDP a node is a state with
    its action, and an edge a probability.
    """
    if not isinstance(solution, (POMDPSolution, AlphaPolicy, Solution)):
        raise TypeError(f"policy_graph draws a solution or alpha vectors, not {solution!r:.80}")
    whole("nodes", nodes, 1, 500)
    graph, hidden = solution.to_networkx(), not isinstance(solution, Solution)
    starts = [0] if hidden else [node for node, start in graph.nodes(data="start") if start]
    columns = _columns(graph, starts, nodes)
    places = {
        node: np.array([x * _COLUMN, ((len(column) - 1) / 2 - y) * _ROW])
        for x, column in enumerate(columns)
        for y, node in enumerate(column)
    }
    new, ax = ax is None, axes_or_new(ax)
    ax.set_axis_off()
    boxes, colours = {}, dict[str, int]()
    for node, place in places.items():
        action = "end" if graph.nodes[node].get("terminal") else graph.nodes[node]["action"]
        name = text_of(action, 20)
        box = {"boxstyle": "round,pad=0.5", "linewidth": 2.2 if node in starts else 0.8}
        box["facecolor"] = tint(colours.setdefault(name, len(colours)))
        text = name if hidden else f"{text_of(node, 20)}\n{name}"
        drawn = ax.text(*place, text, ha="center", va="center", size=9, bbox=box, **LITERAL)
        boxes[node] = drawn.get_bbox_patch()
    taken = list(places.values())
    for source, start in places.items():
        for target in (target for target in graph[source] if target in places):
            label = _edge_label(list(graph[source][target].values()), hidden, len(graph[source]))
            if target == source:
                top = start + np.array([0, 0.15 if hidden else 0.23])
                ends, bend, at, clips = (top + _LOOP, top - _LOOP), 2.0, top + _LOOP[::-1] * 3.2, {}
            else:
                ends = start, places[target]
                bend, at = _route(*ends, np.array(list(places.values())), np.array(taken))
                clips = {"patchA": boxes[source], "patchB": boxes[target]}
            arc = f"arc3,rad={bend}"
            ax.add_patch(FancyArrowPatch(*ends, connectionstyle=arc, **clips, **_ARROW))
            ax.text(
                *at, label, ha="center", va="center", size=7.5, bbox=_PAPER, zorder=5, **LITERAL
            )
            taken.append(at)
    low, high = np.min(taken, axis=0) - _MARGIN, np.max(taken, axis=0) + _MARGIN
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    if new:
        ax.figure.set_size_inches(max(high[0] - low[0], 4) + 0.2, high[1] - low[1] + 0.4)
    if any(target not in places for source in places for target in graph[source]):
        name_axes(ax, title=f"The {len(places)} nodes nearest to the start, of {len(graph):,}")
    return ax.figure


def _columns(graph: Any, starts: list[Any], most: int) -> list[list[Any]]:
    depths = dict.fromkeys(starts[:most], 0)
    queue = collections.deque(depths)
    while queue:
        for target in graph[source := queue.popleft()]:
            if target not in depths and len(depths) < most:
                depths[target] = depths[source] + 1
                queue.append(target)
    return [[n for n in depths if depths[n] == depth] for depth in range(max(depths.values()) + 1)]


def _edge_label(edges: list[dict[str, Any]], hidden: bool, targets: int) -> str:
    if not hidden:
        return f"{sum(edge['probability'] for edge in edges):.2g}"
    if targets == 1 and len(edges) > 1:
        return "any"
    names = [text_of(edge["observation"], 16) for edge in edges]
    return "\n".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} observations"


def _route(start: Any, end: Any, nodes: Any, taken: Any) -> tuple[float, Any]:
    """The gentlest bend that keeps an edge clear of other nodes, and a clear place for its text."""
    others = nodes[(nodes != start).any(axis=1) & (nodes != end).any(axis=1)]
    across, t = np.array([end[1] - start[1], start[0] - end[0]]), np.linspace(0.3, 0.7, 9)[:, None]
    outward = 0.4 * (np.sign(across[1] * (start[1] + end[1])) or 1)
    bends = (outward, *_BENDS) if abs(across[1]) > 1.5 * _COLUMN else _BENDS  # long ones go round
    curves = {b: start + t * (end - start) + 2 * t * (1 - t) * b * across for b in bends}
    bend = max(curves, key=lambda bend: _room(curves[bend], others).min())
    middle_first = curves[bend][np.argsort(np.abs(t[:, 0] - 0.5))]
    return bend, middle_first[_room(middle_first, taken).argmax()]


def _room(points: Any, obstacles: Any) -> Any:
    """How far each point is from the nearest obstacle, up to 1 for enough."""
    return np.abs((points[:, None] - obstacles) / _CLEARANCE).max(axis=2).min(axis=1, initial=1)
