"""Writes labels into an archive as JSON, or as the words of a store, and reads them back.

Reading imports nothing and runs none of the user's code. A named tuple or a dataclass comes back as
a stand-in with the same name and fields, which finds the same state. An enum comes back as itself
if its module is loaded.
"""

import dataclasses
import enum
import json
import sys
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Layout, NeedsInterpreter, Packed
from planning.mdp import Labels
from planning.tables.packed_labels import PackedLabels

_JSON_TYPES = (str, int, float, bool, type(None))
_NUMERIC = {np.dtype(code).name: np.dtype(code) for code in "?bhiqBHIQefd"}
_BUILDERS: dict[str, Callable[..., Any]] = {
    "list": lambda *items: list(items),
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "dict": lambda *pairs: dict(pairs),
    "bytes": bytes.fromhex,
    "uint64": np.uint64,
    "fraction": lambda top, bottom: Fraction(top, bottom),  # never from text, such as "1e999999999"
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "array": lambda kind, shape, items: np.array(items, _NUMERIC[kind]).reshape(shape),
}


def encode_labels(name: str, labels: Labels) -> dict[str, NDArray[Any]]:
    """The arrays, named after `name`, that hold some labels. Plain numbers need none."""
    given, arrays = labels.given, {}
    if given is None:
        return {}
    if isinstance(given, PackedLabels) and all(map(_keeps_form, given.store._layout.parts())):
        arrays[f"{name}_words"] = given.store.words
        given = given[:1]
    classes: dict[type, int] = {}
    values = [_encode(label, classes) for label in given]
    text = json.dumps({"values": values, "classes": [_describe(cls) for cls in classes]})
    return {name: np.frombuffer(text.encode(), np.uint8), **arrays}


def _keeps_form(part: Layout) -> bool:
    """Whether the first label shows how all of them lay this part out."""
    if part.kind == "record":
        return dataclasses.is_dataclass(part.cls)
    return part.kind in ("bool", "int", "uint", "float", "tuple", "array")


def decode_labels(name: str, arrays: Mapping[str, NDArray[Any]]) -> Sequence[Any] | None:
    """The labels that `encode_labels` wrote."""
    if name not in arrays:
        return None
    saved = json.loads(arrays[name].tobytes())
    builders = _BUILDERS | {str(n): _builder(**cls) for n, cls in enumerate(saved["classes"])}
    values = tuple([_decode(value, builders) for value in saved["values"]])
    if (words := arrays.get(f"{name}_words")) is None:
        return values
    try:
        store = Packed(Layout.of(values[0]), values[0], 0)
    except NeedsInterpreter as reason:
        raise ValueError(reason) from None
    if words.dtype != np.int64 or words.shape[1:] != (store.width,):
        raise ValueError(f"{name} have the wrong shape")
    store.words = np.ascontiguousarray(words)
    return PackedLabels(store)


def _encode(value: Any, classes: dict[type, int]) -> Any:
    kind = type(value)
    if kind in _JSON_TYPES:
        return value
    if kind is tuple:
        return [_encode(item, classes) for item in value]
    if isinstance(value, np.generic) and kind is not np.uint64:
        return _encode(value.item(), classes)
    if isinstance(value, enum.Enum) and value.name in kind.__members__:
        tag, parts = str(classes.setdefault(kind, len(classes))), [value.name]
    elif dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        tag = str(classes.setdefault(kind, len(classes)))
        parts = [getattr(value, field) for field in _fields(kind)]
    else:
        tag, parts = _take_apart(value)
    return {tag: [_encode(part, classes) for part in parts]}


def _take_apart(value: Any) -> tuple[str, Any]:
    """Which of `_BUILDERS` makes a value, and from what."""
    match value:
        case list() | set() | frozenset() if type(value).__name__ in _BUILDERS:
            return type(value).__name__, value
        case dict():
            return "dict", value.items()
        case bytes():
            return "bytes", [value.hex()]
        case np.unsignedinteger():
            return "uint64", [int(value)]
        case Fraction():
            return "fraction", value.as_integer_ratio()
        case date():
            return "datetime" if isinstance(value, datetime) else "date", [value.isoformat()]
        case np.ndarray() if value.dtype.name in _NUMERIC:
            return "array", [value.dtype.name, value.shape, tuple(value.ravel().tolist())]
    raise ValueError(
        f"cannot save the label {value!r:.60}, a {type(value).__name__}: saved labels are made of "
        "numbers, text, enums, dates, arrays, dataclasses and Python's own containers"
    )


def _fields(cls: Any) -> list[str]:
    return list(getattr(cls, "_fields", None) or [field.name for field in dataclasses.fields(cls)])


def _describe(cls: type) -> dict[str, Any]:
    if issubclass(cls, enum.Enum):
        kind = "int" if issubclass(cls, int) else "str" if issubclass(cls, str) else "enum"
        parts: Any = [
            (name, member.value if type(member.value) in _JSON_TYPES else name)
            for name, member in cls.__members__.items()
        ]
    else:
        kind, parts = "tuple" if issubclass(cls, tuple) else "dataclass", _fields(cls)
    return {"kind": kind, "module": cls.__module__, "name": cls.__qualname__, "parts": parts}


def _builder(kind: str, module: str, name: str, parts: Any) -> Callable[..., Any]:
    short = name.rpartition(".")[2]
    if kind == "tuple":
        return namedtuple(short, parts, rename=True)
    made: Any
    if kind == "dataclass":
        made = dataclasses.make_dataclass(short, list(map(str, parts)), frozen=True)
        made.__qualname__ = name
    else:
        own = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if not (isinstance(own, enum.EnumType) and dict(parts).keys() <= own.__members__.keys()):
            bases: dict[str, Any] = {"int": enum.IntEnum, "str": enum.StrEnum, "enum": enum.Enum}
            own = bases[kind](short, parts)
        made = dict(own.__members__).__getitem__
    return made  # type: ignore[no-any-return]


def _decode(value: Any, builders: Mapping[str, Callable[..., Any]]) -> Any:
    if isinstance(value, list):
        return tuple([_decode(item, builders) for item in value])
    if isinstance(value, dict):
        ((tag, parts),) = value.items()
        return builders[tag](*[_decode(part, builders) for part in parts])
    return value
