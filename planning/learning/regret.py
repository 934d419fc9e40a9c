"""What each action that a learner took gave up, by the exact solution of its problem."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from planning.compiler import identity
from planning.errors import ModelError
from planning.learning.parts import Array
from planning.learning.table import Table
from planning.mdp import MDP
from planning.model import Model, supports
from planning.solvers.dispatch import solve
from planning.tables.gymnasium_in import from_gymnasium
from planning.tables.reachable import tabulate

if TYPE_CHECKING:
    from planning.learning.agent import Agent

TOLERANCE = 1e-9


def action_gaps(agent: "Agent", problem: Any, rows: Array) -> Array | None:
    """V*(s) - Q*(s, a) by row, filled in for `rows`. None if there is no table to solve."""
    values = agent._learner.values
    if not isinstance(values, Table) or values.by_state:
        return None
    coder = agent._around.coder()
    numbers = values.first[: values.states].searchsorted(rows, side="right") - 1
    places = coder.first[numbers - 1] + rows - values.first[numbers]
    states = [coder.index.values[number - 1] for number in numbers.tolist()]
    table = _table(problem, states)
    if table is None:
        return None
    table = table.replace(discount=agent.discount)
    scale = max(float(np.abs(table.reward).max(initial=0)), TOLERANCE)
    horizon = 1 / (1 - table.discount) if table.discount < 1 else 100
    worth = solve(table, tol=TOLERANCE * scale * horizon).q_values
    numbered = isinstance(problem, MDP) or not isinstance(problem, Model)
    gaps = np.zeros(values.rows())
    for row, state, place in zip(rows.tolist(), states, places.tolist(), strict=True):
        action = coder.actions[place]
        if not numbered:
            state, action = table.state_labels.index(state), table.action_labels.index(action)
        gaps[row] = worth[state].max() - worth[state, action]
    return gaps


def _table(problem: Any, states: list[Any]) -> MDP | None:
    if not isinstance(problem, Model):
        try:
            return from_gymnasium(problem)
        except ModelError:
            return None
    if not supports(problem, "outcomes"):
        return None
    if supports(problem, "starts"):
        table = tabulate(problem)
        if table is problem or all(state in table.state_labels for state in states):
            return table
    return tabulate(_From(problem, states))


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
