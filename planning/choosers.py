"""A policy, in whichever form a caller gave it, as something that a kernel can ask for actions."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, Final

import numpy as np

from planning.compiler import Struct, in_python, kernel
from planning.compiler.store import conform
from planning.errors import IllegalActionError
from planning.index import FULL, Index, PackedIndex, new_index
from planning.mdp import MDP, Labels
from planning.mdp.rows import Floats
from planning.randomness import uniform
from planning.rules import Rules, Store, grown
from planning.solvers.policies import Policy, row_weights
from planning.solvers.solution import Solution
from planning.tables.packed_labels import PackedLabels
from planning.tables.reachable import tabulate


class Chooser(Struct):
    """Chooses uniformly. Subclasses follow a policy, and may choose what is not legal."""

    def choose(self, rules: Rules, state: Any, stage: int, scratch: Store, rng: Any) -> Any:
        return rules.random_action(state, scratch, rng)


class _Compiled(Chooser):
    seeded: Final[bool]

    def __init__(self, function: Callable[..., Any], seeded: bool) -> None:
        self.function, self.seeded = function, seeded

    def choose(self, rules: Rules, state: Any, stage: int, scratch: Store, rng: Any) -> Any:
        if self.seeded:
            return conform(rules.action, self.function(state, rng))
        return conform(rules.action, self.function(state))


class _CalledBack(Chooser):
    """A function that stays in Python while the model runs compiled."""

    def __init__(self, rules: Rules, function: Callable[..., Any], rng: Any) -> None:
        self._rules, self._function, self._rng = rules, function, rng
        self._arguments = (rng,) if takes_rng(function) else ()
        self.state, self.action = rules.new_store(rules.state, 1), rules.new_store(rules.action, 1)

    def choose(self, rules: Rules, state: Any, stage: int, scratch: Store, rng: Any) -> Any:
        self.state[0] = state
        self.ask()
        return self.action[0]

    @in_python
    def ask(self) -> bool:
        model, state = self._rules.source, self.state[0]
        label = model.state_labels[state] if isinstance(model, MDP) else state
        action = self._function(label, *self._arguments)
        try:
            if isinstance(action, Mapping):
                action = list(action)[self._rng.choice(len(action), p=list(action.values()))]
            self.action[0] = _in_terms_of(self._rules, label, action)
        except ValueError as error:
            raise IllegalActionError(f"the policy gave {action!r:.80}: {error}") from None
        return True


class _Listed(Chooser):
    """A policy by state number: actions by stage and state, or the weights of a table's rows."""

    def __init__(self, index: Index | None, actions: Store, policy: Any) -> None:
        self.index, self.actions = index, actions
        weighted = isinstance(policy, _Weighted)
        self.rows = policy if weighted else None
        self.choice = None if weighted else np.array(policy, np.int32, ndmin=2)

    def choose(self, rules: Rules, state: Any, stage: int, scratch: Store, rng: Any) -> Any:
        if self.index is None:  # noqa: SIM108  (one branch is compiled away)
            number = state
        else:
            number = self.index.find(state)
        action = FULL if number == FULL else self.action_number(number, stage, rng)
        if action < 0:
            raise IllegalActionError("the policy has no action")
        return self.actions[action]

    def action_number(self: Any, state: int, stage: int, rng: Any) -> Any:
        if self.choice is not None:
            return self.choice[min(stage, len(self.choice) - 1), state]
        return self.rows.draw(state, rng)


class _Weighted(Struct):
    def __init__(self, table: MDP, weights: Floats) -> None:
        self.first_row, self.row_action = table.first_row, table.row_action
        self.weights = np.array(weights, np.float64)

    def draw(self, state: int, rng: Any) -> int:
        point, action = uniform(rng), FULL
        for row in range(self.first_row[state], self.first_row[state + 1]):
            if point >= 0 and self.weights[row] > 0:
                point, action = point - self.weights[row], self.row_action[row]
        return action


