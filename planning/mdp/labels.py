"""The user's own names for a table's states and actions."""

import numbers
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from planning.compiler import identity
from planning.errors import ModelError


class Labels(Sequence[Any]):
    """Labels by number, and numbers by label. Without labels, each number is its own.

    A lazy sequence is never read whole if it has its own `index`.
    """

    def __init__(self, kind: str, count: int, given: Sequence[Any] | None = None) -> None:
        if isinstance(given, Labels):
            given = given.given
        if isinstance(given, np.ndarray):
            given = tuple(given.tolist() if given.ndim == 1 else given.copy())
        elif isinstance(given, list) or not isinstance(given, Sequence | None):
            given = tuple(given)
        if given is not None and len(given) != count:
            raise ModelError(f"there are {count} {kind}s, but {len(given)} {kind} labels")
        self.kind = kind
        self.given: Sequence[Any] | None = given
        """The user's sequence, or None."""
        self._items: Sequence[Any] = range(count) if given is None else given
        self._numbers: dict[Hashable, int] | None = None

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, number: Any) -> Any:
        return self._items[number if isinstance(number, slice) else int(number)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __contains__(self, label: object) -> bool:
        return self._find(label) is not None

    def __repr__(self) -> str:
        return f"[{', '.join(repr(self[n]) for n in range(min(len(self), 8)))}" + (
            ", ...]" if len(self) > 8 else "]"
        )

    def index(self, label: Any, *_: Any) -> int:
        """The number of a label."""
        number = self._find(label)
        if number is None:
            raise ValueError(f"{label!r:.80} is not among the {self.kind}s: {self!r:.200}")
        return number

    def describe(self, number: int) -> str:
        """Such as `state 'low'`, for a message."""
        label = self[number]
        label = label.tolist() if isinstance(label, np.ndarray | np.generic) else label
        return f"{self.kind} {label!r:.200}"

    def check_distinct(self) -> None:
        """Refuse a label that is given twice."""
        if self.given is not None and len(self._table()) < len(self):
            twice = next(n for n, label in enumerate(self) if self._table()[identity(label)] != n)
            raise ModelError(f"{self.describe(twice)} is named twice")

    def _table(self) -> dict[Hashable, int]:
        if self._numbers is None:
            self._numbers = {identity(label): number for number, label in enumerate(self._items)}
        return self._numbers

    def _find(self, label: Any) -> int | None:
        items = self._items
        try:
            if isinstance(items, range):
                return items.index(int(label)) if isinstance(label, numbers.Integral) else None
            if type(items).index not in (tuple.index, Sequence.index):
                return items.index(label)
            return self._table().get(identity(label))
        except (ValueError, TypeError):
            return None
