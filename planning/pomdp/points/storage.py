"""The flat arrays that beliefs are kept in. Kernels only fill them; Python grows them."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Struct, options
from planning.compiler.primitives import mix
from planning.mdp.rows import Floats
from planning.pomdp.arrays import NONE, ONE, signed, unsigned
from planning.pomdp.dynamics import Dynamics


class Growing(Struct):
    """A struct whose arrays are lengthened between kernels."""

    python_only = (
        "_lower_corners",
        "lower_corners",
        "make_room",
        "nbytes",
        "of",
        "reserve",
        "tend",
    )

    def reserve(self, size: int, *names: str) -> None:
        """Have these arrays hold at least `size` rows, with room to spare."""
        for name in names:
            array: NDArray[Any] = getattr(self, name)
            if len(array) < size + size // 4:
                longer = np.empty((2 * size, *array.shape[1:]), array.dtype)
                longer[: len(array)] = array
                setattr(self, name, longer)

    def nbytes(self) -> int:
        return sum(part.nbytes for part in vars(self).values() if isinstance(part, np.ndarray))


class Beliefs(Growing):
    """Sparse beliefs as compressed rows. Bounds are homogeneous, so a row need not sum to 1."""

    def __init__(self, rows: int, entries: int) -> None:
        self.first = np.zeros(rows + 1, np.uint64)
        self.state = np.empty(entries, np.uint32)
        self.mass = np.empty(entries)
        self.count = 0

    @classmethod
    def of(cls, dense: Floats) -> Self:
        """The rows of a matrix."""
        rows, states = np.nonzero(dense)
        beliefs = cls(len(dense), len(states))
        beliefs.first[:] = np.searchsorted(rows, np.arange(len(dense) + 1))
        beliefs.state[:], beliefs.mass[:], beliefs.count = states, dense[rows, states], len(dense)
        return beliefs

    def entries(self, row: int) -> range:
        return range(self.first[row], self.first[row + 1])

    def some_state(self, row: int) -> int:
        return self.state[self.first[row]]  # type: ignore[no-any-return]


class Successors(Struct):
    """The beliefs that follow one belief and action: a row for each observation that can occur."""

    def __init__(self, dynamics: Dynamics) -> None:
        S, Z = dynamics.states, dynamics.observations
        by_action = dynamics.first_signal[::S].astype(np.int64)
        self.beliefs = Beliefs(Z, int(np.diff(by_action).max()))
        self.observation = np.empty(Z, np.uint32)
        self.chance = np.empty(Z)
        self.reward, self.work = 0.0, 0
        self.source = self.action = NONE
        """The belief and action that the rows are for."""
        self.predicted = np.zeros(S)
        self.reached = np.empty(S, np.uint32)
        self.cursor = np.zeros(Z, np.uint64)

    @options(inline=False)
    def compute(self, dynamics: Dynamics, beliefs: Beliefs, row: int, action: int) -> None:
        """Each row's total is its observation's probability."""
        if self.source == row and self.action == action:
            return
        self.source, self.action = row, action
        reached = self._predict(dynamics, beliefs, row, action)
        out, cursor, base = self.beliefs, self.cursor, unsigned(action * dynamics.states)
        count = 0
        for index in range(reached):
            arrival = base + self.reached[index]
            for entry in range(
                dynamics.first_signal[arrival], dynamics.first_signal[arrival + ONE]
            ):
                seen = dynamics.signal[entry]
                if cursor[seen] == 0:
                    self.observation[count] = seen
                    count += 1
                cursor[seen] += ONE
        for index in range(count):
            seen = self.observation[index]
            out.first[index + 1] = out.first[index] + cursor[seen]
            cursor[seen] = out.first[index]
        for index in range(reached):
            after = self.reached[index]
            arrival, mass = base + after, self.predicted[after]
            self.predicted[after] = 0.0
            for entry in range(
                dynamics.first_signal[arrival], dynamics.first_signal[arrival + ONE]
            ):
                at = cursor[dynamics.signal[entry]]
                out.state[at], out.mass[at] = after, mass * dynamics.likelihood[entry]
                cursor[dynamics.signal[entry]] = at + ONE
        for index in range(count):
            cursor[self.observation[index]] = 0
            self.chance[index] = _total(out, index)
        out.count = count
        self.work += 8 * signed(out.first[count])

    def _predict(self, dynamics: Dynamics, beliefs: Beliefs, row: int, action: int) -> int:
        count, reward, base = 0, 0.0, unsigned(action * dynamics.states)
        for index in beliefs.entries(row):
            state, mass = beliefs.state[index], beliefs.mass[index]
            reward += mass * dynamics.reward[unsigned(action), state]
            pair = base + state
            for entry in range(dynamics.first_entry[pair], dynamics.first_entry[pair + ONE]):
                after, share = dynamics.successor[entry], mass * dynamics.probability[entry]
                if self.predicted[after] == 0 and share > 0:
                    self.reached[count] = after
                    count += 1
                self.predicted[after] += share
        self.reward = reward
        return count


@options(fastmath=True)
def _total(beliefs: Beliefs, row: int) -> float:
    total = 0.0
    for index in beliefs.entries(row):
        total += beliefs.mass[index]
    return total


def fingerprint(beliefs: Beliefs, row: int, resolution: float) -> int:
    """A hash that is usually the same for beliefs whose ratios are within `resolution` of 1."""
    key = 0
    for index in beliefs.entries(row):
        level = int(math.log(beliefs.mass[index]) / resolution - 0.5)
        key += mix(level * 0x1E3779B97F4A7C15 + beliefs.state[index])
    return key
