"""How a state or action is laid out in 64-bit words, and how Python tells two of them apart."""

import dataclasses
import enum
import functools
import math
import numbers
import operator
import pickle
import struct
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from planning.compiler.marks import NeedsInterpreter
from planning.compiler.records import field_names, is_record

_CODES = {"bool": "q", "int": "q", "uint": "Q", "float": "d"}
_WIDENING = ("bool", "int", "uint", "float")
_SIMPLE = frozenset({int, float, bool, str, bytes, type(None)})
LONGEST_TEXT = 240


class Unfit(NeedsInterpreter, ValueError):  # noqa: N818
    """A value is of the right kind, but its layout has no room for it."""


class Layout(NamedTuple):
    """The shape of a value made of numbers, text, None, tuples, records and fixed-size arrays."""

    kind: str
    """bool, int, uint, float, tuple, array, record, text, none, or optional (its item or None)."""
    items: tuple["Layout", ...] = ()
    fields: tuple[str, ...] = ()
    """A named tuple's field names."""
    dtype: str = ""
    shape: tuple[int, ...] = ()
    """An array's shape, or the words that a text takes: its length, its letters and some zeros."""
    cls: Any = None
    """The user's class, if the value is more than a plain number, text or tuple."""

    @classmethod
    def of(cls, value: Any) -> "Layout":
        """The layout of an example."""
        kind = type(value)
        own = kind if isinstance(value, enum.Enum) or hasattr(value, "_fields") else None
        if value is None:
            return cls("none")
        if isinstance(value, (bool, np.bool_)):
            return cls("bool")
        if isinstance(value, np.uint64):
            return cls("uint")
        if isinstance(value, numbers.Integral):
            if not -(1 << 63) <= int(value) < 1 << 63:
                raise NeedsInterpreter(f"{value} does not fit a 64-bit integer")
            return cls("int", cls=own)
        if isinstance(value, (float, np.floating)):
            return cls("float")
        if isinstance(value, str):
            if not value.isascii() or len(value) > LONGEST_TEXT:
                raise NeedsInterpreter(f"compiled text is up to {LONGEST_TEXT} ASCII characters")
            return cls("text", shape=(2 + (len(value) + 1) // 8,), cls=own)
        if kind is not tuple and is_record(kind):
            items = tuple(cls.of(getattr(value, name)) for name in field_names(kind))
            return cls(
                "tuple" if isinstance(value, tuple) else "record",
                items,
                field_names(kind),
                cls=kind,
            )
        if isinstance(value, tuple):
            return cls("tuple", tuple(map(cls.of, value)), getattr(value, "_fields", ()), cls=own)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.dtype.isnative:
            return cls("array", dtype=value.dtype.name, shape=value.shape)
        raise NeedsInterpreter(
            f"it holds a {type(value).__name__}, and compiled states and actions are made of "
            "numbers, text, None, enums, tuples, plain dataclasses and NumPy arrays"
        )

    def merged(self, other: "Layout") -> "Layout":
        """The narrowest layout that holds the values of both."""
        if self == other:
            return self
        if {self.kind, other.kind} & {"none", "optional"}:
            present = [
                s.items[0] if s.kind == "optional" else s for s in (self, other) if s.kind != "none"
            ]
            return Layout("optional", (present[0].merged(present[-1]),))
        if self.kind == other.kind and self.kind in ("int", "text"):
            return self._replace(shape=max(self.shape, other.shape))
        if self.kind in _CODES and other.kind in _CODES:
            return Layout(max(self.kind, other.kind, key=_WIDENING.index))
        alike = self.kind == other.kind and len(self.items) == len(other.items)
        if alike and (self.kind == "tuple" or (self.kind == "record" and self.cls is other.cls)):
            items = tuple(map(Layout.merged, self.items, other.items))
            return (self if self.fields else other)._replace(items=items)
        raise NeedsInterpreter(
            f"its shape varies, between {self.describe()} and {other.describe()}"
        )

    def describe(self) -> str:
        """For messages."""
        if self.kind == "optional":
            return f"{self.items[0].describe()} or None"
        if self.kind in ("tuple", "record"):
            title = getattr(self.cls, "__name__", "a record") if self.kind == "record" else ""
            return f"{title}({', '.join(item.describe() for item in self.items)})"
        return f"{self.dtype} array of shape {self.shape}" if self.kind == "array" else self.kind

    def words(self) -> int:
        """How many words a value takes."""
        if self.kind in ("tuple", "record", "none", "optional"):
            return sum(item.words() for item in self.items) + (self.kind == "optional")
        if self.kind == "text":
            return self.shape[0]
        return -(-self.array_bytes() // 8) if self.kind == "array" else 1

    def parts(self) -> Iterator["Layout"]:
        """This layout and every one within it."""
        yield self
        for item in self.items:
            yield from item.parts()

    def is_numeric(self) -> bool:
        """Whether it holds nothing but numbers, in tuples and arrays."""
        return all(part.kind in (*_CODES, "tuple", "array") for part in self.parts())

    def array_bytes(self) -> int:
        """The size of an array's data."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def encode(self, value: Any) -> bytes:
        """The words of `value`. Raises ValueError rather than change it."""
        kind = self.kind
        if kind == "tuple":
            if isinstance(value, (tuple, list)) and len(value) == len(self.items):
                return b"".join(map(Layout.encode, self.items, value))
        elif kind == "record":
            if type(value).__qualname__ == self.cls.__qualname__:  # as `identity` has it
                fields = [getattr(value, name, None) for name in self.fields]
                return b"".join(map(Layout.encode, self.items, fields))
        elif kind in ("none", "optional"):
            if value is None:
                return bytes(8 * self.words())
            if kind == "none":
                raise Unfit(f"it holds {value!r:.60} where playouts met only None")
            return struct.pack("q", 1) + self.items[0].encode(value)
        elif kind == "text":
            if isinstance(value, str):
                if not value.isascii() or len(value) > 8 * self.words() - 2:
                    raise Unfit(f"the text {value!r:.60} is unlike any that playouts met")
                return (bytes([len(value)]) + value.encode()).ljust(8 * self.words(), b"\0")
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

    def decode(self, words: Any) -> list[Any]:
        """The values in the rows of `words`."""
        if self.kind in ("tuple", "record"):
            columns, at = [], 0
            for item in self.items:
                columns.append(item.decode(words[:, at : at + item.words()]))
                at += item.words()
            rows: Iterator[Any] = zip(*columns, strict=True) if columns else iter([()] * len(words))
            return list(rows if self.cls is None else map(self._maker(), rows))
        if self.kind in ("none", "optional"):
            there = words[:, 0] != 0 if self.items else np.zeros(len(words), bool)
            found = iter(self.items[0].decode(words[there, 1:]) if self.items else ())
            return [next(found) if flag else None for flag in there.tolist()]
        if self.kind == "array":
            data = np.array(words).view(np.uint8)[:, : self.array_bytes()]
            return list(
                np.ascontiguousarray(data).view(self.dtype).reshape(len(words), *self.shape)
            )
        if self.kind == "text":
            texts = (row.tobytes() for row in words)
            values: list[Any] = [text[1 : 1 + text[0]].decode() for text in texts]
        else:
            column = words[:, 0].view(_CODES[self.kind])
            if self.kind == "uint":
                return list(column)
            values = (column.astype(bool) if self.kind == "bool" else column).tolist()
        if self.cls is not None:
            members = {member.value: member for member in self.cls}
            return [members.get(value, value) for value in values]
        return values

    def _maker(self) -> Callable[[tuple[Any, ...]], Any]:
        cls, names = self.cls, self.fields
        if issubclass(cls, tuple):
            return functools.partial(tuple.__new__, cls)
        if issubclass(cls, enum.Enum):
            return lambda row: cls(*row)
        return lambda row: cls(**dict(zip(names, row, strict=True)))


def identity(value: Any) -> Hashable:
    """A hashable stand-in that is equal for equal states, whatever they are made of."""
    kind: Any = type(value)
    if kind in _SIMPLE:
        return value  # type: ignore[no-any-return]
    if kind is tuple:
        return value if _SIMPLE.issuperset(map(type, value)) else tuple(map(identity, value))
    return _identifier(kind)(value)


@functools.lru_cache(256)
def _identifier(kind: Any) -> Callable[[Any], Hashable]:
    if issubclass(kind, (tuple, list)):
        return lambda value: identity(tuple(value))
    if issubclass(kind, np.ndarray):
        return lambda value: (value.shape, tuple(value.ravel().tolist()))
    if issubclass(kind, np.generic):
        return lambda value: value.item()
    if issubclass(kind, dict):
        return lambda value: frozenset((key, identity(item)) for key, item in value.items())
    if issubclass(kind, (set, frozenset)):
        return frozenset
    if dataclasses.is_dataclass(kind):
        title, names = kind.__qualname__, [field.name for field in dataclasses.fields(kind)]  # type: ignore[union-attr]
        if len(names) < 2:
            return lambda value: (title, identity([getattr(value, name) for name in names]))
        read = operator.attrgetter(*names)
        return lambda value: (title, identity(read(value)))
    own_equality = kind.__eq__ is not object.__eq__ and kind.__hash__ is not None
    if own_equality or issubclass(kind, (enum.Enum, numbers.Number, str)):
        return lambda value: value
    return pickle.dumps
