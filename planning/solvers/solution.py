"""The answer to a table: values, a policy, and how far they can be trusted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from planning.files import StrPath
from planning.limit import Stop
from planning.mdp import MDP
from planning.mdp.rows import EPSILON, Floats
from planning.result import Result
from planning.solvers import chains
from planning.solvers.policies import Policy, by_pair, row_weights
from planning.solvers.table import Table, as_matrix


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Solution(Result):
    """What `solve` and `evaluate_policy` give. Arrays go by the numbering of `model`.

    In a game, every value is for the player to move. Under the average criterion `values` is the
    bias, while `value`, `lower`, `upper` and `error_bound` speak of the gain.
    """

    model: MDP
    criterion: str
    """'discounted', 'total', 'horizon' or 'average'."""
    method: str
    """The method asked for, or those that `auto` used, joined by '+'."""
    values: Floats
    policy: Policy
    """Action numbers, -1 where terminal. `policy(state)` speaks the model's labels."""
    error_bound: float
    """No value is further than this from the truth."""
    iterations: int
    gains: Floats | None = None
    """(S,): the reward a step in the long run, under the average criterion."""
    stage_values: Floats | None = None
    """(horizon + 1, S): values by the number of steps already taken."""
    row_weights: Floats | None = None
    """(rows,): a randomised policy's probability of each row. `policy` is then the likeliest."""
    costs: Floats | None = None
    """The policy's expected cost under each constraint."""
    shadow_prices: Floats | None = None
    """The value that one more unit of each budget would add."""

    headline = ("value", "error_bound", "method", "iterations")

    def __post_init__(self) -> None:
        labels = self.model.state_labels, self.model.action_labels
        object.__setattr__(self, "policy", Policy(self.policy, labels))

    @property
    def converged(self) -> bool:
        """Whether `error_bound` is within the tolerance that was asked for."""
        return self.stop == Stop.CONVERGED

    @property
    def value(self) -> float:
        """The value at the start, or its mean over the start distribution."""
        return math.fsum(self._start_terms())

    @property
    def lower(self) -> float:
        """The true `value` is no less."""
        return math.nextafter(self.value - self._start_error(), -math.inf)

    @property
    def upper(self) -> float:
        """The true `value` is no more."""
        return math.nextafter(self.value + self._start_error(), math.inf)

    def _start_terms(self) -> Floats:
        values = self.values if self.gains is None else self.gains
        return values[self.model.start_state] * self.model.start_probability

    def _start_error(self) -> float:
        terms = self._start_terms()
        return self.error_bound + 32 * EPSILON * float(np.abs(terms).sum()) * (len(terms) > 1)

    @property
    def gain(self) -> float | None:
        """The reward a step in the long run from the start, under the average criterion."""
        return None if self.gains is None else self.value

    @property
    def bias(self) -> Floats | None:
        """The policy's total reward beyond its gain, under the average criterion."""
        return None if self.gains is None else self.values

    @property
    def horizon(self) -> int | None:
        return None if self.stage_values is None else len(self.stage_values) - 1

    def value_of(self, state: Any) -> float:
        """The entry of `values` for one of the model's own states."""
        return float(self.values[self.model.state_labels.index(state)])

    @cached_property
    def q_values(self) -> Floats:
        """(S, A): the value of taking an action first. It is -inf where the action is barred."""
        table, owner = Table.of(self.model), self.model.row_state()
        later = self.values if self.stage_values is None else self.stage_values[1]
        ahead = as_matrix(table) @ (later * table.signs())
        ahead *= table.signs()[owner] if len(table.mover) else 1.0
        ahead = table.discount * ahead if self.gains is None else ahead - self.gains[owner]
        return by_pair(self.model, table.reward + ahead, -np.inf)

    def q_values_at(self, state: Any) -> dict[Any, float]:
        """The value of each legal action in one of the model's own states."""
        return self._by_action(self.q_values, state)

    @cached_property
    def action_probabilities(self) -> Floats:
        """(S, A): the probability that the policy takes each action (at stage 0)."""
        return by_pair(self.model, self._weights(), 0.0)

    def action_probabilities_at(self, state: Any) -> dict[Any, float]:
        """The probability of each legal action in one of the model's own states."""
        return self._by_action(self.action_probabilities, state)

    def _by_action(self, table: Floats, state: Any) -> dict[Any, float]:
        number, labels = self.model.state_labels.index(state), self.model.action_labels
        return {
            labels[action]: float(table[number, action]) for action in self.model.actions(number)
        }

    def _weights(self, stage: int = 0) -> Floats:
        if self.row_weights is not None:
            return self.row_weights
        return row_weights(self.model, self.policy[stage] if self.horizon else self.policy[:])

    def markov_chain(self) -> Any:
        """The policy's (S, S) SciPy CSR transition matrix (at stage 0). Terminal states loop."""
        return chains.looped(chains.chain_matrix(Table.of(self.model), self._weights()))

    def stationary_distribution(self) -> Floats:
        """(S,): the long-run share of time that the policy spends in each state, from the start."""
        if self.horizon and self.row_weights is None and (self.policy != self.policy[0]).any():
            raise ValueError("this policy changes with the stage, so it has no long run")
        return chains.limiting_distribution(self.markov_chain(), self.model.start_distribution())

    @cached_property
    def occupancy(self) -> Floats:
        """(S, A): how often the policy takes each action from the start. These solve the dual LP.

        That is a discounted count, or under the average criterion a share of the time. The sum of
        the occupancies times the rewards is `value`.
        """
        table, owner = Table.of(self.model), self.model.row_state()
        present = self.model.start_distribution()
        if self.horizon:
            used, matrix = np.zeros(len(owner)), as_matrix(table)
            for stage in range(self.horizon):
                taken = present[owner] * self._weights(stage)
                used, present = used + taken, table.discount * (taken @ matrix)
            return by_pair(self.model, used, 0.0)
        weights = self._weights()
        if self.gains is None:
            present = chains.visits(chains.chain_matrix(table, weights), present, table.discount)
        else:
            present = self.stationary_distribution()
        return by_pair(self.model, present[owner] * weights, 0.0)

    def to_pandas(self) -> Any:
        """The values and the policy as a data frame, in the model's labels."""
        return import_module("planning.tables.export").solution_to_pandas(self)

    def to_networkx(self) -> Any:
        """The policy's transitions as a graph, in the model's labels."""
        return import_module("planning.tables.export").solution_to_networkx(self)

    def save(self, path: StrPath) -> None:
        """Write an `.npz` archive that `planning.load` reads."""
        import_module("planning.tables.archive").save_solution(self, path)

    def _details(self) -> Iterator[Sequence[Any]]:
        yield "state", "value" if self.gains is None else "bias", "action"
        first = np.asarray(self.policy).reshape(-1, len(self.values))[0]
        for state, value, action in zip(self.model.state_labels, self.values, first, strict=True):
            yield state, value, None if action < 0 else self.model.action_labels[action]
