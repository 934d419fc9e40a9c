"""Leaves that wait for a Python evaluator, such as a neural network, to value them together."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget
from planning.compiler import Packed, Struct, in_python
from planning.limit import Stop
from planning.rules import Rules, values_in
from search.montecarlo.arena import NONE, Arena, values_at

BatchFunction = Callable[[list[Any]], Any]
"""Takes states, and gives their values, or else (priors, values)."""


class Answer(NamedTuple):
    """What a batch evaluator said."""

    priors: Any
    """None, or what gives a weight as `priors[row][action]`."""
    values: NDArray[np.float64]
    """A row for each state: the value to the player to move, or else to each player."""


class OneByOne(NamedTuple):
    """A function of one state as a batch function."""

    function: Callable[[Any], Any]

    def __call__(self, states: list[Any]) -> list[Any]:
        return [self.function(state) for state in states]


class Oracle:
    """A user's batch function, with its answers checked. One thread calls it at a time."""

    def __init__(self, rules: Rules, function: BatchFunction, seconds: float | None) -> None:
        self.seconds = seconds or math.inf
        """The search's time limit."""
        self._function, self._lock = function, threading.Lock()
        self._width = 1 if rules.zero_sum else rules.players

    def ask(self, states: list[Any]) -> Answer:
        count = len(states)
        with self._lock:
            reply = self._function(states)
        paired = isinstance(reply, tuple) and len(reply) == 2 and _has_rows(reply[0])
        priors, given = reply if paired else (None, reply)
        try:
            values = np.asarray(given, np.float64)
        except (TypeError, ValueError) as error:
            message = f"the evaluator must return values or (priors, values): {error}"
            raise ValueError(message) from None
        if values.shape not in ((count, self._width), (count,) * self._width):
            each = "a value" if self._width == 1 else f"a value for each of {self._width} players"
            raise ValueError(
                f"the evaluator must return, for each of {count} states, {each}, but its values "
                f"have the shape {values.shape}"
            )
        if priors is not None and len(priors) != count:
            raise ValueError(f"the evaluator gave priors for {len(priors)} of {count} states")
        return Answer(priors, values.reshape(count, self._width))


def _has_rows(part: Any) -> bool:
    """Whether this is the priors of several states, and not the value of one."""
    try:
        return len(part[0]) >= 0
    except (TypeError, LookupError):
        return False


def set_priors(tree: Arena, leaves: NDArray[np.int64], priors: Any) -> None:
    """Give the children of each leaf its row of priors, rescaled over the legal actions."""
    rows = np.flatnonzero(leaves != NONE)
    if not len(rows):
        return
    if priors is None:
        raise ValueError("the evaluator gave priors for the root, and so must give them always")
    firsts, counts = tree.nodes["first"][leaves[rows]], tree.nodes["count"][leaves[rows]]
    starts = np.cumsum(counts) - counts
    children = np.arange(counts.sum()) + np.repeat(firsts - starts, counts)
    weights = _look_up(tree, priors, np.repeat(rows, counts), children)
    sums = np.add.reduceat(weights, starts)
    if not (weights.min() >= 0 and sums.max() < np.inf):
        raise ValueError("priors must be finite and not negative: give probabilities, not logits")
    if not sums.all():  # no legal action has any weight
        weights, sums = weights + np.repeat(sums == 0, counts), np.where(sums == 0, counts, sums)
    tree.nodes["prior"][children] = weights / np.repeat(sums, counts)
    tree.nodes["tried"][leaves[rows]] = counts


def _look_up(
    tree: Arena, priors: Any, rows: NDArray[np.int64], children: NDArray[np.int64]
) -> NDArray[np.float64]:
    store = tree.actions
    if isinstance(store, Packed) and store._layout.kind == "int" and hasattr(priors, "__array__"):
        table, numbers = np.asarray(priors), store.words[children, 0]
        if table.ndim == 2 and numbers.min() >= 0 and numbers.max() < table.shape[1]:
            return np.asarray(table[rows, numbers], np.float64)
    actions = values_at(store, children)
    return np.array([_weight(priors[r], a) for r, a in zip(rows.tolist(), actions, strict=True)])


def _weight(row: Any, action: Any) -> float:
    try:
        if isinstance(row, Sequence | np.ndarray) and np.min(action) < 0:
            raise IndexError
        return float(row.get(action, 0.0) if isinstance(row, dict) else row[action])
    except (LookupError, TypeError):
        raise ValueError(
            f"the priors have no entry for the action {action!r}: give for each state an array "
            "that actions index, or a dict by action"
        ) from None


class Batch(Struct):
    """The leaves collected so far."""

    priors: Final[bool]

    def __init__(
        self, rules: Rules, oracle: Oracle, tree: Arena, size: int, priors: bool, budget: Budget
    ) -> None:
        self._oracle, self._tree, self._budget = oracle, tree, budget
        self.priors = priors
        self.states = rules.new_store(rules.state, size)
        self.leaves, self.movers = np.empty((2, size), np.int64)
        """The node that takes each row of priors, or NONE; and the player to move."""
        self.ends = np.zeros(size + 1, np.int64)
        """Where each leaf's path ends, after the one before."""
        self.values = np.empty((size, 1 if rules.zero_sum else rules.players))
        self.count = self.repeats = 0

    def add(self, rules: Rules, state: Any, leaf: int, end: int) -> None:
        self.states[self.count] = state
        self.leaves[self.count], self.movers[self.count] = leaf, rules.player(state)
        self.count += 1
        self.ends[self.count] = end

    def is_ready(self) -> bool:
        """Whether it is full, or the search has begun to run into leaves that it holds."""
        return self.count == len(self.leaves) or 8 * self.repeats > self.count

    @in_python
    def evaluate(self) -> bool:
        began = self._budget.seconds
        answer = self._oracle.ask(values_in(self.states, 0, self.count))
        self.values[: self.count] = answer.values
        if self.priors:
            set_priors(self._tree, self.leaves[: self.count], answer.priors)
        if 2 * self._budget.seconds - began > self._oracle.seconds:  # no time for one more
            self._budget.finish(Stop.SECONDS)
        return True
