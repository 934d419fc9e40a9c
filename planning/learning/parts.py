"""What the compiled parts of every learner share: growth, and the step they take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Struct, options
from planning.randomness import Dice

Array = NDArray[Any]

END = 0
"""The number of the state that follows termination. Real states are numbered from 1."""

START, MOVE, LAST, AGAIN, EMPTY = range(5)
"""Kinds of `Step`: into a first state, on to another, into termination, a request for a new choice
in the same state, and an episode that was over as it began."""

_CACHE_LINE = 64


@dataclass
class Step(Struct):
    """One exchange between a learner and its world, in numbers alone."""

    kind: int = START
    reward: float = 0.0
    number: int = END
    """The state arrived in, or for linear values how many features it has."""
    width: int = 0
    """How many actions that state has."""
    choice: int = 0
    """In: which of the last state's actions was taken. Out: which of this state's to take."""
    row: int = 0
    """Out: the table row that was taken."""


class Part(Struct):
    """A struct of a learner. Its numbers, arrays and inner structs are what a saved agent holds."""

    python_only: tuple[str, ...] = ("filled", "fit", "sound")

    def filled(self, values: Any) -> dict[str, int]:
        """How much is in use of each array that has room to spare. The rest is not saved."""
        return {}

    def sound(self, values: Any) -> bool:
        """Whether every index that came from a file is in range."""
        return True


def longer(array: Array, size: int) -> Array:
    """`array`, padded with zeros to at least `size`. They take no memory until they are used."""
    if size <= len(array):
        return array
    # Starting on a cache line keeps each record, and each block of values, within one.
    raw = np.zeros(size * array.itemsize + _CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % _CACHE_LINE
    raw[start : start + array.nbytes] = array.view(np.uint8)
    grown: Array = raw[start : start + size * array.itemsize].view(array.dtype)
    return grown


def roomy(array: Array, needed: int) -> Array:
    """`array` if it is longer than `needed`, or else a copy with ample room."""
    return array if needed < len(array) else longer(array, 2 * needed + 256)


def within(indices: Array, low: int, stop: int) -> bool:
    """Whether all of `indices` are from `low` up to `stop`."""
    return bool(((indices >= low) & (indices < stop)).all())


@options(inline=True)
def greatest(scores: Array) -> float:
    best: float = scores[0]
    for choice in range(1, len(scores)):
        best = scores[choice] if scores[choice] > best else best
    return best


def choose(scores: Array, epsilon: float, dice: Dice) -> int:
    """An ε-greedy choice. Ties are broken at random, or a table of zeros would never explore."""
    if dice.uniform() < epsilon:
        return dice.below(len(scores))
    best, ties = greatest(scores), 0
    for choice in range(len(scores)):
        ties += scores[choice] == best
    wanted, chosen, passed = dice.below(ties), 0, 0
    for choice in range(len(scores) - 1):
        passed += scores[choice] == best
        chosen += passed <= wanted
    return chosen
