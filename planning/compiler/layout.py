"""How a state or action is laid out in 64-bit words, and how Python tells two of them apart."""

import dataclasses
import enum
import math
import numbers
import pickle
import struct
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from planning.compiler.marks import NeedsInterpreter

_CODES = {"bool": "q", "int": "q", "uint": "Q", "float": "d"}
_WIDENING = ("bool", "int", "uint", "float")
_SIMPLE = frozenset({int, float, bool, str, bytes, type(None)})


class Layout(NamedTuple):
    """The shape of a value made of numbers, tuples and fixed-size arrays."""

    kind: str
    """bool, int, uint, float, tuple or array."""
    items: tuple["Layout", ...] = ()
    fields: tuple[str, ...] = ()
    """A named tuple's field names."""
    dtype: str = ""
    shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, value: Any) -> "Layout":
        """The layout of an example."""
        if isinstance(value, (bool, np.bool_)):
            return cls("bool")
        if isinstance(value, np.uint64):
            return cls("uint")
        if isinstance(value, numbers.Integral):
            if not -(1 << 63) <= int(value) < 1 << 63:
                raise NeedsInterpreter(f"{value} does not fit a 64-bit integer")
            return cls("int")
        if isinstance(value, (float, np.floating)):
            return cls("float")
        if isinstance(value, tuple):
            return cls("tuple", tuple(map(cls.of, value)), getattr(value, "_fields", ()))
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.dtype.isnative:
            return cls("array", dtype=value.dtype.name, shape=value.shape)
        raise NeedsInterpreter(
            f"it holds a {type(value).__name__}, and compiled states and actions are made of "
            "numbers, tuples, named tuples and NumPy arrays"
        )

    def merged(self, other: "Layout") -> "Layout":
        """The narrowest layout that holds the values of both."""
        if self == other:
            return self
        if self.kind in _CODES and other.kind in _CODES:
            return Layout(max(self.kind, other.kind, key=_WIDENING.index))
        if self.kind == other.kind == "tuple" and len(self.items) == len(other.items):
            items = tuple(map(Layout.merged, self.items, other.items))
            return Layout("tuple", items, self.fields or other.fields)
        raise NeedsInterpreter(
            f"its shape varies, between {self.describe()} and {other.describe()}"
        )

    def describe(self) -> str:
        """For messages."""
        if self.kind == "tuple":
            return f"({', '.join(item.describe() for item in self.items)})"
        return f"{self.dtype} array of shape {self.shape}" if self.kind == "array" else self.kind

    def words(self) -> int:
        """How many words a value takes."""
        if self.kind == "tuple":
            return sum(item.words() for item in self.items)
        return -(-self.array_bytes() // 8) if self.kind == "array" else 1

    def array_bytes(self) -> int:
        """The size of an array's data."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def encode(self, value: Any) -> bytes:
        """The words of `value`. Raises ValueError rather than change it."""
        kind = self.kind
        if kind == "tuple":
            if isinstance(value, (tuple, list)) and len(value) == len(self.items):
                return b"".join(map(Layout.encode, self.items, value))
        elif kind == "array":
            given = np.asarray(value)
            if given.shape == self.shape and given.dtype.kind in "biuf":
                with np.errstate(invalid="ignore"):
                    array = given.astype(self.dtype)
                if array.dtype.kind == "f" or np.array_equal(array, given):
                    return array.tobytes().ljust(8 * self.words(), b"\0")
        elif kind == "int" and type(value) is int and -(1 << 63) <= value < 1 << 63:
            return struct.pack("q", value)
        elif isinstance(value, (numbers.Real, np.bool_)):
            if kind == "float":
                return struct.pack("d", float(value) + 0.0)  # adding zero turns -0.0 into 0.0
            low, high = {"bool": (0, 2), "int": (-(1 << 63), 1 << 63), "uint": (0, 1 << 64)}[kind]
            if math.isfinite(value) and value == (whole := int(value)) and low <= whole < high:  # type: ignore[arg-type]
                return struct.pack(_CODES[kind], whole)
        raise ValueError(f"expected {self.describe()}, not {value!r}")

    def decode(self, words: Any, example: Any) -> list[Any]:
        """The values in the rows of `words`, built from the same classes as `example`."""
        if self.kind == "tuple":
            columns, at = [], 0
            for item, part in zip(self.items, example, strict=True):
                columns.append(item.decode(words[:, at : at + item.words()], part))
                at += item.words()
            rows: Iterator[Any] = zip(*columns, strict=True) if columns else iter([()] * len(words))
            return list(map(example._make, rows) if hasattr(example, "_make") else rows)
        if self.kind == "array":
            data = np.array(words).view(np.uint8)[:, : self.array_bytes()]
            return list(
                np.ascontiguousarray(data).view(self.dtype).reshape(len(words), *self.shape)
            )
        column = words[:, 0].view(_CODES[self.kind])
        if self.kind == "uint":
            return list(column)
        values: list[Any] = (column.astype(bool) if self.kind == "bool" else column).tolist()
        if isinstance(example, enum.IntEnum):
            members = {int(member): member for member in type(example)}
            return [members.get(value, value) for value in values]
        return values


def identity(value: Any) -> Hashable:
    """A hashable stand-in that is equal for equal states, whatever they are made of."""
    kind: Any = type(value)
    if kind in _SIMPLE:
        return value  # type: ignore[no-any-return]
    if isinstance(value, (tuple, list)):
        return tuple([item if type(item) in _SIMPLE else identity(item) for item in value])
    if isinstance(value, np.ndarray):
        return value.shape, tuple(value.ravel().tolist())
    if isinstance(value, np.generic):
        return value.item()  # type: ignore[no-any-return]
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    if isinstance(value, (set, frozenset)):
        return frozenset(value)
    if dataclasses.is_dataclass(value):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
        return kind.__qualname__, identity(parts)
    if isinstance(value, (enum.Enum, numbers.Number, str)):
        return value
    if kind.__eq__ is not object.__eq__ and kind.__hash__ is not None:
        return value  # type: ignore[no-any-return]
    return pickle.dumps(value)
