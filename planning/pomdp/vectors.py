"""Alpha vectors in groups that each span some of the states, and the search for the best one."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Struct, options
from planning.mdp.rows import Floats
from planning.pomdp.arrays import NONE, Longs
from planning.pomdp.dynamics import Dynamics


class Group(NamedTuple):
    """Vectors for one step of a horizon. Outside their `states` they equal the policy's floor."""

    step: int
    states: Longs
    values: Floats
    """(states, vectors)."""
    actions: NDArray[np.integer[Any]]


def group_for(dynamics: Dynamics, block: int, values: Floats, actions: Any, step: int = 0) -> Group:
    """A solver's vectors for one of its blocks, in the table's numbering."""
    if dynamics.horizon:
        step = block * dynamics.horizon // len(dynamics.played)
    return Group(step, dynamics._original[dynamics.span(block)], values, actions)


def groups_by_action(dynamics: Dynamics, values: Floats) -> Iterator[Group]:
    """The columns of (states, actions) values as vectors, each only where its action is legal."""
    if dynamics.is_plain():
        states, rows = np.unique(dynamics._original, return_index=True)
        yield Group(0, states, values[rows], dynamics.played[0])
        return
    for block, played in enumerate(dynamics.played):
        yield group_for(dynamics, block, values[dynamics.span(block)], played)


class Vectors(Struct):
    """The groups in flat arrays. A *run* is the values of one group's vectors in one state."""

    python_only = ("groups",)

    def __init__(self, groups: Sequence[Group], floor: Floats) -> None:
        self.floor = floor
        self.steps = 1 + max(group.step for group in groups)
        self.values = np.concatenate([group.values.ravel() for group in groups])
        self.action = np.concatenate([group.actions for group in groups]).astype(np.int64)
        sizes = np.array([len(group.actions) for group in groups])
        self.first_vector = np.append(0, sizes.cumsum())
        owner = np.repeat(np.arange(len(groups)), [len(group.states) for group in groups])
        place = np.concatenate([group.step * len(floor) + group.states for group in groups])
        order = np.argsort(place, kind="stable")
        self.first_run = np.searchsorted(place[order], np.arange(self.steps * len(floor) + 1))
        """By `step * S + state`."""
        self.run_group = owner[order]
        self.run_start = (sizes[owner].cumsum() - sizes[owner])[order]
        self._spans = [(group.step, group.states) for group in groups]

    def groups(self) -> Iterator[Group]:
        start = 0
        for number, (step, states) in enumerate(self._spans):
            actions = self.action[self.first_vector[number] : self.first_vector[number + 1]]
            stop = start + len(states) * len(actions)
            yield Group(step, states, self.values[start:stop].reshape(-1, len(actions)), actions)
            start = stop


class Chooser(Struct):
    """Finds the best of some `Vectors`. It holds scratch space, so each thread needs its own."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        self.scores = np.empty(len(vectors.action))
        self.met = np.zeros(len(vectors.first_vector), bool)
        self.listed = np.empty(len(vectors.first_vector), np.int64)
        self.value = 0.0
        """That of the last choice."""

    @options(inline=False)
    def choose(self, belief: Floats, step: int) -> int:
        """The best vector that spans any of a belief, or `NONE` if the belief is all terminal."""
        vectors, count, floor = self.vectors, 0, 0.0
        for state in range(len(belief)):
            mass = belief[state]
            if mass == 0:
                continue
            floor += mass * vectors.floor[state]
            place = step * len(vectors.floor) + state
            for run in range(vectors.first_run[place], vectors.first_run[place + 1]):
                group = vectors.run_group[run]
                scores = self.scores[vectors.first_vector[group] : vectors.first_vector[group + 1]]
                if not self.met[group]:
                    self.met[group], self.listed[count] = True, group
                    count += 1
                    for column in range(len(scores)):
                        scores[column] = 0.0
                _add(scores, vectors.values[vectors.run_start[run] :], vectors.floor[state], mass)
        best, most = NONE, -math.inf
        for index in range(count):
            group = self.listed[index]
            self.met[group] = False
            for vector in range(vectors.first_vector[group], vectors.first_vector[group + 1]):
                if self.scores[vector] > most:
                    best, most = vector, self.scores[vector]
        self.value = floor + most if count else floor
        return best


def _add(scores: Floats, values: Floats, floor: float, mass: float) -> None:
    for column in range(len(scores)):
        scores[column] += mass * (values[column] - floor)
