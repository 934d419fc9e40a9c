"""Lists a model's transitions state by state, numbering the states as they are met.

The same code serves compiled and interpreted models. A kernel that calls `expand` returns to Python
whenever an array is full, and `Walk.run` calls it again.
"""

import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget
from planning.check import check_state
from planning.compiler import NeedsInterpreter, Struct, identity
from planning.compiler.primitives import prefetch
from planning.compiler.store import digest
from planning.errors import ModelError
from planning.index import new_index
from planning.model import PROBABILITY_TOLERANCE, Model
from planning.rules import MAX_ACTIONS, MAX_OUTCOMES, Rules, Store
from planning.tables.walk_limits import Size

FINISHED, CRAMPED, STOPPED, UNEVEN, FAULTY = range(5)
"""Why the kernel returned. `UNEVEN` is the first action whose outcomes pay differently."""

_FIRST_SIZE = 1 << 12
_SCRATCH_WORDS = 1 << 26
_CACHED_STATES = 1 << 16
_SHORT_ROW = 8
_BATCH = 32
_COPY_AT_ONCE = 1 << 21


class Walk(Struct):
    """A table in the making. Its arrays are those of `MDP`, with states in the order met."""

    python_only = (
        "run", "start_chances", "too_big", "_explain", "_keep_transition_rewards", "_lengthen",
        "_make_room", "_next_size",
    )  # fmt: skip

    def __init__(self, rules: Rules, most: Size) -> None:
        self._most = most
        starts, self._chances = _starts(rules.source, most.states)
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
        self.outcomes = rules.new_outcomes(min(MAX_OUTCOMES, _SCRATCH_WORDS // width) + _BATCH)
        self.ends = np.zeros(_BATCH + 1, np.int64)
        """Where the outcomes of each action in a batch end."""
        self.slots = np.zeros(2 * _BATCH, np.int64)

        self.first_row = np.zeros(size, np.int32)
        self.last_row = np.zeros(size, np.int32)
        """One past a state's last row. Both are 0 until it is expanded."""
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
        """The state being expanded."""
        self.choice = -1
        """Which of `legal` is being tried, if any."""
        self.rows = 0
        """Of the states that are complete."""
        self.row = self.entries = self.wanted = 0
        """The row being written, the entries so far, and how many more the batch may need."""
        self.max_states, self.max_entries = most.states, most.transitions
        self._growth = 1.25 if rules.interpreted else 4.0

    def start_chances(self) -> list[float]:
        """The probabilities of the start states, which have the first numbers."""
        return self._chances

    def too_big(self) -> str | None:
        """The limit that the walk has passed, if it has."""
        count = self.states.count
        return self._most.passed(count, self.entries, self.states.values[count - 1])

    def run(self, rules: Rules, budget: Budget, work: Callable[[], int]) -> bool:
        """Call a kernel until it has finished, or else is stopped or too big."""
        while True:
            failure = None
            try:
                status = work()
            except NeedsInterpreter:
                raise
            except Exception as error:
                status, failure = FAULTY, error
            if status == FAULTY:
                self._explain(rules.source, failure)
            if self.too_big() or budget.stop or status == FINISHED:
                return status == FINISHED and not self.too_big()
            if status == UNEVEN:
                self._keep_transition_rewards()
            self._make_room(budget)
            if budget.stop:
                return False

    def _explain(self, model: Model, failure: Exception | None) -> NoReturn:
        """Raise the fault of the state being expanded, in the user's words."""
        state = self.states.values[self.state]
        where = f"state {model.format(state)}"
        if self.choice >= 0:
            where += f", action {self.legal[self.choice]!r}"
        try:
            check_state(model, state)  # in Python, where an exception has its true traceback
        except Exception as error:
            if not str(error).startswith("state "):
                error.add_note(f"in {type(model).__name__}, at {where}")
            raise
        if failure is not None:
            raise failure
        for chance, _, reward in model.outcomes(state, self.legal[self.choice]):
            if chance and isinstance(reward, tuple) and sum(reward) != 0:
                raise ModelError(
                    f"{where}: the rewards {reward} do not sum to 0, and a table holds only "
                    "zero-sum games; search.mcts takes any"
                )
        raise ModelError(f"{where}: its probabilities or rewards vary between calls")

    def _make_room(self, budget: Budget) -> None:
        """Lengthen whatever cannot take a batch of `wanted` outcomes."""
        if self.states.count + self.wanted > self.states.capacity():
            size = self._next_size(self.states.count, self.max_states)
            self.states.grow(size)
            self._lengthen(budget, size, "first_row", "last_row", "mover", "last_entry")
        if self.actions.count + _BATCH > self.actions.capacity():
            self.actions.grow(4 * self.actions.count)
        if self.row + _BATCH > len(self.row_action):
            size = self._next_size(self.row, self.max_entries) + _BATCH
            self._lengthen(budget, size, "row_action", "first_entry", "reward")
        if self.entries + self.wanted > len(self.successor):
            size = self._next_size(self.entries, self.max_entries)
            self._lengthen(budget, size, "successor", "probability", "transition_reward")

    def _keep_transition_rewards(self) -> None:
        """Hold a reward for each transition from now on."""
        self.transition_reward = np.empty(len(self.successor))
        lengths = np.diff(self.first_entry[: self.rows + 1])
        self.transition_reward[: lengths.sum()] = np.repeat(self.reward[: self.rows], lengths)

    def _next_size(self, used: int, most: int) -> int:
        growth = self._growth if used < 1 << 26 else min(self._growth, 2.0)
        return min(int(growth * (used + self.wanted)), most + 1) + self.wanted

    def _lengthen(self, budget: Budget, size: int, *names: str) -> None:
        for name in names:
            old: NDArray[Any] = getattr(self, name)
            if len(old):
                new = np.zeros(size + (name == "first_entry"), old.dtype)
                for at in range(0, len(old), _COPY_AT_ONCE):
                    if budget.halted():
                        return
                    piece = old[at : at + _COPY_AT_ONCE]
                    new[at : at + len(piece)] = piece
                setattr(self, name, new)


def _starts(model: Model, most: int) -> tuple[list[Any], list[float]]:
    states: dict[Hashable, Any] = {}
    chances: dict[Hashable, float] = {}
    for count, (chance, state) in enumerate(itertools.islice(model.starts(), most + 1)):
        if count == most:
            raise ModelError(f"{type(model).__name__} has over {most:,} start states")
        if not chance >= 0:
            raise ModelError(f"the start state {model.format(state)} has probability {chance}")
        if chance > 0:
            key = identity(state)
            states.setdefault(key, state)
            chances[key] = chances.get(key, 0.0) + chance
    if not abs((total := sum(chances.values())) - 1) <= PROBABILITY_TOLERANCE:
        raise ModelError(f"start probabilities sum to {total:.10g}, not 1")
    return list(states.values()), list(chances.values())


def add_starts(walk: Walk) -> None:
    """Number the start states from 0, unless that is done."""
    if walk.states.count == 0:
        for number in range(len(walk.starts)):
            walk.states.add(walk.starts[number])


def expand(rules: Rules, walk: Walk, number: int, budget: Budget) -> int:
    """Add all of a state's rows or, unless this gives `FINISHED`, none."""
    walk.state, walk.choice, walk.row = number, -1, walk.rows
    walk.entries = int(walk.first_entry[walk.rows])
    state = walk.states.values[number]
    if not rules.terminal(state):
        mover = rules.player(state)
        walk.mover[number] = mover
        count, done = rules.actions(state, walk.legal, 0), 0
        while done < count:
            batch = _gather(rules, walk, state, done, count)
            if _cramped(walk):
                return CRAMPED
            if not rules.interpreted:
                _prefetch_states(walk)
            for at in range(batch):
                walk.choice = done + at
                status = _add_row(rules, walk, mover, walk.ends[at], walk.ends[at + 1])
                if status != FINISHED:
                    return status
            done += batch
            if budget.spend(walk.wanted):
                return STOPPED
    walk.first_row[number], walk.last_row[number], walk.rows = walk.rows, walk.row, walk.row
    return FINISHED


def _gather(rules: Rules, walk: Walk, state: Any, first: int, count: int) -> int:
    """List the outcomes of a few actions from `first` on, and say of how many."""
    batch = end = 0
    while first + batch < count and max(batch, end) < _BATCH:
        walk.choice = first + batch
        end = rules.outcomes(state, walk.legal[walk.choice], walk.outcomes, end)
        batch += 1
        walk.ends[batch] = end
    walk.wanted = end
    return batch


def _cramped(walk: Walk) -> bool:
    return (
        walk.states.count + walk.wanted > walk.states.capacity()
        or walk.actions.count + _BATCH > walk.actions.capacity()
        or walk.row + _BATCH > len(walk.row_action)
        or walk.entries + walk.wanted > len(walk.successor)
        or walk.states.count > walk.max_states
        or walk.entries > walk.max_entries
    )


def _prefetch_states(walk: Any) -> None:
    """Start a batch's look-ups at once, since in a big index each misses the cache twice."""
    index = walk.states
    if index.count > _CACHED_STATES:
        mask, count = len(index.slots) - 1, min(walk.wanted, len(walk.slots))
        for outcome in range(count):
            walk.slots[outcome] = digest(index.values, walk.outcomes[outcome][1]) & mask
            prefetch(index.slots, walk.slots[outcome])
        for outcome in range(count):
            prefetch(index.values.words, index.slots[walk.slots[outcome]] * index.values.width)


def _add_row(rules: Rules, walk: Walk, mover: int, low: int, high: int) -> int:
    """Write some of the outcomes in hand as a row, with those that lead to one state merged."""
    first = end = walk.entries
    by_transition = len(walk.transition_reward) > 0
    total = usual = 0.0
    for outcome in range(low, high):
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
        entry = _entry_for(walk, number, first, end, high - low)
        if entry < end:
            walk.probability[entry] += chance
            if by_transition:
                share = chance / walk.probability[entry]
                walk.transition_reward[entry] += share * (reward - walk.transition_reward[entry])
        else:
            walk.successor[end], walk.probability[end] = number, chance
            if by_transition:
                walk.transition_reward[end] = reward
            end += 1
    walk.reward[walk.row] = usual
    walk.row_action[walk.row] = walk.actions.add(walk.legal[walk.choice])
    walk.row += 1
    walk.first_entry[walk.row] = walk.entries = end
    return FINISHED if abs(total - 1.0) <= PROBABILITY_TOLERANCE else FAULTY


def _entry_for(walk: Walk, number: int, first: int, end: int, length: int) -> int:
    """Where the row from `first` up to `end` already leads to a state, or else `end`."""
    if length <= _SHORT_ROW:
        entry = first
        while entry < end and walk.successor[entry] != number:
            entry += 1
        return entry
    entry = int(walk.last_entry[number])
    if not (first <= entry < end and walk.successor[entry] == number):
        entry = walk.last_entry[number] = end
    return entry


def _reward_to_mover(rules: Rules, mover: int, paid: Store) -> float:
    """NaN if the two players' rewards do not cancel."""
    reward = rules.reward_to(mover, mover, paid) + 0.0
    if rules.zero_sum or rules.players == 1:
        return reward
    left_over = reward + rules.reward_to(1 - mover, mover, paid)
    return reward if abs(left_over) <= 1e-12 * abs(reward) else math.nan
