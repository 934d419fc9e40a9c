"""A table as the solvers' kernels take it, and the ways to derive one table from another."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Struct, kernel, options
from planning.compiler.primitives import prefetch, short_dot
from planning.mdp import MDP
from planning.mdp.rows import EPSILON, FULL_ROW, Floats, Ints, every_state

Indices = NDArray[np.uint32]
Mask = NDArray[np.bool_]

NO_ROW = -1
"""The policy in a terminal state."""

LONG_ROW = 16
"""From this length on, a row's sum is worth vectorising."""

_UNLISTED = np.empty(0, np.int32)
ONE_PLAYER = np.empty(0, np.int8)


@dataclass
class Table(Struct):
    """The arrays of an `MDP`, with unsigned indices. A policy gives each state one of its rows.

    Values are always player 0's. A row's reward goes to its state's mover, as in `MDP`.
    """

    first_row: Indices
    first_entry: Indices
    successor: Indices
    probability: Floats
    reward: Floats
    mover: NDArray[np.int8]
    discount: float
    longest_row: int
    ascending: bool

    python_only = ("but", "listed", "of", "row_state", "rounding", "signs")

    def __post_init__(self) -> None:
        # Kernels are compiled for read-only arrays alone.
        for name in ("first_row", "first_entry", "successor", "probability", "reward", "mover"):
            if (array := getattr(self, name)).flags.writeable:
                setattr(self, name, array.view())
                getattr(self, name).setflags(write=False)

    @classmethod
    def of(cls, mdp: MDP, lazily: bool = False) -> Self:
        """With `lazily`, full rows may come with no successors. Only `mean` can then read a row."""
        successor = vars(mdp).get("successor", _UNLISTED) if lazily else mdp.successor
        return cls(
            mdp.first_row.view(np.uint32),
            mdp.first_entry.view(np.uint32),
            successor.view(np.uint32),
            mdp.probability,
            mdp.reward,
            mdp.mover,
            mdp.discount,
            mdp.longest_row,
            mdp.ascending,
        )

    def but(self, **changes: Any) -> Self:
        """The same table with some fields replaced."""
        return type(self)(**{**vars(self), **changes})

    def listed(self) -> Self:
        """The same table, with its successors if they were left out."""
        if len(self.successor) == len(self.probability):
            return self
        return self.but(successor=every_state(self.states, len(self.reward)).view(np.uint32))

    def row_state(self) -> Ints:
        """Each row's state."""
        return np.repeat(np.arange(self.states, dtype=np.int32), np.diff(self.first_row))

    def signs(self) -> Any:
        """What turns player 0's values into the movers', and back."""
        return 1.0 - 2.0 * self.mover if len(self.mover) else 1.0

    def rounding(self) -> float:
        """A backup's greatest error, as a share of the largest value that it reads or writes.

        That covers the sum, and a row's distance from summing to exactly 1.
        """
        return (1.5 * self.longest_row + 4) * EPSILON

    @property
    def states(self) -> int:
        return len(self.first_row) - 1

    def sign(self, state: Any) -> float:
        return -1.0 if len(self.mover) and self.mover[state] else 1.0

    @options(inline=True)
    def entries(self, row: Any) -> tuple[Any, Any]:
        at = np.uint32(row)
        return self.first_entry[at], self.first_entry[np.uint32(at + 1)]

    def span(self, state: Any) -> tuple[Any, Any]:
        """The range of entries in all of a state's rows."""
        return self.first_entry[self.first_row[state]], self.first_entry[self.first_row[state + 1]]

    @options(inline=True)
    def fetch(self, entry: Any) -> None:
        """Start loading a short row that will be read soon."""
        prefetch(self.successor, entry)
        prefetch(self.successor, entry + 10)
        prefetch(self.probability, entry)
        prefetch(self.probability, entry + 8)

    @options(inline=True)
    def mean(self, first: Any, last: Any, values: Floats) -> float:
        """The expected value of the successors in a range of entries."""
        if last - first >= LONG_ROW:
            count = int(np.int64(last) - np.int64(first))
            if count < FULL_ROW and self.ascending:
                lowest = self.successor[first]
                if self.successor[np.uint32(last - 1)] - lowest == count - 1:
                    return short_dot(self.probability, first, values, lowest, count)
            return _long_mean(self, first, last, values)
        return short_mean(self.successor, self.probability, first, last, values)


@options(inline=True)
def stream(successor: Indices, probability: Floats, entry: Any) -> None:
    """Fetch well ahead of a pass in order. One core does not fill the memory bus unaided."""
    prefetch(successor, entry + 400)
    prefetch(probability, entry + 400)


@options(inline=True)
def short_mean(
    successor: Indices, probability: Floats, first: Any, last: Any, values: Floats
) -> float:
    total = 0.0
    entry = np.uint64(first)
    while entry < last:
        total += probability[entry] * values[successor[entry]]
        entry += np.uint64(1)
    return total


