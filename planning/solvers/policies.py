"""Policies as users give and get them, and as weights on a table's rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning.errors import IllegalActionError
from planning.mdp import MDP, Labels
from planning.mdp.rows import Floats, as_floats
from planning.model import PROBABILITY_TOLERANCE

NO_ACTION = -1
"""The policy in a terminal state."""


class Policy(np.ndarray[Any, np.dtype[np.int64]]):
    """Action numbers by state number: (S,), or (horizon, S). Call it to use the model's labels.

    Whatever is computed or sliced from it is a plain array.
    """

    labels: tuple[Labels, Labels] | None = None

    def __new__(cls, actions: ArrayLike, labels: tuple[Labels, Labels] | None) -> "Policy":
        policy = np.asarray(actions, np.int64).view(cls)
        policy.labels = labels
        return policy

    def __call__(self, state: Any, stage: int = 0) -> Any:
        """The action to take in `state`, after `stage` steps. In a terminal state it is None."""
        if self.labels is None:
            raise TypeError("this array was derived from a policy: index it, or call the original")
        if self.ndim == 2 and not 0 <= stage < len(self):
            raise ValueError(f"stage must be from 0 to {len(self) - 1}, not {stage!r}")
        states, actions = self.labels
        action = (self[stage] if self.ndim == 2 else self)[states.index(state)]
        return None if action == NO_ACTION else actions[action]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (np.asarray(self), self.labels)

    def __deepcopy__(self, memo: Any) -> "Policy":
        return Policy(np.array(self), self.labels)


def actions_of(mdp: MDP, rows: NDArray[Any]) -> NDArray[np.int32]:
    """The action of each chosen row."""
    if not len(mdp.row_action):
        return rows
    actions = mdp.row_action.take(rows)
    actions[rows < 0] = NO_ACTION
    return actions


def likeliest_actions(mdp: MDP, weights: Floats) -> NDArray[np.int32]:
    """Each state's action of greatest weight."""
    actions, order = np.full(mdp.n_states, NO_ACTION, np.int32), np.flatnonzero(weights)
    order = order[np.argsort(weights[order], kind="stable")]
    actions[mdp.row_state()[order]] = mdp.row_action[order]
    return actions


def by_pair(mdp: MDP, by_row: Floats, barred: float) -> Floats:
    """An (S, A) array from one number for each row."""
    table = np.full((mdp.n_states, mdp.n_actions), barred)
    table[mdp.row_state(), mdp.row_action] = by_row
    return table


def row_weights(mdp: MDP, policy: Any) -> Floats:
    """The probability that a policy takes each row, given that it is in the row's state.

    `policy` is a `Solution`; S action numbers; (S, A) probabilities; or a mapping or function from
    the model's states to an action, or to a mapping from actions to probabilities.
    """
    if hasattr(policy, "row_weights"):  # a Solution
        if policy.model.row_action is mdp.row_action and policy.row_weights is not None:
            return policy.row_weights  # type: ignore[no-any-return]
        policy = policy.policy if policy.row_weights is None else policy.action_probabilities_at
    if np.ndim(policy) == 2 and isinstance(policy, Policy):
        raise ValueError("this policy changes with the stage: give its horizon")
    labelled = isinstance(policy, Policy) and policy.labels is not None
    if labelled and policy.labels[0].given is mdp.state_labels.given:
        labelled = policy.labels[1].given is not mdp.action_labels.given
    owner = mdp.row_state()
    if labelled or isinstance(policy, Mapping) or (callable(policy) and not np.ndim(policy)):
        weights = _ask(mdp, policy)
    else:
        weights = _from_array(mdp, as_floats("policy", policy), owner)
    totals = np.bincount(owner, weights, mdp.n_states)[owner]
    for wrong, why in (
        (~(weights >= 0), "include one that is negative or NaN"),
        (~(np.abs(totals - 1) <= PROBABILITY_TOLERANCE), "do not sum to 1"),
    ):
        if wrong.any():
            state = mdp.state_labels.describe(owner[np.argmax(wrong)])
            raise ValueError(f"{state}: the policy's probabilities {why}")
    return np.asarray(weights / totals)


def _from_array(mdp: MDP, policy: Floats, owner: NDArray[np.int32]) -> Floats:
    live = mdp.first_row[1:] > mdp.first_row[:-1]
    if policy.shape == (mdp.n_states,):
        weights = (mdp.row_action == policy[owner]).astype(np.float64)
        wrong = live & (np.bincount(owner, weights, mdp.n_states) == 0)
        if wrong.any():
            state = int(np.argmax(wrong))
            raise _illegal(mdp, state, f"action number {policy[state]:g}")
        return np.asarray(weights)
    if policy.shape != (mdp.n_states, mdp.n_actions):
        raise ValueError(
            f"a policy must be {mdp.n_states} action numbers, or probabilities of shape "
            f"({mdp.n_states}, {mdp.n_actions}), not an array of shape {policy.shape}"
        )
    barred = (policy != 0) & live[:, None]
    barred[owner, mdp.row_action] = False
    if barred.any():
        state, action = np.argwhere(barred)[0]
        raise _illegal(mdp, state, mdp.action_labels.describe(action))
    return np.asarray(policy[owner, mdp.row_action])


def _ask(mdp: MDP, policy: Any) -> Floats:
    weights = np.zeros(len(mdp.reward))
    for state in np.flatnonzero(np.diff(mdp.first_row)).tolist():
        label = mdp.state_labels[state]
        if isinstance(policy, Mapping) and label not in policy:
            if not mdp.terminal(state):
                raise ValueError(f"the policy has no action for {mdp.state_labels.describe(state)}")
            weights[mdp.first_row[state]] = 1.0
            continue
        choice = policy[label] if isinstance(policy, Mapping) else policy(label)
        for action, chance in choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)]:
            try:
                if chance != 0:
                    weights[mdp.row(state, mdp.action_labels.index(action))] += chance
            except ValueError:
                raise _illegal(mdp, state, f"action {action!r}") from None
    return weights


def _illegal(mdp: MDP, state: int, action: str) -> IllegalActionError:
    where = mdp.state_labels.describe(state)
    return IllegalActionError(f"{where}: the policy takes {action}, which is not legal there")
