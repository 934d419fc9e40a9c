"""The exact solution of a problem, where it has one, and the exact value of a policy beside it."""

import functools
import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

import planning
from planning import MDP, POMDP, Limit, Model, ModelError, Stop
from planning.binding import bind
from planning.compiler import identity, kernel
from planning.mdp.rows import Floats, Ints
from planning.model import supports
from planning.pomdp.table import spans
from planning.solvers.policies import by_pair, row_weights
from planning.tables.reachable import TooBigError
from plyward.comparisons.plan import Rules
from search.montecarlo.rollouts import useful_steps

_TRANSITIONS = {False: 10_000_000, True: 200_000}
"""The largest table that is tried, compiled and interpreted. A game's is a tenth of that."""
_SOLVING_SECONDS = 60
_POMDP_TRIALS = 1000
_CLOSE_ENOUGH = 1e-4
"""The error that still counts as exact, as a share of the largest reward."""
_UNDISCOUNTED_STEPS, _MOST_STEPS = 1000, 1 << 20
_MOST_JOINT, _KEPT_STATES = 1 << 21, 1 << 17


class Facts(NamedTuple):
    """What is known of a problem before any algorithm runs on it."""

    horizon: int
    """The most steps in an episode that is scored."""
    costs: bool = False
    states: int | None = None
    pairs: int | None = None
    optimal: float | None = None
    lower: float | None = None
    upper: float | None = None
    random: float | None = None
    """The value of choosing uniformly."""
    note: str | None = None
    """Why there is no exact solution."""
    fault: str | None = None
    """Why nothing can run on it."""


def tabulated(model: Model, **limits: Any) -> MDP:
    """A model's table, with its observations if it has any."""
    if not supports(model, "sample_observation"):
        return planning.tabulate(model, **limits)
    try:
        return planning.tabulate_pomdp(model, **limits)
    except ModelError as error:
        raise (TooBigError if " reaches over " in str(error) else type(error))(str(error)) from None


