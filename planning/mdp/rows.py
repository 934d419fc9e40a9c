"""Checks a table's raw arrays, and copies them, in one pass."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning.compiler import Struct, kernel, options
from planning.errors import ModelError
from planning.mdp.labels import Labels
from planning.mdp.memory import room
from planning.mdp.threads import even_cuts, in_parts, thread_count
from planning.model import PROBABILITY_TOLERANCE

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]

MAX_ENTRIES = (1 << 31) - 1
"""The most states, rows or transitions that a table may have."""

FULL_ROW = 40
"""Rows are not taken as full with fewer states, since kernels always index a short row."""

EPSILON = 2.0**-52

_SOUND = -1
_BLOCK_ENTRIES = 1 << 13


@dataclass
class Rows(Struct):
    """The arrays of a table. `MDP` documents them."""

    first_row: Ints
    row_action: Ints
    first_entry: Ints
    successor: Ints
    probability: Floats
    reward: Floats
    transition_reward: Floats
    longest_row: int = 0
    ascending: bool = False
    full: bool = False
    """Whether every row has an entry for every state. `successor` is then left empty."""

    def arrays(self) -> list[NDArray[Any]]:
        return [field for field in vars(self).values() if isinstance(field, np.ndarray)]


def as_floats(name: str, values: ArrayLike) -> Floats:
    """Real numbers as a contiguous array, which may be the caller's own."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cSUmM" or np.ma.is_masked(values):
            raise TypeError("it has masked entries" if array.dtype.kind in "bif" else array.dtype)
        return np.asarray(array, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name} must be a regular array of real numbers: {error}") from None


def as_indices(name: str, values: ArrayLike) -> Ints:
    """Whole numbers as a contiguous vector, which may be the caller's own."""
    array = np.asarray(values)
    if array.ndim != 1 or (array.dtype.kind not in "iu" and array.size):
        raise ModelError(f"{name} must be a vector of integers, not {array.dtype} {array.shape}")
    if array.dtype != np.int32 and array.size:
        low, high = array.min(), array.max()
        if low < -MAX_ENTRIES or high > MAX_ENTRIES:
            raise ModelError(
                f"{name} holds {low if low < 0 else high}: a table has at most "
                f"{MAX_ENTRIES:,} states, rows and transitions"
            )
    return np.asarray(array, np.int32, order="C")


def checked(given: Rows, states: Labels, actions: Labels, copy: bool) -> Rows:
    """Sound rows that sum to 1 and hold no zero, made of the arrays of `given`.

    With `copy`, the successors and probabilities are copied as they are checked, and left alone.
    """
    _check_lengths(given)
    entries = len(given.probability)
    copy = copy or not (given.successor.flags.writeable and given.probability.flags.writeable)
    rows = Rows(**vars(given))
    if copy:
        rows.successor, rows.probability = room(len(given.successor), np.int32), room(entries)
    # Reading through one type of array keeps this to one compiled kernel.
    source = _frozen(given.successor.view()), _frozen(given.probability.view())
    verdicts = in_parts(
        lambda begin, end: _check(rows, source, copy, np.zeros(len(actions), np.int32), begin, end),
        even_cuts(len(states), thread_count(entries)),
    )
    suspects, zeros, descents, longest = zip(*verdicts, strict=True)
    if rows.full and (any(zeros) or max(suspects) != _SOUND):
        rows.successor = given.successor = every_state(len(states), len(rows.reward))
        rows.full = False
    for suspect in suspects:
        if suspect != _SOUND:
            raise ModelError(_fault(given, states, actions, suspect))
    rows.longest_row, rows.ascending = max(longest), not any(descents)
    if any(zeros):
        _drop_zeros(rows)
    for array in rows.arrays():
        _frozen(array)
    return rows


def every_state(states: int, rows: int) -> Ints:
    """The successors of full rows."""
    return _frozen(np.tile(np.arange(states, dtype=np.int32), rows))


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.setflags(write=False)
    return array


