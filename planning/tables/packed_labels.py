"""A table's states as the user wrote them, kept as words and decoded on demand."""

import operator
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Layout, NeedsInterpreter, Packed
from planning.rules import Store

_CHUNK = 1 << 14


class PackedLabels(Sequence[Any]):
    """The values of a full store, all distinct. `index` takes logarithmic time."""

    def __init__(self, store: Packed) -> None:
        self.store = store

    def __len__(self) -> int:
        return len(self.store)

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return self.store._layout.decode(self.store.words[number])
        number = range(len(self))[operator.index(number)]
        return self.store.tolist(number, number + 1)[0]

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), _CHUNK):
            yield from self.store.tolist(start, start + _CHUNK)

    def index(self, value: Any, *_: Any) -> int:
        """The number of a value."""
        words = self.store._layout.encode(value).ljust(8, b"\0")
        keys, order = self._by_key
        key = self._keys(np.frombuffer(words, np.int64)[None])[0]
        at = int(keys.searchsorted(key))
        while at < len(keys) and keys[at] == key:
            if self.store.words[order[at]].tobytes() == words:
                return int(order[at])
            at += 1
        raise ValueError(f"{value!r} is not among the labels")

    def _keys(self, words: NDArray[np.int64]) -> NDArray[np.int64]:
        """A hash of each row. The high halves are folded in, since floats differ only there."""
        keys: NDArray[np.int64] = (words ^ words >> 32) @ self._multipliers
        return keys

    @cached_property
    def _multipliers(self) -> NDArray[np.int64]:
        return np.random.default_rng(0).integers(1 << 63, size=self.store.width) | 1

    @cached_property
    def _by_key(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        keys = self._keys(self.store.words)
        order = keys.argsort()
        return keys[order], order


def labels_of(store: Store, order: NDArray[Any]) -> Sequence[Any] | None:
    """Some of a store's values, in order. None stands for the integers from 0."""
    if not isinstance(store, Packed):
        values = tuple([store[number] for number in order.tolist()])
        return None if all(type(v) is int and v == n for n, v in enumerate(values)) else values
    chosen = store.like(0)
    chosen.words = store.words.take(order, axis=0)
    plain = store._layout.kind == "int" and isinstance(store._example, int | np.integer)
    plain = plain and not hasattr(store._example, "name")
    if plain and np.array_equal(chosen.words[:, 0], np.arange(len(order))):
        return None
    return PackedLabels(chosen)


def sorted_order(store: Store, count: int) -> NDArray[np.intp]:
    """The order that sorts a store's first values, if they are numbers or tuples of numbers."""
    try:
        if isinstance(store, Packed):
            keys = _sort_keys(store.words[:count], _leaves(store._layout))
            if keys:
                return keys[0].argsort() if len(keys) == 1 else np.lexsort(keys[::-1])
        elif count and _leaves(Layout.of(store[0])):
            return np.array(sorted(range(count), key=store.__getitem__), np.intp)
    except (NeedsInterpreter, TypeError, ValueError):  # they cannot be compared
        pass
    return np.arange(count)


def _leaves(layout: Layout) -> list[str]:
    """The kind of each word."""
    if layout.kind == "array" or not layout.is_numeric():
        raise TypeError("only numbers are put in order")
    if layout.kind == "tuple":
        return [kind for item in layout.items for kind in _leaves(item)]
    return [layout.kind]


def _sort_keys(words: NDArray[np.int64], kinds: list[str]) -> list[NDArray[Any]]:
    """Columns to sort by, with neighbouring small integers merged, since each key costs a sort."""
    keys: list[NDArray[Any]] = []
    room = 0
    for column, kind in zip(words.T, kinds, strict=False):
        low = int(column.min())
        span = int(column.max()) - low + 1
        if kind in ("float", "uint") or span >= 1 << 62:
            keys.append(column.view({"float": "f8", "uint": "u8"}.get(kind, "i8")))
            room = 0
        elif span <= room:
            keys[-1] = keys[-1] * span + (column - low)
            room //= span
        else:
            keys.append(column - low)
            room = (1 << 62) // span
    return keys
