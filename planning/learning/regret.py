"""What each action that a learner took gave up, by the exact solution of its problem."""

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from planning.compiler import identity
from planning.errors import ModelError
from planning.mdp import MDP
from planning.model import Model, supports

if TYPE_CHECKING:
    from planning.learning.agent import Agent

TOLERANCE = 1e-9


def action_gaps(agent: "Agent", problem: Any, visits: NDArray[np.int64]) -> Any:
    """V*(s) - Q*(s, a) for each row that was visited, or None if the problem has no table."""
    values, coder = agent._learner.values, agent._around.coder()
    if values.by_state:
        return None
    rows = np.flatnonzero(visits)
    numbers = values.first[: values.states].searchsorted(rows, side="right") - 1
    places = coder.first[numbers - 1] + rows - values.first[numbers]
    states = [coder.index.values[number - 1] for number in numbers.tolist()]
    table = _table(problem, states)
    if table is None:
        return None
    table = table.replace(discount=agent.discount)
    scale = max(float(np.abs(table.reward).max(initial=0)), TOLERANCE)
    horizon = 1 / (1 - table.discount) if table.discount < 1 else 100
    solve = import_module("planning").solve
    best = solve(table, tol=TOLERANCE * scale * horizon).values
    ahead = np.add.reduceat(table.probability * best[table.successor], table.first_entry[:-1])
    worth = table.reward + table.discount * ahead
    numbered = isinstance(problem, MDP) or not isinstance(problem, Model)
    gaps = np.zeros(len(visits))
    for row, state, place in zip(rows.tolist(), states, places.tolist(), strict=True):
        action = coder.actions[place]
        if not numbered:
            state, action = table.state_labels.index(state), table.action_labels.index(action)
        first, end = table.first_row[state : state + 2]
        if first < end:
            gaps[row] = worth[first:end].max() - worth[table.row(state, action)]
    return gaps


def _table(problem: Any, states: list[Any]) -> MDP | None:
    tables = import_module("planning.tables")
    if not isinstance(problem, Model):
        try:
            return tables.from_gymnasium(problem)  # type: ignore[no-any-return]
        except ModelError:
            return None
    if not supports(problem, "outcomes"):
        return None
    if supports(problem, "starts"):
        table: MDP = tables.tabulate(problem)
        if table is problem or all(state in table.state_labels for state in states):
            return table
    return tables.tabulate(_From(problem, states))  # type: ignore[no-any-return]


class _From(Model):
    """A model that starts in given states: ones that were sampled, or that a change walled in."""

    compilable = False

    def __init__(self, model: Model, states: list[Any]) -> None:
        self.model, self.states = model, list({identity(s): s for s in states}.values())

    def starts(self) -> Iterator[tuple[float, Any]]:
        return ((1 / len(self.states), state) for state in self.states)

    def terminal(self, state: Any) -> bool:
        return self.model.terminal(state)

    def actions(self, state: Any) -> Any:
        return self.model.actions(state)

    def outcomes(self, state: Any, action: Any) -> Any:
        return self.model.outcomes(state, action)
