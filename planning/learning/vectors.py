"""Reads states and actions as vectors of floats, and makes them from vectors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from planning.compiler import Layout, NeedsInterpreter, Packed, Struct
from planning.errors import ModelError
from planning.learning.parts import Array
from planning.rules import Rules, Store


class PackedVectors(Struct):
    """For compiled code. A value is written to a row of floats, whose words are then the vector."""

    def __init__(self, like: Packed) -> None:
        self.row = Packed(_floated(like._layout, top=True), like._example, 1)
        self.floats = self.row.words.view(np.float64)[0]
        if like._layout.kind == "array":
            self.floats = np.frombuffer(self.row.words, like._layout.dtype, like._example.size)

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedVectors, (self.row,)  # a plain copy of `floats` would no longer view `row`

    def read(self, value: Any, vector: Array) -> None:
        self.row[0] = value
        for axis in range(len(vector)):
            vector[axis] = self.floats[axis]

    def make(self, vector: Array) -> Any:
        for axis in range(len(vector)):
            self.floats[axis] = vector[axis]
        return self.row[0]


class PlainVectors:
    """The same in the interpreter."""

    def __init__(self, example: Any) -> None:
        self.example = example

    def read(self, value: Any, vector: Array) -> None:
        flat = flatten(value)
        if len(flat) != len(vector):
            raise ValueError(f"expected a state of {len(vector)} numbers, not {value!r:.80}")
        vector[:] = flat

    def make(self, vector: Array) -> Any:
        return _rebuilt(self.example, iter(vector.tolist()))


Vectors = PackedVectors | PlainVectors


def vectors_for(like: Any, example: Any = None) -> Vectors:
    """The converter for values such as `example`, which the store `like` holds."""
    return PackedVectors(like) if isinstance(like, Packed) else PlainVectors(example)


def state_store(rules: Rules, state: Any) -> Store:
    """`Rules.check_state`, which here also takes an observation vector for a tuple of floats."""
    if isinstance(state, np.ndarray):
        example = rules.source.start() if rules.interpreted else rules.state._example
        if isinstance(example, tuple) and is_continuous(example):
            if state.size != len(flatten(example)):
                raise ValueError(f"expected a state such as {example!r}, not {state!r:.80}")
            state = PlainVectors(example).make(state.ravel())
    return rules.check_state(state)


def flatten(value: Any) -> list[Any]:
    """The numbers in a value made of numbers, tuples and arrays."""
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    if isinstance(value, tuple | list):
        if all(type(part) is float for part in value):
            return list(value)
        return [number for part in value for number in flatten(part)]
    if not isinstance(value, int | float | np.number | np.bool_):
        raise ModelError(f"expected numbers, tuples or arrays, not {value!r:.80}")
    return [value]


def is_continuous(value: Any) -> bool:
    """Whether a value is all floats, so that any vector of its length makes another."""
    return all(isinstance(number, float | np.floating) for number in flatten(value))


def _rebuilt(example: Any, numbers: Iterator[float]) -> Any:
    if isinstance(example, np.ndarray):
        return np.fromiter(numbers, example.dtype, example.size).reshape(example.shape)
    if isinstance(example, tuple | list):
        parts = [_rebuilt(part, numbers) for part in example]
        return getattr(example, "_make", type(example))(parts)
    return next(numbers)


def _floated(layout: Layout, top: bool = False) -> Layout:
    if layout.kind == "tuple":
        return layout._replace(items=tuple(map(_floated, layout.items)))
    if layout.kind != "array":
        return Layout("float")
    if not top and layout.dtype != "float64":
        raise NeedsInterpreter(f"a {layout.describe()} in a tuple cannot be read as a vector")
    return layout
