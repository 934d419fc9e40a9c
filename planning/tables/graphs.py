"""Reads an MDP from a networkx graph."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from planning.errors import ModelError
from planning.mdp import MDP
from planning.tables.transitions import TransitionList, labelled, table_of


def from_networkx(
    graph: Any,
    discount: float | None = None,
    *,
    start: Any = None,
    terminal: Iterable[Any] = (),
    weight: str = "weight",
) -> MDP:
    """The table whose states are a graph's nodes and whose transitions are its edges.

    An edge may have an `action` (by default, its target), a `probability` (1), and a `reward` or a
    `cost`. If no edge has either, the attribute named by `weight` is the cost, or else 1 is, which
    makes a shortest-path problem. An undirected edge goes both ways.

    Nodes in `terminal`, with a true `terminal` attribute or with no way out end the episode.
    `start` is a node, or a mapping to probabilities; by default, the nodes' `start` attributes or
    the first node. `to_networkx` writes this form.
    """
    if not hasattr(graph, "is_multigraph"):
        raise TypeError(f"from_networkx takes a networkx graph, not {graph!r:.80}")
    if not len(graph):
        raise ModelError("the graph has no nodes")
    nodes = list(graph)
    if set(nodes) == set(range(len(nodes))):  # so that `values[node]` is that node's
        nodes.sort()
    numbers = {node: number for number, node in enumerate(nodes)}
    ends = set(terminal) | {node for node, ends in graph.nodes(data="terminal") if ends}
    if start is None:
        start = {node: chance for node, chance in graph.nodes(data="start") if chance}
        start = start or next(iter(graph))
    starts = start if isinstance(start, Mapping) else {start: 1.0}
    for node in (*ends, *starts):
        if node not in numbers:
            raise ModelError(f"{node!r} is not a node of the graph")

    named = {name for _, _, _, data in _edges(graph, ends) for name in data}
    if weight != "weight" and weight not in named:
        raise ModelError(f"no edge has the attribute {weight!r}")
    cost = "cost" if named & {"reward", "cost"} and weight == "weight" else weight
    free = 0.0 if named & {"reward", "cost"} else 1.0
    # Where actions are targets they take the nodes' numbers, so that a policy names the next node.
    actions: dict[Hashable, int] = {} if named & {"action", "probability"} else dict(numbers)
    chain = "action" not in named and "probability" in named
    indices: list[int] = []
    amounts: list[float] = []
    for source, target, key, data in _edges(graph, ends):
        action = "go" if chain else data.get("action", target if key is None else (target, key))
        try:
            pays = float(data.get("reward", 0.0)) - float(data.get(cost, free))
            chance = float(data.get("probability", 1.0))
            number = actions.setdefault(action, len(actions))
        except (TypeError, ValueError) as error:
            raise ModelError(f"the edge from {source!r} to {target!r}: {error}") from None
        indices += numbers[source], number, numbers[target]
        amounts += chance, pays
    listed = TransitionList(
        *np.array(indices, np.int32).reshape(-1, 3).T.copy(),
        *np.array(amounts).reshape(-1, 2).T.copy(),
    )
    if set(actions) == set(range(len(actions))):
        listed = listed._replace(action=np.array(list(actions), np.int32)[listed.action])
        actions = dict.fromkeys(range(len(actions)), 0)
    players = [player for _, player in graph.nodes(data="player")]
    return table_of(
        listed,
        labelled("state", nodes),
        labelled("action", list(actions)),
        discount=graph.graph.get("discount", 1.0) if discount is None else discount,
        start={numbers[node]: chance for node, chance in starts.items()},
        player=np.array([p or 0 for p in players]) if any(p is not None for p in players) else None,
        costs="reward" not in named,
    )


def _edges(graph: Any, ends: set[Any]) -> Iterator[tuple[Any, Any, Any, Mapping[str, Any]]]:
    """Each edge from each of its nodes that is not in `ends`, with its key if it has parallels."""
    multiple = graph.is_multigraph()
    for source, targets in graph.adjacency():
        for target, data in () if source in ends else targets.items():
            if multiple:
                for key, parallel in data.items():
                    yield source, target, key if len(data) > 1 else None, parallel
            else:
                yield source, target, None, data