def _check_lengths(rows: Rows) -> None:
    count, entries = len(rows.row_action), len(rows.probability if rows.full else rows.successor)
    wanted = {"first_entry": count + 1, "probability": entries, "reward": count}
    if rows.transition_reward.size:
        wanted["transition_reward"] = entries
    for name, length in wanted.items():
        if (shape := getattr(rows, name).shape) != (length,):
            raise ModelError(f"{name} must have shape ({length},), not {shape}")
    for name, first, last in ("row", rows.first_row, count), ("entry", rows.first_entry, entries):
        if first[0] != 0 or first[-1] != last:
            raise ModelError(f"first_{name} must rise from 0 to {last}")


def _drop_zeros(rows: Rows) -> None:
    """Graph algorithms take every entry for an edge."""
    kept = rows.probability != 0
    rows.first_entry = (
        rows.first_entry - np.searchsorted(np.flatnonzero(~kept), rows.first_entry)
    ).astype(np.int32)
    rows.successor, rows.probability = rows.successor[kept], rows.probability[kept]
    if len(rows.transition_reward):
        rows.transition_reward = rows.transition_reward[kept]


def _fault(rows: Rows, states: Labels, actions: Labels, suspect: int) -> str:
    """Put into words what `_check` found in the block of states that starts at `suspect`."""
    for name in ("first_row", "first_entry"):
        if (np.diff(getattr(rows, name).astype(np.int64)) < 0).any():
            return f"{name} must never fall"
    for state in range(suspect, len(states)):
        seen = set()
        for row in range(rows.first_row[state], rows.first_row[state + 1]):
            action = int(rows.row_action[row])
            if not 0 <= action < len(actions):
                return (
                    f"{states.describe(state)}: action {action} is not in 0 to {len(actions) - 1}"
                )
            why = "it is given twice" if action in seen else _row_fault(rows, row, states)
            if why:
                return f"{states.describe(state)}, {actions.describe(action)}: {why}"
            seen.add(action)
    return "the arrays changed while they were being read"


def _row_fault(rows: Rows, row: int, states: Labels) -> str | None:
    entries = slice(rows.first_entry[row], rows.first_entry[row + 1])
    chances = rows.probability[entries].tolist()
    for after, chance in zip(rows.successor[entries].tolist(), chances, strict=True):
        if not 0 <= after < len(states):
            return f"next state {after} is not in 0 to {len(states) - 1}"
        if not 0 <= chance < math.inf:
            return f"the probability of {states.describe(after)} is {_shown(chance)}"
    if not abs(sum(chances) - 1) <= PROBABILITY_TOLERANCE * (1 - 1e-9):
        hint = "" if any(chances) else "; bar the action with allowed=, or use terminal="
        return f"probabilities sum to {sum(chances):.10g}, not 1{hint}"
    rewards = rows.transition_reward[entries].tolist()
    for reward in [r for r, p in zip(rewards, chances, strict=False) if p] + [rows.reward[row]]:
        if not math.isfinite(reward):
            return f"the reward is {_shown(reward)}, not a finite number"
    return None


def _shown(number: float) -> str:
    return "NaN" if math.isnan(number) else str(number)


@kernel
def _check(
    rows: Rows, source: tuple[Ints, Floats], copy: bool, user: Ints, begin: int, end: int
) -> tuple[int, int, int, int]:
    """The first state of a block with a fault in it, or else `_SOUND`; then the number of zeros,
    the number of successors out of order, and the length of the longest row.

    `user` holds one more than the last state that had each action. A block stays in the cache
    between its passes.
    """
    zeros = descents = longest = 0
    size = 1 + _BLOCK_ENTRIES * len(rows.first_row) // (len(rows.probability) + _BLOCK_ENTRIES)
    for block in range(begin, end, size):
        stop = min(block + size, end)
        low, high = rows.first_row[block], rows.first_row[stop]
        if not _rises(rows.first_row, block, stop, len(rows.row_action)) or not _rises(
            rows.first_entry, low, high, len(rows.probability)
        ):
            return block, 0, 0, 0
        first, last = np.uint64(rows.first_entry[low]), np.uint64(rows.first_entry[high])
        if copy:
            _copy(source[0], rows.successor, first, first if rows.full else last)
            _copy(source[1], rows.probability, first, last)
        faults, more = _count_oddities(rows, first, last)
        if faults or not _actions_differ(rows, user, block, stop) or not _rescale(rows, low, high):
            return block, 0, 0, 0
        zeros += more
        longest = max(longest, _longest(rows.first_entry[low : high + 1]))
        if not descents and not rows.full:
            descents = _count_descents(rows, low, high)
    return _SOUND, zeros, descents, longest


