"""Notices when something that was compiled in has changed. It is asked before every search."""

import dataclasses
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

_ATOMS = frozenset({int, float, bool, str, type(None)})


class Watch:
    """Names that must stay bound as they are, and mutable values that must keep their contents."""

    def __init__(self) -> None:
        self._scopes: list[Mapping[str, object]] = []
        self._names: list[str] = []
        self._values: list[object] = []
        self._absent: list[tuple[Mapping[str, object], str]] = []
        self._sizes: list[tuple[Mapping[str, object], int]] = []
        self._reads: list[tuple[Callable[[], object], object]] = []
        self._copies: list[tuple[object, object]] = []

    def name(self, scope: Mapping[str, object], name: str) -> None:
        """Watch a name in a module's or a class's own scope, bound or not."""
        if name not in scope:
            self._absent.append((scope, name))
            return
        self._scopes.append(scope)
        self._names.append(name)
        self._values.append(scope[name])

    def size(self, scope: Mapping[str, object]) -> None:
        """Watch for any name being added."""
        self._sizes.append((scope, len(scope)))

    def reading(self, read: Callable[[], object]) -> None:
        self._reads.append((read, read()))

    def contents(self, value: object) -> None:
        self._copies.append((value, contents(value)))

    def changed(self) -> bool:
        try:
            now = map(operator.getitem, self._scopes, self._names)
            if not all(map(operator.is_, now, self._values)):
                return True
        except KeyError:
            return True
        for scope, name in self._absent:
            if name in scope:
                return True
        for scope, size in self._sizes:
            if len(scope) != size:
                return True
        for read, value in self._reads:
            if read() is not value:
                return True
        return (
            any(contents(value) != copy for value, copy in self._copies) if self._copies else False
        )


def contents(value: Any) -> object:
    """A copy of a mutable value that compares equal until the value changes."""
    if isinstance(value, (list, tuple, set)):
        return list(value if _ATOMS.issuperset(map(type, value)) else map(contents, value))
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, dict):
        return contents(list(value)), contents(list(value.values()))
    if hasattr(type(value), "__dataclass_fields__"):
        return [contents(getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    return value
