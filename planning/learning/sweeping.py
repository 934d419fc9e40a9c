"""Prioritized sweeping, and R-max, which plans by it.

Pairs wait in a queue, ordered by how far each is from its expected update. Updating the first
changes a state's value, and so the targets of the pairs that lead there (Moore and Atkeson, 1993).
Those targets are kept up to date by the change alone, at one multiplication each, as in van Seijen
and Sutton's small backups (2013).

R-max (Brafman and Tennenholtz, 2002) takes every pair to be as good as can be until it has been
tried often enough, and acts greedily on the solution of that model.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from planning.budget import UNLIMITED, Budget
from planning.errors import ModelError
from planning.learning.agent import run_once
from planning.learning.dyna import PlanningAgent
from planning.learning.experience import NONE, Experience, Planner
from planning.learning.learner import NO_UPDATE, Learner
from planning.learning.parts import Part, longer
from planning.learning.run import Run
from planning.learning.surroundings import Surroundings
from planning.learning.table import Table
from planning.limit import Limit
from planning.parameters import real, whole
from planning.randomness import Dice

_R_MAX_TOLERANCE = 1e-6
_POSITIVE = (1 << 32) - 1  # masking shows the compiler that an index needs no wrapping


def prioritized_sweeping(model: Any, limit: Limit, **options: Any) -> Run:
    """Train a `PrioritizedSweeping`. `options` go to it and to `train`."""
    return run_once(PrioritizedSweeping, model, limit, options)


def r_max(model: Any, limit: Limit, *, max_reward: float, **options: Any) -> Run:
    """Train an `RMax`. `options` go to it and to `train`."""
    return run_once(RMax, model, limit, {"max_reward": max_reward, **options})


@dataclass(eq=False, kw_only=True)
class PrioritizedSweeping(PlanningAgent):
    """Up to `planning_steps` expected updates after each real step, the most urgent first.

    A pair is queued once its value is more than `theta` from its target.
    """

    planning_steps: int = 5
    alpha: float = 1.0
    epsilon: float = 0.1
    theta: float = 1e-9
    initial: float = 0.0

    name = "prioritized_sweeping"

    def _build(self, problem: Any, dice: Dice, discount: float) -> Surroundings:
        steps, theta = whole("planning_steps", self.planning_steps, 1), real("theta", self.theta, 0)
        planner = _Sweeper(self._experience(problem), steps, theta)
        return self._assemble(planner, NO_UPDATE, self.initial, dice, discount)


@dataclass(eq=False, kw_only=True)
class RMax(PlanningAgent):
    """Optimism in place of random exploration. No reward may exceed `max_reward`.

    A pair is known after `known_after` tries: by default 10, or 1 if the model is deterministic.
    Counting goes on, and the pair is planned for again each time its count doubles.
    """

    max_reward: float
    known_after: int | None = None

    name = "r_max"

    def _build(self, problem: Any, dice: Dice, discount: float) -> Surroundings:
        if discount == 1:
            raise ValueError("r_max needs a discount below 1, to bound values: pass discount=")
        most, experience = real("max_reward", self.max_reward), self._experience(problem)
        if self.known_after is None:
            self.known_after = 10 if experience.stochastic else 1
        planner = _Sweeper(experience, UNLIMITED, _R_MAX_TOLERANCE * (abs(most) or 1.0))
        planner.known_after, planner.max_reward = whole("known_after", self.known_after, 1), most
        return self._assemble(planner, NO_UPDATE, max(most, most / (1 - discount)), dice, discount)


class _Queue(Part):
    """A binary heap of rows, from place 1, in which a row's priority can be raised."""

    def __init__(self) -> None:
        self.count = 0
        self.rows, self.priorities = np.zeros(1, np.uint32), np.zeros(1)
        self.places = np.zeros(0, np.uint32)
        """By row, or 0."""

    def fit(self, rows: int) -> None:
        self.rows, self.priorities = longer(self.rows, rows), longer(self.priorities, rows)
        self.places = longer(self.places, rows)

    def filled(self, values: Any) -> dict[str, int]:
        return {"rows": self.count + 1, "priorities": self.count + 1, "places": values.rows()}

    def sound(self, values: Any) -> bool:
        rows = self.rows[1:]
        return np.count_nonzero(self.places) == self.count and np.array_equal(
            self.places[rows], np.arange(1, self.count + 1)
        )

    def push(self, row: int, priority: float) -> None:
        place = self.places[row] + 0
        if place == 0:
            self.count += 1
            self._rise(self.count, row, priority)
        elif self.priorities[place] < priority:
            self._rise(place, row, priority)

    def pop(self) -> int:
        rows, priorities, last = self.rows, self.priorities, self.count
        first, row, priority = rows[1] + 0, rows[last], priorities[last]
        # The last row nearly always belongs at the bottom, so sink the hole first without asking.
        place, priorities[last] = 1, -1.0
        while 2 * place < last:
            child = 2 * place & _POSITIVE
            child += priorities[child + 1] > priorities[child]
            self._put(place, rows[child], priorities[child])
            place = child
        self._rise(place, row, priority)
        self.places[first], self.count = 0, last - 1
        return int(first)

    def _rise(self, place: int, row: Any, priority: float) -> None:
        place &= _POSITIVE
        while place > 1 and self.priorities[place >> 1] < priority:
            self._put(place, self.rows[place >> 1], self.priorities[place >> 1])
            place >>= 1
        self._put(place, row, priority)

    def _put(self, place: int, row: Any, priority: float) -> None:
        self.rows[place], self.priorities[place], self.places[row] = row, priority, place


