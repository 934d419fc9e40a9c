"""The breadth-first walk that lists a model's reachable states and their transitions.

One kernel serves compiled and interpreted models. It returns to Python whenever an array is full,
and starts again from the state that it was in.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget
from planning.compiler import NeedsInterpreter, Struct, kernel
from planning.index import new_index
from planning.model import PROBABILITY_TOLERANCE
from planning.rules import MAX_ACTIONS, MAX_OUTCOMES, Rules, Store

FINISHED, CRAMPED, STOPPED, UNEVEN, FAULTY = range(5)
"""Why the kernel returned. `UNEVEN` is the first action whose outcomes pay differently."""

_FIRST_SIZE = 1 << 12
_SCRATCH_WORDS = 1 << 26


class Walk(Struct):
    """A table in the making. Its arrays are those of `MDP`, with states in the order met."""

    python_only = ("keep_transition_rewards", "make_room")

    def __init__(self, rules: Rules, starts: Sequence[Any]) -> None:
        width = 1 if rules.interpreted else rules.state.width
        size = len(starts) + (256 if rules.interpreted or width > 64 else _FIRST_SIZE)
        self.starts = rules.new_store(rules.state, len(starts))
        try:
            for number, start in enumerate(starts):
                self.starts[number] = start
        except ValueError as error:
            raise NeedsInterpreter(f"its start states differ in form: {error}") from None
        self.states = new_index(rules.state, size)
        self.actions = new_index(rules.action, 1024)
        self.legal = rules.new_store(rules.action, MAX_ACTIONS)
        self.outcomes = rules.new_outcomes(min(MAX_OUTCOMES, _SCRATCH_WORDS // width))

        self.first_row = np.zeros(size + 1, np.int32)
        self.mover = np.zeros(size, np.int8)
        self.last_entry = np.zeros(size, np.int32)
        """Where each state was last written as a successor, to find it twice in a row."""
        self.row_action = np.empty(_FIRST_SIZE, np.int32)
        self.first_entry = np.zeros(_FIRST_SIZE + 1, np.int32)
        self.reward = np.empty(_FIRST_SIZE)
        self.successor = np.empty(_FIRST_SIZE, np.int32)
        self.probability = np.empty(_FIRST_SIZE)
        self.transition_reward = np.empty(0)

        self.state = 0
        """The state being expanded. Those before it are complete."""
        self.choice = -1
        """Which of `legal` is being tried, if any."""
        self.rows = self.entries = self.wanted = 0
        self.max_states = self.max_entries = 0
        self._growth = 1.25 if rules.interpreted else 4.0

    def make_room(self) -> None:
        """Lengthen whatever cannot take a row of `wanted` entries."""
        if self.states.count + self.wanted > self.states.capacity():
            size = self._next_size(self.states.count, self.max_states)
            self.states.grow(size)
            self._lengthen(size, "first_row", "mover", "last_entry")
        if self.actions.count == self.actions.capacity():
            self.actions.grow(4 * self.actions.count)
        if self.rows == len(self.row_action):
            size = self._next_size(self.rows, self.max_entries)
            self._lengthen(size, "row_action", "first_entry", "reward")
        if self.entries + self.wanted > len(self.successor):
            size = self._next_size(self.entries, self.max_entries)
            self._lengthen(size, "successor", "probability", "transition_reward")

    def keep_transition_rewards(self) -> None:
        """Hold a reward for each transition from now on."""
        self.transition_reward = np.empty(len(self.successor))
        lengths = np.diff(self.first_entry[: self.rows + 1])
        self.transition_reward[: lengths.sum()] = np.repeat(self.reward[: self.rows], lengths)

    def _next_size(self, used: int, most: int) -> int:
        growth = self._growth if used < 1 << 24 else min(self._growth, 2.0)
        return min(int(growth * (used + self.wanted)), most + 1) + self.wanted

    def _lengthen(self, size: int, *names: str) -> None:
        for name in names:
            old: NDArray[Any] = getattr(self, name)
            if len(old):
                new = np.zeros(size + name.startswith("first_"), old.dtype)
                new[: len(old)] = old
                setattr(self, name, new)


@kernel
def advance(rules: Rules, walk: Walk, budget: Budget) -> int:
    """Expand states until there are no more, or Python is needed."""
    if walk.states.count == 0:
        for number in range(len(walk.starts)):
            walk.states.add(walk.starts[number])
    while walk.state < walk.states.count:
        state = walk.states.values[walk.state]
        walk.rows = int(walk.first_row[walk.state])
        walk.entries = int(walk.first_entry[walk.rows])
        walk.choice = -1
        if not rules.terminal(state):
            mover = rules.player(state)
            walk.mover[walk.state] = mover
            for choice in range(rules.actions(state, walk.legal, 0)):
                walk.choice = choice
                action = walk.legal[choice]
                walk.wanted = rules.outcomes(state, action, walk.outcomes, 0)
                if _cramped(walk):
                    return CRAMPED
                status = _add_row(rules, walk, mover)
                if status != FINISHED:
                    return status
                walk.row_action[walk.rows] = walk.actions.add(action)
                walk.rows += 1
                walk.first_entry[walk.rows] = walk.entries
                if budget.spend(walk.wanted):
                    return STOPPED
        walk.state += 1
        walk.first_row[walk.state] = walk.rows
    return FINISHED


def _cramped(walk: Walk) -> bool:
    return (
        walk.states.count + walk.wanted > walk.states.capacity()
        or walk.actions.count == walk.actions.capacity()
        or walk.rows == len(walk.row_action)
        or walk.entries + walk.wanted > len(walk.successor)
        or walk.states.count > walk.max_states
        or walk.entries > walk.max_entries
    )


def _add_row(rules: Rules, walk: Walk, mover: int) -> int:
    """Write the outcomes in hand as one row, with those that lead to one state merged."""
    first = end = walk.entries
    by_transition = len(walk.transition_reward) > 0
    total = usual = 0.0
    for outcome in range(walk.wanted):
        chance, after, paid = walk.outcomes[outcome]
        if chance == 0:  # it may not even be a state
            continue
        reward = _reward_to_mover(rules, mover, paid)
        if not (chance > 0 and abs(reward) < math.inf):
            return FAULTY
        if end == first:
            usual = reward
        elif reward != usual and not by_transition:
            return UNEVEN
        total += chance
        number = walk.states.add(after)
        entry = int(walk.last_entry[number])
        if first <= entry < end and walk.successor[entry] == number:
            walk.probability[entry] += chance
            if by_transition:
                share = chance / walk.probability[entry]
                walk.transition_reward[entry] += share * (reward - walk.transition_reward[entry])
        else:
            walk.last_entry[number], walk.successor[end] = end, number
            walk.probability[end] = chance
            if by_transition:
                walk.transition_reward[end] = reward
            end += 1
    walk.reward[walk.rows], walk.entries = usual, end
    return FINISHED if abs(total - 1.0) <= PROBABILITY_TOLERANCE else FAULTY


def _reward_to_mover(rules: Rules, mover: int, paid: Store) -> float:
    """NaN if the two players' rewards do not cancel."""
    reward = rules.reward_to(mover, mover, paid) + 0.0
    if not rules.zero_sum and rules.players == 2:
        if not abs(reward + rules.reward_to(1 - mover, mover, paid)) <= 1e-12 * abs(reward):
            return math.nan
    return reward
