"""Builds a table from a flat list of transitions, as CSV files, Gymnasium and graphs hold them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.errors import ModelError
from planning.mdp import MDP, Labels
from planning.mdp.rows import Floats

END = "(end)"
"""The label of the state that is added for transitions that end an episode."""


class TransitionList(NamedTuple):
    """One element for each transition, in any order. States and actions are numbers."""

    state: NDArray[Any]
    action: NDArray[Any]
    successor: NDArray[Any]
    probability: Floats
    reward: Floats
    done: NDArray[np.bool_] | None = None
    """Whether the episode ends on the transition, wherever it leads."""

    @classmethod
    def of(cls, rows: Sequence[tuple[Any, ...]]) -> "TransitionList":
        """From a tuple of the fields for each transition."""
        kinds = ("i4", "i4", "i4", "f8", "f8", "?")[: len(rows[0]) if rows else None]
        columns = np.array(rows, ",".join(kinds))
        return cls(*[columns[f"f{number}"].copy() for number in range(len(kinds))])


def table_of(
    listed: TransitionList,
    states: Labels,
    actions: Labels,
    *,
    discount: float,
    start: int | dict[int, float],
    player: NDArray[Any] | None = None,
    costs: bool = False,
) -> MDP:
    """The table, which takes the arrays over. A state with no transitions is terminal."""
    if not len(listed.state):
        raise ModelError("there are no transitions")
    pair = listed.state.astype(np.int64) * len(actions) + listed.action
    if listed.done is not None:
        listed, states = _end_episodes(listed, states)
    successor, probability, reward = listed.successor, listed.probability, listed.reward
    if (pair[1:] < pair[:-1]).any():
        order = pair.argsort(kind="stable")
        pair, successor = pair[order], successor[order]
        probability, reward = probability[order], reward[order]
    follows = pair[1:] == pair[:-1]
    first_entry = np.flatnonzero(np.concatenate([[True], ~follows, [True]]))
    row_state, row_action = np.divmod(pair[first_entry[:-1]], len(actions))
    uneven = (follows & (reward[1:] != reward[:-1])).any()
    return MDP.from_rows(
        np.append(0, np.bincount(row_state, minlength=len(states)).cumsum()),
        row_action,
        first_entry,
        successor,
        probability,
        reward=None if uneven else reward[first_entry[:-1]],
        transition_reward=reward if uneven else None,
        n_actions=len(actions),
        states=states.given,
        actions=actions.given,
        discount=discount,
        start=start,
        player=None if player is None else np.pad(player, (0, len(states) - len(player))),
        costs=costs,
        copy=False,
    )


def _end_episodes(listed: TransitionList, states: Labels) -> tuple[TransitionList, Labels]:
    """Send transitions that end the episode to a state where nothing more happens."""
    assert listed.done is not None
    count = len(states)
    lively = ((listed.successor != listed.state) | (listed.reward != 0)) & (listed.probability != 0)
    goes_on = np.bincount(listed.state[lively], minlength=count) > 0
    cut = listed.done & goes_on[listed.successor]
    if not cut.any():
        return listed, states
    if END in states:
        raise ModelError(f"the label {END!r} is kept for the end of an episode: rename that state")
    labels = None if states.given is None else (*states, END)
    successor = np.where(cut, count, listed.successor)
    return listed._replace(successor=successor), Labels("state", count + 1, labels)


def labelled(kind: str, labels: Sequence[Any]) -> Labels:
    """Labels, unless they are just the numbers from 0."""
    plain = set(map(type, labels)) == {int} and list(labels) == list(range(len(labels)))
    return Labels(kind, len(labels), None if plain else labels)