class _Sweeper(Planner):
    def __init__(self, experience: Experience, steps: int, theta: float) -> None:
        super().__init__(experience, steps)
        self.theta = theta
        self.known_after = 0
        """R-max's threshold, or 0."""
        self.max_reward = np.inf
        self.queue = _Queue()
        self.targets = np.zeros(0)
        """By row, the expected update's target."""

    def fit(self, table: Table, spare: int) -> None:
        super().fit(table, spare)
        self.queue.fit(len(table.weights))
        self.targets = longer(self.targets, len(table.weights))

    def filled(self, values: Any) -> dict[str, int]:
        return {"targets": values.rows()}

    def plan(self, learner: Learner, row: int, reward: float, budget: Budget) -> None:
        if reward > self.max_reward:
            raise ModelError("a reward is above max_reward, so r_max is not optimistic: raise it")
        table, experience = learner.values, self.experience
        if self._is_due(experience.pairs[row]["tries"]):
            self._aim(table, row, experience.expected(table, row, learner.discount))
        for _ in range(self.steps):
            if self.queue.count == 0:
                break
            work = self._update(learner, self.queue.pop())
            self.updates += 1
            if self.must_stop(work + experience.widest, budget):
                break

    def _is_due(self, tries: int) -> bool:
        if self.known_after == 0:
            return True
        times = tries // self.known_after
        return tries == times * self.known_after and times & (times - 1) == 0

    def _aim(self, table: Table, row: int, target: float) -> None:
        self.targets[row] = target
        distance = abs(target - table.weights[row])
        if distance > self.theta:
            self.queue.push(row, distance)

    def _update(self, learner: Learner, row: int) -> int:
        """Update a pair, and queue those that lead to its state. Gives how many do."""
        table, experience = learner.values, self.experience
        state = experience.pairs[row]["state"]
        before = table.best(state)
        self.targets[row] = target = experience.expected(table, row, learner.discount)
        table.weights[row] = (1.0 - learner.alpha) * table.weights[row] + learner.alpha * target
        change = learner.discount * (table.best(state) - before)
        # After a full update that leaves the state's value as it was, no target has moved.
        at, passed = experience.arrivals[state] * (change != 0 or learner.alpha < 1), 0
        while at != NONE:
            outcome = experience.outcomes[at]
            source = outcome["row"] + 0
            tries = experience.pairs[source]["tries"]
            if tries >= self.known_after:
                chance = experience.counts[at] / tries if experience.widest > 1 else 1.0
                self._aim(table, source, self.targets[source] + chance * change)
            at, passed = outcome["rival"] + 0, passed + 1
        return passed