def survey(model: Model, rules: Rules) -> tuple[Facts, "Reference | None"]:
    """Try to solve a problem. An exception means that the model itself is broken."""
    interpreted = bind(model).interpreted
    horizon = _UNDISCOUNTED_STEPS if model.discount == 1 else max(useful_steps(model.discount), 1)
    truncated = min(horizon, getattr(model, "max_episode_steps", None) or horizon)
    facts = Facts(rules.horizon or truncated, getattr(model, "costs", None) is True)
    usual = _TRANSITIONS[interpreted] // (1 if model.players == 1 else 10)
    most = usual if rules.max_transitions is None else rules.max_transitions
    if not most or model.players > 2:
        return facts._replace(note="none was sought"), None
    try:
        table = tabulated(model, max_transitions=most, max_states=most // 5 + 1)
    except planning.MissingMethodError as error:
        return facts._replace(note=str(error)), None
    except TooBigError:
        return facts._replace(note=f"its table is too large for max_transitions = {most:,}"), None
    except ModelError as error:
        if model.players == 1:
            raise
        return facts._replace(note=str(error)), None  # a game need not be zero-sum
    facts = facts._replace(states=table.n_states, pairs=len(table.reward))
    try:
        solution = _solve(table, rules, _SOLVING_SECONDS)
    except ModelError as error:  # its value is not finite
        return facts._replace(note=str(error)), None
    if math.isfinite(solution.upper - solution.lower):
        facts = facts._replace(lower=solution.lower, upper=solution.upper)
    if solution.stop is Stop.SECONDS or not solution.error_bound <= _CLOSE_ENOUGH * _scale(table):
        return facts._replace(note="its solver did not converge"), None
    facts = facts._replace(optimal=solution.value + 0.0, horizon=rules.horizon or horizon)
    reference = Reference(model, rules, facts, table, solution)
    if model.players == 1:
        if model.discount == 1 and rules.horizon is None:
            reference.lengthen_horizon()
        reference.facts = reference.facts._replace(random=reference.value_of(reference.uniform()))
    return reference.facts, reference


def _scale(table: MDP) -> float:
    return float(np.abs(table.reward).max(initial=0)) or 1.0


def _solve(table: MDP, rules: Rules, seconds: float | None) -> Any:
    limit = Limit(seconds=seconds, iterations=_POMDP_TRIALS if isinstance(table, POMDP) else None)
    horizon = rules.horizon if table.players == 1 else None
    tol = _scale(table) * (1e-6 if isinstance(table, POMDP) else 1e-8)
    return planning.solve(table, horizon=horizon, limit=limit, tol=tol, threads=1)


class Reference:
    """A problem that `survey` solved. Other workers solve it again, with no clock to sway them."""

    def __init__(
        self, model: Model, rules: Rules, facts: Facts, table: Any = None, solution: Any = None
    ) -> None:
        self.model, self.facts = model, facts
        self.table: Any = tabulated(model, max_transitions=1 << 31) if table is None else table
        self.solution = _solve(self.table, rules, None) if solution is None else solution
        self.cut = model.discount == 1 or rules.horizon is not None
        """Whether what follows the horizon counts for nothing, rather than being too little to."""
        self._rows: dict[Hashable, dict[Hashable, int]] = {}
        self._gaps: dict[tuple[bytes, int, int], tuple[float, Floats]] = {}

    def lengthen_horizon(self) -> None:
        """Allow as many steps as the best policy needs to earn its value."""
        best, optimal = row_weights(self.table, self.solution), self.solution.value
        while self.facts.horizon < _MOST_STEPS:
            if math.isclose(self.value_of(best), optimal, rel_tol=1e-7, abs_tol=self._slack):
                break
            self.facts = self.facts._replace(horizon=2 * self.facts.horizon)

    @property
    def _slack(self) -> float:
        return 2 * float(self.solution.error_bound) + 1e-12

    @functools.cached_property
    def floor(self) -> float:
        """No policy is worth less."""
        steps = self.facts.horizon if self.cut else 1 / (1 - self.table.discount)
        return float(self.table.reward.min(initial=0.0) * steps)

    def regret(self, value: float) -> float:
        """How much less than the best a value is. What the solver cannot tell from 0 is 0."""
        regret = float(self.solution.value - value)
        return 0.0 if abs(regret) <= self._slack + 1e-7 * abs(value) else regret

    def uniform(self) -> Floats:
        """The probability of each of the table's rows under random play."""
        counts = np.diff(self.table.first_row)
        return np.repeat(1 / np.maximum(counts, 1), counts)

    def value_of(self, weights: Floats) -> float:
        """The value at the start of the policy that takes each row with these probabilities."""
        table = self.table
        if not self.cut:
            table = table.underlying() if isinstance(table, POMDP) else table
            policy, tol = by_pair(table, weights, 0.0), 1e-8 * _scale(table)
            return planning.evaluate_policy(table, policy, tol=tol, threads=1).value
        rows = table.first_row, table.first_entry, table.successor, table.probability
        present = table.start_distribution()
        return _follow(
            *rows, table.reward, weights, present, np.zeros(len(present)), table.discount,
            self.facts.horizon,
        )  # fmt: skip

    def number_of(self, state: Any) -> int:
        """The table's number for one of the model's states."""
        return int(state if self.model is self.table else self.table.state_labels.index(state))

    def rows_of(self, state: Any) -> dict[Hashable, int]:
        """A state's rows by the `identity` of the model's actions, if it is in the table."""
        if (rows := self._rows.get(key := identity(state))) is None:
            table, rows = self.table, {}
            if self.model is table or state in table.state_labels:  # a world may have changed
                number = self.number_of(state)
                for row in range(table.first_row[number], table.first_row[number + 1]):
                    action = int(table.row_action[row])
                    rows[
                        action if self.model is table else identity(table.action_labels[action])
                    ] = row
            if len(self._rows) < _KEPT_STATES:
                self._rows[key] = rows
        return rows

    def worth(self, step: int) -> Floats:
        """The best value of each state after so many steps. One with no way out counts as 0."""
        stages = self.solution.stage_values
        return self._finite if stages is None else stages[step]

    @functools.cached_property
    def _finite(self) -> Floats:
        return np.where(np.isfinite(self.solution.values), self.solution.values, 0.0)

    def gap(self, state: Any, action: Any, step: int = 0) -> float:
        """V*(s) - Q*(s, a): what an action gives up, for the player who takes it."""
        table, number = self.table, self.number_of(state)
        row = self.rows_of(state)[identity(action)]
        entries = slice(table.first_entry[row], table.first_entry[row + 1])
        after = table.successor[entries]
        later = self.worth(step + 1)[after]
        if table.players == 2:
            later = np.where(table.mover[after] == table.mover[number], later, -later)
        ahead = table.reward[row] + table.discount * (table.probability[entries] @ later)
        gap = float(self.worth(step)[number] - ahead)
        return 0.0 if abs(gap) <= 2 * self._slack else gap

    @property
    def follows_beliefs(self) -> bool:
        """Whether `belief_gap` is quick enough."""
        return bool(self.table.n_states * self.table.n_observations <= _MOST_JOINT)

    @functools.cached_property
    def _alive(self) -> Floats:
        return (np.diff(self.table.first_row) > 0).astype(float)  # type: ignore[no-any-return]

    def first_belief(self) -> tuple[Floats, float]:
        """The belief at the start, given that the episode is not over, and the start's value."""
        belief = self.table.start_distribution() * self._alive
        chance = belief.sum()
        return belief / chance, chance * self.solution.policy.value(belief / chance)

    def belief_gap(self, belief: Floats, action: int, step: int) -> tuple[float, Floats]:
        """`gap` for a belief, and the next belief after each observation if the episode goes on."""
        horizon = self.solution.horizon
        step = step if horizon else 0
        if (key := (belief.tobytes(), action, step)) in self._gaps:
            return self._gaps[key]
        table, value = self.table, self.solution.policy.value
        held = np.flatnonzero(belief)
        owner, rows = spans(table.first_row, held)
        taken = table.row_action[rows] == action
        chance, rows = belief[held][owner[taken]], rows[taken]
        owner, entries = spans(table.first_entry, rows)
        flow = chance[owner] * table.probability[entries]
        predicted = np.bincount(table.successor[entries], flow, table.n_states) * self._alive
        reached = np.flatnonzero(predicted)
        owner, entries = spans(table.first_signal, action * table.n_states + reached)
        following = np.zeros((table.n_observations, table.n_states))
        following[table.signal[entries], reached[owner]] = (
            predicted[reached[owner]] * table.signal_probability[entries]
        )
        seen = following.sum(axis=1)
        possible = seen > 0
        following[possible] /= seen[possible, None]
        later = 0.0
        if possible.any() and step + 1 != horizon:
            later = seen[possible] @ value(following[possible], step + 1)
        found = (
            float(value(belief, step) - chance @ table.reward[rows] - table.discount * later),
            following,
        )
        if len(self._gaps) * following.size < _MOST_JOINT and len(self._gaps) < 1 << 14:
            self._gaps[key] = found
        return found


@kernel
def _follow(
    first_row: Ints,
    first_entry: Ints,
    successor: Ints,
    probability: Floats,
    reward: Floats,
    weights: Floats,
    present: Floats,
    following: Floats,
    discount: float,
    steps: int,
) -> float:
    """Carry the discounted distribution over states forward, and add up what it earns."""
    total = 0.0
    for _ in range(steps):
        left = 0.0
        for state in range(len(present)):
            if present[state] > 1e-200:
                for row in range(first_row[state], first_row[state + 1]):
                    if weights[row] > 0:
                        share = present[state] * weights[row]
                        total += share * reward[row]
                        left += share
                        for entry in range(first_entry[row], first_entry[row + 1]):
                            following[successor[entry]] += discount * share * probability[entry]
            present[state] = 0.0
        if left < 1e-16:
            break
        present, following = following, present
    return total
