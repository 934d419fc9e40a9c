"""What `snapshot` puts in place of code, and of values that Numba has no form for."""

import functools
from types import CodeType
from typing import Any, NamedTuple

from planning.compiler.bytecode import as_list_comprehension, is_generator, plain_assignments
from planning.compiler.routine import Routine


class Unsupported:
    """Stands in for a value that compiled code cannot use."""

    def __init__(self, value: object) -> None:
        self.kind = type(value).__name__

    def complaint(self, name: str) -> str:
        if name in ("super", "__class__"):
            return "compiled code can use super() only as in super().method(...)"
        return f"{name} is a {self.kind}, which compiled code cannot use"


class FrozenDict:
    """A frozen `dict`."""

    def __init__(self, keys: tuple[Any, ...], values: tuple[Any, ...]) -> None:
        self.keys, self.values = keys, values

    @functools.cached_property
    def _numba_type_(self) -> Any:
        from planning.compiler.lookup import Lookup
        from planning.compiler.struct import numba_type

        return numba_type(Lookup(self.keys, self.values))


class WithDefaults(NamedTuple):
    """A frozen named tuple class that has defaults. `rewrite` fills them in at each call."""

    cls: Any
    defaults: dict[str, Any]


class Property:
    """A frozen `property`."""

    def __init__(self, getter: Routine) -> None:
        self.getter = getter


class Static:
    """A frozen `staticmethod`, or a function held in a field."""

    def __init__(self, routine: Any) -> None:
        self.routine = routine


class OnClass(Unsupported):
    """A record's `classmethod`. It is called on the class, which `rewrite` passes to it."""

    def __init__(self, routine: Routine) -> None:
        self.kind, self.routine = "classmethod", routine


def frozen_code(code: CodeType, trace: list[object]) -> CodeType:
    """The code in a form that Numba takes. All that it means is added to `trace`."""
    trace.append((code.co_code, code.co_names, code.co_varnames, code.co_freevars))
    trace.append((code.co_argcount, code.co_kwonlyargcount, code.co_exceptiontable))
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant = frozen_code(constant, trace)
            if constant.co_name == "<genexpr>" and is_generator(constant):
                constant = as_list_comprehension(constant)
        else:
            if isinstance(constant, frozenset):  # `x in {1, 2}`
                constant = steady_order(constant)
            trace.append(repr(constant))
        constants.append(constant)
    return plain_assignments(code).replace(co_consts=tuple(constants))


def steady_order(items: set[Any] | frozenset[Any]) -> tuple[Any, ...]:
    """A set's items as Python gives them, unless that differs between processes, as for strings."""
    leaves = (leaf for item in items for leaf in (item if isinstance(item, tuple) else (item,)))
    steady = all(isinstance(leaf, (int, float)) for leaf in leaves)
    return tuple(items if steady else sorted(items, key=repr))