@options(inline=False, fastmath=True)
def _long_mean(table: Table, first: Any, last: Any, values: Floats) -> float:
    chances, successor = table.probability[first:last], table.successor[first:last]
    total, count = 0.0, len(chances)
    full = count == len(values)
    if table.ascending and (full or successor[count - 1] - successor[0] == count - 1):
        run = values[
            0 if full else np.int64(successor[0]) :
        ]  # consecutive states: no index is read
        for index in range(count):
            total += chances[index] * run[index]
        return total
    other, half = 0.0, np.uint64(count // 2)
    for at in range(half):
        total += chances[at] * values[successor[at]]
        other += chances[at + half] * values[successor[at + half]]
    if count % 2:
        total += chances[count - 1] * values[successor[count - 1]]
    return total + other


def advantages(table: Table, values: Floats) -> tuple[Floats, Floats]:
    """What each row gains over its state's value, for the mover, and the error in that figure.

    These are the rewards of a table whose values are this one's less `values` (Ng, Harada and
    Russell, 1999). They are summed as differences, so large values cost no accuracy.
    """
    gain, spread = np.empty(len(table.reward)), np.empty(len(table.reward))
    _advantages(table, np.require(values, np.float64, ["C", "W"]), gain, spread)
    spread *= table.rounding()
    return gain, spread


@kernel
def _advantages(table: Table, values: Floats, gain: Floats, spread: Floats) -> None:
    for state in range(table.states):
        for row in range(table.first_row[state], table.first_row[state + 1]):
            gain[row], spread[row] = advantage(table, state, row, values)


def advantage(table: Table, state: int, row: Any, values: Floats) -> tuple[float, float]:
    """One row's advantage, and the size of the terms that were summed for it."""
    own, (first, last) = values[state], table.entries(row)
    decay, rise, size = (1.0 - table.discount) * own, 0.0, 0.0
    for entry in range(first, last):
        step = table.probability[entry] * (values[table.successor[entry]] - own)
        rise += step
        size += abs(step)
    return table.reward[row] + table.sign(state) * (table.discount * rise - decay), size + abs(
        decay
    )


def regroup(
    table: Table, rows: NDArray[Any], owner: NDArray[Any], count: int, number: Ints | None = None
) -> Table:
    """A one-player table of `count` states, made of `rows` in the order of their new `owner`s.

    `number` gives the old states' new numbers. `NO_ROW` makes a row that goes to the last state.
    """
    rows = np.array(rows, np.int32)
    real = rows != NO_ROW
    lengths, reward = np.ones(len(rows), np.uint32), np.zeros(len(rows))
    lengths[real] = table.first_entry[rows[real] + 1] - table.first_entry[rows[real]]
    reward[real] = table.reward[rows[real]]
    first_entry = offsets(lengths)
    successor = np.full(first_entry[-1], count - 1, np.uint32)
    probability = np.ones(first_entry[-1])
    renumbered = number is not None
    number = np.arange(table.states, dtype=np.int32) if number is None else number
    _copy_rows(
        table, rows, np.require(number, np.int32, ["C", "W"]), first_entry, successor, probability
    )
    return Table(
        offsets(np.bincount(owner, minlength=count)),
        first_entry,
        successor,
        probability,
        reward,
        ONE_PLAYER,
        table.discount,
        max(table.longest_row, 1),
        table.ascending and not renumbered,
    )


def restricted(table: Table, rows: NDArray[Any]) -> Table:
    """The one-player table that keeps only these rows, which ascend."""
    return regroup(table, rows, table.row_state()[rows], table.states)


def offsets(lengths: NDArray[Any]) -> Indices:
    """Where each of several runs starts, and where the last ends."""
    first = np.zeros(len(lengths) + 1, np.uint32)
    np.cumsum(lengths, out=first[1:], dtype=np.uint32)
    return first


@kernel
def _copy_rows(
    table: Table,
    rows: Ints,
    number: Ints,
    first_entry: Indices,
    successor: Indices,
    probability: Floats,
) -> None:
    for index in range(len(rows)):
        if rows[index] != NO_ROW:
            first, last = table.entries(rows[index])
            at = first_entry[index]
            for step in range(last - first):
                successor[at + step] = number[table.successor[first + step]]
                probability[at + step] = table.probability[first + step]


def as_matrix(table: Table) -> Any:
    """The transitions as a SciPy CSR array of shape (rows, S), with arrays of its own."""
    from scipy.sparse import csr_array

    parts = table.probability, table.successor.view(np.int32), table.first_entry.view(np.int32)
    matrix = csr_array(parts, shape=(len(table.reward), table.states), copy=True)
    matrix.sum_duplicates()
    return matrix


def from_matrix(matrix: Any, reward: Floats, discount: float) -> Table:
    """A chain: one row for each state, but none where the square CSR `matrix` has no entries."""
    lengths = np.diff(matrix.indptr)
    live = lengths > 0
    return Table(
        offsets(live),
        offsets(lengths[live]),
        matrix.indices.astype(np.uint32),
        np.asarray(matrix.data, np.float64),
        reward[live],
        ONE_PLAYER,
        discount,
        int(lengths.max(initial=0)),
        False,
    )


def first_rows(table: Table) -> Ints:
    """The policy that takes each state's first row."""
    first = table.first_row.view(np.int32)
    return np.where(first[:-1] < first[1:], first[:-1], np.int32(NO_ROW))


def picked(options: NDArray[Any], policy: Ints) -> Ints:
    """`options[policy]`, with `NO_ROW` left as it is."""
    return np.append(options, NO_ROW).astype(np.int32)[policy]
