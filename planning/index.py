"""Numbers states, actions or observations in the order that they are met."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from planning.compiler import Packed, Struct, identity, kernel, options
from planning.compiler.store import digest
from planning.rules import Store, grown

FULL = -1
"""What `add` gives for a new value when there is no room, and `find` for an unknown one."""


class PackedIndex(Struct):
    """An exact hash table over a `Packed` store, with open addressing."""

    python_only = ("grow",)

    def __init__(self, like: Packed, capacity: int) -> None:
        self.values = like.like(capacity + 1)  # the last row holds the value being looked up
        self.slots = np.full(_slot_count(capacity), FULL, np.int32)
        self.count = 0

    def grow(self, capacity: int) -> None:
        """Make room for `capacity` values. Call it between kernels."""
        self.values = grown(self.values, capacity + 1)
        self.slots = np.full(_slot_count(capacity), FULL, np.int32)
        _rehash(self)

    def capacity(self) -> int:
        return len(self.values) - 1

    @options(inline=True)
    def _slot(self, value: Any) -> int:
        """The slot that holds `value`, or the empty one where it would go."""
        values, slots, row = self.values, self.slots, self.count
        values[row] = value
        mask = len(slots) - 1
        slot = digest(values, value) & mask
        while slots[slot] != FULL:
            other, differences = slots[slot], 0
            for word in range(values.width):
                differences |= values.words[other, word] ^ values.words[row, word]
            if differences == 0:
                break
            slot = (slot + 1) & mask
        return slot

    def find(self, value: Any) -> int:
        """The number of a value, or `FULL`."""
        return int(self.slots[self._slot(value)])

    def add(self, value: Any) -> int:
        """The number of a value, which is the next one if it is new, or else `FULL`."""
        slot = self._slot(value)
        if self.slots[slot] == FULL and self.count < self.capacity():
            self.slots[slot] = self.count
            self.count += 1
        return int(self.slots[slot])


class DictIndex:
    """The same table in the interpreter, for values of any type."""

    def __init__(self, capacity: int) -> None:
        self.values: list[Any] = [None] * capacity
        self.numbers: dict[Hashable, int] = {}
        self.count = 0

    def grow(self, capacity: int) -> None:
        self.values = grown(self.values, capacity)

    def capacity(self) -> int:
        return len(self.values)

    def find(self, value: Any) -> int:
        return self.numbers.get(identity(value), FULL)

    def add(self, value: Any) -> int:
        key = identity(value)
        if key not in self.numbers and self.count < len(self.values):
            self.numbers[key], self.values[self.count] = self.count, value
            self.count += 1
        return self.numbers.get(key, FULL)


Index = PackedIndex | DictIndex


def new_index(like: Store, capacity: int) -> Index:
    """An empty index for values such as `like` holds. Its `values` is a store, by number."""
    return PackedIndex(like, capacity) if isinstance(like, Packed) else DictIndex(capacity)


def _slot_count(capacity: int) -> int:
    return 1 << (2 * capacity).bit_length()


@kernel
def _rehash(index: PackedIndex) -> None:
    mask = len(index.slots) - 1
    for number in range(index.count):
        slot = digest(index.values, index.values[number]) & mask
        while index.slots[slot] != FULL:
            slot = (slot + 1) & mask
        index.slots[slot] = number
