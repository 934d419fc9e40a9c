"""What T, O or R statements assign, as rules with wildcards. The last to cover a cell wins.

No rule is spread over the cells that it covers unless they are wanted: a blanket zero costs one
rule, and rewards are looked up only where a transition can happen.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from planning.mdp.rows import Floats
from planning.pomdp.arrays import Longs
from planning.pomdp.cassandra.source import ANY, StatementError

MAX_CELLS = 50_000_000
"""The most non-zero entries that a file may give T or O."""


class _Pattern(NamedTuple):
    """The standing rules that have their wildcards in the same places, in order of key."""

    given: tuple[bool, ...]
    keys: Longs
    values: Floats
    ranks: Longs
    """Twice the statement's number, and one more for the cells of a row that it first cleared."""


class Assignments:
    """The rules for one table of the given shape. Add them all, then query."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = tuple(shape)
        self.singles: list[float] = []
        """One-cell rules, flat: the indices, the value, then the rank."""
        self._blocks: list[Floats] = []
        self._size = 0
        self._strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]

    def fill(self, head: Sequence[int], value: float, statement: int) -> None:
        """Give one value to every cell whose indices start with `head`."""
        self.singles += (*head, *[ANY] * (len(self.shape) - len(head)), value, 2 * statement)

    def overwrite(
        self, head: Sequence[int], tail: Sequence[Longs], values: Floats, statement: int
    ) -> None:
        """Clear every cell whose indices start with `head`, then set those listed by `tail`."""
        self.fill(head, 0.0, statement)
        self._size += len(values)
        check_size(self._size)
        block = np.empty((len(values), len(self.shape) + 2))
        parts: list[ArrayLike] = [*head, *tail, values, 2 * statement + 1]
        for column, part in enumerate(parts):
            block[:, column] = part
        self._blocks.append(block)

    @functools.cached_property
    def _patterns(self) -> list[_Pattern]:
        rank = len(self.shape)
        rules = np.concatenate([np.array(self.singles, float).reshape(-1, rank + 2), *self._blocks])
        cells = rules[:, :rank].astype(np.int64)
        keys, kinds = np.maximum(cells, 0) @ self._strides, (cells != ANY) @ (1 << np.arange(rank))
        patterns = []
        for kind in np.flatnonzero(np.bincount(kinds)):
            chosen = np.flatnonzero(kinds == kind)
            chosen = chosen[np.lexsort((rules[chosen, -1], keys[chosen]))]
            chosen = chosen[np.append(np.diff(keys[chosen]) != 0, True)]
            given = tuple(bool(kind >> axis & 1) for axis in range(rank))
            ranks = rules[chosen, -1].astype(np.int64)
            patterns.append(_Pattern(given, keys[chosen], rules[chosen, -2], ranks))
        return patterns

    def depends_on(self, axis: int) -> bool:
        """Whether any rule names an index on this axis."""
        return any(pattern.given[axis] for pattern in self._patterns)

    def at(self, *cells: Longs) -> Floats:
        """The values of some cells. Axes that no rule depends on may be left off the end."""
        values, ranks = np.zeros(len(cells[0])), np.full(len(cells[0]), -1)
        for pattern in self._patterns:
            keys = np.zeros(len(values), np.int64)
            for given, index, stride in zip(pattern.given, cells, self._strides, strict=False):
                keys += index * stride if given else 0
            found = np.searchsorted(pattern.keys, keys).clip(max=len(pattern.keys) - 1)
            later = (pattern.keys[found] == keys) & (pattern.ranks[found] > ranks)
            values[later], ranks[later] = pattern.values[found[later]], pattern.ranks[found[later]]
        return values

    def nonzero(self) -> tuple[tuple[Longs, ...], Floats]:
        """The cells that end up other than zero, in order, and their values."""
        found, size = [np.empty(0, np.int64)], 0
        for pattern in self._patterns:
            keys = pattern.keys[pattern.values != 0]
            spread = [axis for axis, given in enumerate(pattern.given) if not given]
            size += len(keys) * math.prod(self.shape[axis] for axis in spread)
            check_size(size)
            for axis in spread if len(keys) else ():
                keys = np.add.outer(keys, np.arange(self.shape[axis]) * self._strides[axis]).ravel()
            found.append(keys)
        keys = np.sort(np.concatenate(found))
        cells = np.unravel_index(keys[np.diff(keys, prepend=-1) != 0], self.shape)
        values = self.at(*cells)
        return tuple(index[values != 0] for index in cells), values[values != 0]

    def last_statement(self, *head: int) -> int | None:
        """The last statement that touched a cell whose indices start with `head`."""
        last = -1
        for pattern in self._patterns:
            covers = np.ones(len(pattern.keys), bool)
            for axis, index in enumerate(np.unravel_index(pattern.keys, self.shape)[: len(head)]):
                covers &= (index == head[axis]) | (not pattern.given[axis])
            last = max(last, int(pattern.ranks[covers].max(initial=-1)))
        return last // 2 if last >= 0 else None


def check_size(cells: int) -> None:
    """Refuse a table that would not fit in memory."""
    if cells > MAX_CELLS:
        raise StatementError(f"this makes {cells:,} non-zero entries; the limit is {MAX_CELLS:,}")
