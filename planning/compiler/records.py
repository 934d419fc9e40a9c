"""Users' dataclasses, enums and named tuples with methods. Each compiles as a named tuple."""

import collections
import dataclasses
import enum
import functools
import operator
from typing import Any

from planning.errors import in_library

OPERATORS = {operator.add: "__add__", operator.sub: "__sub__", operator.mul: "__mul__"}
"""What a record may define. Any other special method would be silently replaced by a tuple's."""

_MEANINGFUL = {
    f"__{name}__"
    for name in (
        "init", "new", "eq", "ne", "lt", "le", "gt", "ge", "bool", "len", "iter", "getitem",
        "contains", "getattr", "getattribute", "iadd", "isub", "imul", "radd", "rsub", "rmul",
    )
}  # fmt: skip


class _SameIfEqual(type):
    """Classes with one name are one type to Numba. A record's name ends with its code's digest."""

    def __eq__(cls, other: object) -> bool:
        return isinstance(other, _SameIfEqual) and cls.__name__ == other.__name__

    def __hash__(cls) -> int:
        return hash(cls.__name__)


class Record:
    """A frozen class. `snapshot` makes and fills these."""

    def __init__(self, source: type) -> None:
        fields = field_names(source)
        self.cls: Any = _SameIfEqual(
            f"{source.__name__}_{id(self)}",
            (named_tuple(fields),),
            {"__slots__": (), "plyward_record": self},
        )
        self.title, self.is_tuple = source.__name__, issubclass(source, tuple)
        self.members: dict[str, Any] = {}
        self.defaults: dict[str, Any] = {}
        self.trace: list[object] = [source.__qualname__, self.is_tuple, fields]

    def name_after(self, digest: str) -> None:
        self.cls.__name__ = f"{self.title}_{digest}"
        BY_NAME.setdefault(self.cls.__name__, self.cls)


BY_NAME: dict[str, Any] = {}


def record_in(value: Any) -> Record | None:
    """The record behind a compiled class, or behind the Numba type of its instances."""
    cls = value if isinstance(value, type) else getattr(value, "instance_class", None)
    return getattr(cls, "plyward_record", None)


@functools.cache
def named_tuple(fields: tuple[str, ...]) -> Any:
    """The one class that compiled code uses for every plain named tuple with these fields."""
    return collections.namedtuple("_".join(("Named", *fields)), fields)


def field_names(cls: Any) -> tuple[str, ...]:
    """An enum's member is known by its value."""
    if issubclass(cls, enum.Enum):
        return ("value",)
    return getattr(cls, "_fields", None) or tuple(field.name for field in dataclasses.fields(cls))


def defaults_of(cls: Any) -> dict[str, Any]:
    if not dataclasses.is_dataclass(cls):
        return dict(getattr(cls, "_field_defaults", {}))
    fields = dataclasses.fields(cls)
    return {f.name: f.default for f in fields if f.default is not dataclasses.MISSING}


def is_record(cls: type) -> bool:
    """Whether a class's instances behave as a named tuple with its methods would."""
    if issubclass(cls, enum.Enum):
        shaped = not issubclass(cls, (int, float, str, tuple, enum.Flag))
    elif issubclass(cls, tuple):
        shaped = hasattr(cls, "_fields") and bool(_users_functions(cls))
    else:
        shaped = dataclasses.is_dataclass(cls) and _is_plain_dataclass(cls)
    return shaped and not _users_functions(cls) & _MEANINGFUL


def _is_plain_dataclass(cls: Any) -> bool:
    fields, maker = dataclasses.fields(cls), getattr(cls.__init__, "__code__", None)
    names = tuple(field.name for field in fields)
    return (
        not hasattr(cls, "python_only")  # a model
        and not cls.__module__.startswith(("planning.", "search.", "plyward."))
        and cls.__dataclass_params__.eq
        and all(field.compare and not field.name.startswith("_") for field in fields)
        and maker is not None
        and len(names) > 0
        and maker.co_varnames[1 : maker.co_argcount + maker.co_kwonlyargcount] == names
    )


def _users_functions(cls: type) -> set[str]:
    """The methods and properties that were written, not generated or inherited from a library."""
    found = set()
    for base in cls.__mro__:
        for name, member in vars(base).items():
            function = getattr(member, "fget", None) or getattr(member, "__func__", member)
            function = getattr(function, "__wrapped__", function)
            code = getattr(function, "__code__", None)
            if (
                code is not None
                and function.__module__ == base.__module__ != "enum"
                and code.co_qualname.endswith((f"{base.__name__}.{name}", "<lambda>"))
                and not in_library(code.co_filename)
            ):
                found.add(name)
    return found
