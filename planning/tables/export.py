"""Tables and solutions as data frames and graphs, in the user's own labels."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from planning.compiler import identity
from planning.mdp import MDP, Labels

if TYPE_CHECKING:
    from planning.solvers.solution import Solution

Columns = dict[str, NDArray[Any]]


def model_to_pandas(model: MDP) -> Any:
    """A row for each transition, under the headings that `planning.load` reads."""
    import pandas as pd

    return pd.DataFrame(_transitions(model, model.state_labels))


def solution_to_pandas(solution: "Solution") -> Any:
    """The columns of `solution_columns`."""
    import pandas as pd

    return pd.DataFrame(solution_columns(solution))


def solution_columns(solution: "Solution") -> Columns:
    """`state`, `value` and `action` for each state. Terminal states have None for an action.

    A horizon adds `stage` and a row for each. The average criterion has `gain` and `bias` in place
    of `value`. A randomised policy adds `probability`, and a row for each action that it may take.
    """
    model, policy = solution.model, np.asarray(solution.policy)
    stage, state = np.divmod(np.arange(policy.size), model.n_states)
    action, extra = policy.ravel(), {}
    if solution.row_weights is not None:
        rows = np.flatnonzero(solution.row_weights)
        ends = np.flatnonzero(np.diff(model.first_row) == 0)
        owner = np.append(model.row_state()[rows], ends)
        order, stages = owner.argsort(kind="stable"), solution.horizon or 1
        stage, state = np.repeat(np.arange(stages), len(owner)), np.tile(owner[order], stages)
        action = np.tile(np.append(model.row_action[rows], np.full(len(ends), -1))[order], stages)
        chance = np.append(solution.row_weights[rows], np.ones(len(ends)))
        extra["probability"] = np.tile(chance[order], stages)
    columns: Columns = {"state": _column(model.state_labels, state)}
    if model.players == 2:
        columns["player"] = model.mover[state]
    if solution.stage_values is not None:
        columns = {"stage": stage, **columns, "value": solution.stage_values[stage, state]}
    elif solution.gains is not None:
        columns |= {"gain": solution.gains[state], "bias": solution.values[state]}
    else:
        columns["value"] = solution.values[state]
    return {**columns, "action": _column(model.action_labels, action), **extra}


def model_to_networkx(model: MDP) -> Any:
    """A `MultiDiGraph` with an edge for each transition, which `from_networkx` reads.

    Edges have `action`, `probability` and `reward`. Nodes have `terminal`, and where they apply,
    `start` (a probability) and `player`. A state that cannot be hashed becomes nested tuples.
    """
    return _graph(model, {}, None)


def solution_to_networkx(solution: "Solution") -> Any:
    """The graph of the policy's transitions at the first stage. Nodes add `value` and `action`."""
    model = solution.model
    first = np.asarray(solution.policy).reshape(-1, model.n_states)[0]
    facts = {"value": solution.values, "action": _column(model.action_labels, first)}
    if solution.gains is not None:
        facts["gain"] = solution.gains
    taken = model.row_action == first[model.row_state()]
    return _graph(model, facts, taken if solution.row_weights is None else solution.row_weights > 0)


def _graph(model: MDP, facts: Columns, rows: NDArray[np.bool_] | None) -> Any:
    import networkx as nx

    nodes = Labels("state", model.n_states, [_hashable(label) for label in model.state_labels])
    facts = {**facts, "terminal": np.diff(model.first_row) == 0}
    if model.players == 2:
        facts["player"] = model.mover
    graph = nx.MultiDiGraph(discount=model.discount)
    graph.add_nodes_from(zip(nodes, _records(facts), strict=True))
    for chance, start in model.starts():
        graph.nodes[nodes[start]]["start"] = chance
    columns = _transitions(model, nodes)
    columns.pop("player", None)
    if rows is not None:
        kept = np.repeat(rows, np.diff(model.first_entry))
        columns = {name: column[kept] for name, column in columns.items()}
    sources, targets = columns.pop("state"), columns.pop("next_state")
    graph.add_edges_from(zip(sources, targets, _records(columns), strict=True))
    return graph


def _transitions(model: MDP, states: Labels) -> Columns:
    lengths = np.diff(model.first_entry)
    state, by_transition = np.repeat(model.row_state(), lengths), model.transition_reward
    ends = _column(states, np.append(state, model.successor))
    columns = {
        "state": ends[: len(state)],
        "action": _column(model.action_labels, np.repeat(model.row_action, lengths)),
        "next_state": ends[len(state) :],
        "probability": model.probability,
        "reward": by_transition if len(by_transition) else np.repeat(model.reward, lengths),
    }
    return columns | {"player": model.mover[state]} if model.players == 2 else columns


def _column(labels: Labels, numbers: NDArray[Any]) -> NDArray[Any]:
    """The labels of some numbers, with None for -1."""
    if labels.given is None and not (numbers < 0).any():
        return numbers.astype(np.int64)
    objects = np.fromiter([*labels, None], object, len(labels) + 1)
    if (numbers >= 0).all() and all(type(n) is int and abs(n) < 1 << 63 for n in objects[:-1]):
        objects = objects[:-1].astype(np.int64)
    return objects[numbers]  # type: ignore[no-any-return]


def _records(columns: Columns) -> list[dict[str, Any]]:
    rows = zip(*[column.tolist() for column in columns.values()], strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _hashable(label: Any) -> Hashable:
    try:
        hash(label)
    except TypeError:
        return identity(label)
    return label  # type: ignore[no-any-return]