def _longest(first: Ints) -> int:
    longest = 0
    for index in range(len(first) - 1):
        longest = max(longest, first[index + 1] - first[index])
    return longest


def _count_descents(rows: Rows, low: Any, high: Any) -> int:
    """Counts over all of the entries at once, which vectorises, and takes off the rows' ends."""
    part = rows.successor[rows.first_entry[low] : rows.first_entry[high]]
    count = 0
    for index in range(len(part) - 1):
        count += part[index + 1] <= part[index]
    for row in range(low + 1, high):
        entry = rows.first_entry[row]
        count -= rows.successor[entry] <= rows.successor[entry - 1]
    return count


def _rises(first: Ints, begin: Any, end: Any, most: int) -> bool:
    falls = 0
    part = first[begin : end + 1]
    for index in range(len(part) - 1):
        falls += part[index + 1] < part[index]
    return bool(falls == 0 and part[0] >= 0 and first[end] <= most)


def _copy(source: NDArray[Any], target: NDArray[Any], first: Any, last: Any) -> None:
    for entry in range(first, last):
        target[entry] = source[entry]


def _count_oddities(rows: Rows, first: Any, last: Any) -> tuple[int, int]:
    faults = zeros = 0
    states = len(rows.first_row) - 1
    for entry in range(first, last):
        faults += rows.probability[entry] < 0
        zeros += rows.probability[entry] == 0
    for entry in range(first, first if rows.full else last):
        faults += (rows.successor[entry] < 0) | (rows.successor[entry] >= states)
    return faults, zeros


def _actions_differ(rows: Rows, user: Ints, begin: int, end: int) -> bool:
    for state in range(begin, end):
        for row in range(np.uint32(rows.first_row[state]), np.uint32(rows.first_row[state + 1])):
            action = np.uint32(rows.row_action[row])
            if action >= len(user) or user[action] == state + 1:
                return False
            user[action] = state + 1
    return True


def _rescale(rows: Rows, low: Any, high: Any) -> bool:
    """Make each row sum to 1 but for rounding, and fill in expected rewards. False on a fault."""
    for row in range(low, high):
        first, last = np.uint32(rows.first_entry[row]), np.uint32(rows.first_entry[row + 1])
        total = _total(rows.probability, first, last)
        if not abs(total - 1.0) <= 2 * EPSILON:
            if not abs(total - 1.0) <= PROBABILITY_TOLERANCE:
                return False
            if abs(total - 1.0) > (last - first) * EPSILON / 2:
                for entry in range(first, last):
                    rows.probability[entry] /= total
        if len(rows.transition_reward):
            expected = 0.0
            for entry in range(first, last):
                if rows.probability[entry] > 0:
                    expected += rows.probability[entry] * rows.transition_reward[entry]
            rows.reward[row] = expected
        if not abs(rows.reward[row]) < math.inf:
            return False
    return True


def _total(terms: Floats, first: Any, last: Any) -> float:
    if last - first >= 24:
        return _long_total(terms, first, last)
    total = 0.0
    for entry in range(first, last):
        total += terms[entry]
    return total


@options(fastmath=True, inline=False)
def _long_total(terms: Floats, first: Any, last: Any) -> float:
    total = 0.0
    for entry in range(first, last):
        total += terms[entry]
    return total