def choosers(rules: Rules, policy: Any) -> list[Callable[[Any], Chooser]]:
    """Ways to follow a policy, fastest first. Each makes a chooser from a thread's generator."""
    model = rules.source
    if policy is None:
        return [lambda _: Chooser()]
    if isinstance(policy, Mapping) and any(isinstance(each, Mapping) for each in policy.values()):
        policy = policy.__getitem__
    if callable(policy) and not isinstance(policy, Mapping | np.ndarray):
        ways: list[Callable[[Any], Chooser]] = [lambda rng: _CalledBack(rules, policy, rng)]
        labelled = isinstance(model, MDP) and (
            model.state_labels.given or model.action_labels.given
        )
        if labelled or rules.interpreted or not isinstance(policy, FunctionType):
            return ways
        return [lambda _: _Compiled(policy, takes_rng(policy)), *ways]
    chooser = _listed(rules, *_by_state(rules, policy))
    return [lambda _: chooser if chooser.index is None else _with_own_index(chooser)]


def _by_state(rules: Rules, policy: Any) -> tuple[Labels, list[Any], Any]:
    """The states that a policy covers, the model's actions, and how it picks from them."""
    model = rules.source
    if isinstance(policy, Mapping):
        chosen = {
            state: action for state, action in enumerate(policy.values()) if action is not None
        }
        states, picks = Labels("state", len(policy), list(policy)), np.full(len(policy), FULL)
        picks[list(chosen)] = np.arange(len(chosen))
        return states, [_in_terms_of(rules, states[n], a) for n, a in chosen.items()], picks
    if isinstance(policy, Solution) and policy.row_weights is None:
        policy = policy.policy
    if isinstance(policy, Policy) and policy.labels is not None:
        (states, actions), picks = policy.labels, np.asarray(policy)
        wrong = picks[(picks < -1) | (picks >= len(actions))]  # a solution's policy can be edited
        if len(wrong):
            raise IllegalActionError(f"the policy takes action number {wrong[0]}, which is not one")
    else:
        table = policy.model if isinstance(policy, Solution) else tabulate(model)
        states, actions = table.state_labels, table.action_labels
        picks = _Weighted(table, row_weights(table, policy))  # type: ignore[assignment]
    if isinstance(model, MDP):
        own = model.action_labels
        return states, [own.index(action) if action in own else FULL for action in actions], picks
    return states, list(actions), picks


def _with_own_index(chooser: "_Listed") -> Chooser:
    """A look-up writes the state that it seeks into the index, so threads cannot share one."""
    twin = copy.copy(chooser)
    if isinstance(chooser.index, PackedIndex):
        twin.index = copy.copy(chooser.index)
        twin.index.values = grown(chooser.index.values, len(chooser.index.values))
    return twin


def takes_rng(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in
        return False
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) == 2


def _in_terms_of(rules: Rules, state: Any, action: Any) -> Any:
    """The action that the model takes, from its label or notation."""
    model = rules.source
    if isinstance(model, MDP):
        if isinstance(action, str) and action not in model.action_labels:
            return model.parse_action(model.state_labels.index(state), action)
        return model.action_labels.index(action)
    if isinstance(action, str) and not rules.interpreted:
        return model.parse_action(rules.check_state(state)[0], action)
    return action


def _listed(rules: Rules, states: Labels, actions: Sequence[Any], picks: Any) -> _Listed:
    model, values = rules.source, states.given
    stored = _stored(rules, rules.action, actions, "action")
    if isinstance(model, MDP):
        own = model.state_labels
        if own.given is values and len(own) == len(states):
            return _Listed(None, stored, picks)
        # A state that the table lacks gets a number that it never uses.
        values = [own.index(s) if s in own else len(own) + n for n, s in enumerate(states)]
    index = new_index(rules.state, len(states))
    _add_all(rules, index, _stored(rules, rules.state, values or range(len(states)), "state"))
    if index.count < len(states):
        raise ValueError("the policy gives one state twice")
    return _Listed(index, stored, picks)


def _stored(rules: Rules, like: Store, values: Sequence[Any], kind: str) -> Store:
    if rules.interpreted:
        return list(values)
    if isinstance(values, PackedLabels) and values.store.format == like.format:
        return values.store
    store = rules.new_store(like, len(values))
    if isinstance(values, range) and like._layout.kind == "int":
        store.words[:, 0] = np.arange(values.start, values.stop, values.step)
        return store
    try:
        for number, value in enumerate(values):
            store[number] = value
    except ValueError as error:
        raise ValueError(f"the policy has a {kind} that the model cannot have: {error}") from None
    return store


@kernel
def _add_all(rules: Rules, index: Index, values: Store) -> None:
    for number in range(len(values)):
        index.add(values[number])
