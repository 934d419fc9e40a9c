"""Plain Python objects whose attributes and methods compiled code can use.

A struct crosses into a kernel as a pointer to a copy of its fields. Arrays are borrowed, so reading
one costs no reference counting, and changed numbers are written back when the kernel returns.
"""

import dataclasses
import enum
import functools
import hashlib
import itertools
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.errors import NumbaError
from numba.extending import models, register_model

from planning.compiler.frozen import Static, Unsupported
from planning.compiler.layout import Layout
from planning.compiler.marks import NeedsInterpreter
from planning.compiler.records import field_names, is_record, named_tuple
from planning.compiler.routine import Routine
from planning.compiler.snapshot import Snapshot, as_table

_NUMBERS = (types.Integer, types.Float, types.Boolean)
_BY_TYPE_ALONE: frozenset[type] = frozenset(
    {int, float, bool, type(None), str, np.random.Generator}
)
_MOST_SHAPES = 4096
_shapes: dict[tuple[Any, ...], tuple[int, list[int], list[int]]] = {}
_serial = itertools.count()
_LAYOUT_FLAGS = 0x1 | 0x2 | 0x100 | 0x400  # C order, Fortran order, aligned, writeable


class Struct:
    """Base of the named structs that kernels take. Subclasses are usually dataclasses.

    Kernels may read attributes, call methods and assign to numbers. Attributes that start with an
    underscore are for Python alone. Functions, `None` and attributes annotated `Final` are
    compiled in as constants, and branches that they rule out are never compiled.
    """


class View:
    """A model's attributes in the form that compiled code takes. It cannot be assigned to."""

    def __init__(self, model: object, attributes: dict[str, Any]) -> None:
        snapshot = Snapshot.of(type(model))
        fields, constants = {}, {}
        self._sources: list[tuple[Any, Snapshot]] = [(type(model), snapshot)]
        for name, value in attributes.items():
            if isinstance(value, dict) and name not in snapshot.names:
                continue  # no method reads it, so its contents must not cause a recompile
            if isinstance(value, (FunctionType, dict, type(None))) or name in _final_names(
                type(model)
            ):
                constants[name] = _constant(value)
                if isinstance(value, FunctionType):
                    self._sources.append((value, constants[name]))
                continue
            try:
                setattr(self, name, self._convert(value))
                fields[name] = numba_type(getattr(self, name))
            except (ValueError, NumbaError):  # harmless unless a compiled method reads it
                constants[name] = Snapshot(Unsupported(value))
                constants[name].value = Unsupported(value)
        self._type = StructType(type(model), snapshot, fields, constants, frozen=True)

    def _convert(self, value: Any) -> Any:
        if isinstance(value, (enum.IntEnum, np.signedinteger)):
            return int(value)
        if isinstance(value, enum.Enum) and isinstance(value, str):
            return value.value
        if is_record(type(value)) and _could_be_state(value):
            self._watch(type(value))
            fields = [self._convert(getattr(value, name)) for name in field_names(type(value))]
            return Snapshot.of(type(value)).record.cls(*fields)
        if isinstance(value, int) and not -(1 << 63) <= value < 1 << 63:
            raise ValueError("over 64 bits")
        if isinstance(value, (tuple, list, range, set, frozenset)):
            if (table := as_table(value)) is not None:
                return table
            items = [self._convert(item) for item in value]
            if hasattr(value, "_fields"):
                return named_tuple(value._fields)(*items)
            return tuple(items)
        if dataclasses.is_dataclass(value) and not isinstance(value, (type, Struct)):
            inner = View(value, attributes_of(value))
            self._sources += inner._sources
            return inner
        return value

    def _watch(self, cls: type) -> None:
        """Go stale when this class changes, too."""
        self._sources.append((cls, Snapshot.of(cls)))

    def _stale(self) -> bool:
        for source, snapshot in self._sources:
            if Snapshot.of(source).digest != snapshot.digest:
                return True
        return False


def _could_be_state(value: Any) -> bool:
    try:
        return bool(Layout.of(value))
    except NeedsInterpreter:
        return False


def attributes_of(model: Any) -> dict[str, Any]:
    """An object's own attributes, slots and cached properties included."""
    found = dict(getattr(model, "__dict__", ()))
    for name in _indirect_names(type(model)):
        found[name] = getattr(model, name)
    return found


def _indirect_names(cls: type) -> list[str]:
    names: list[str] | None = vars(cls).get("__plyward_indirect__")
    if names is None:
        names = [
            name
            for base in cls.__mro__
            for name, member in list(vars(base).items())
            if (name in getattr(base, "__slots__", ()) and not name.startswith("__"))
            or (isinstance(member, functools.cached_property) and name in Snapshot.of(cls).names)
        ]  # fmt: skip
        cls.__plyward_indirect__ = names  # type: ignore[attr-defined]
    return names


def _final_names(cls: type) -> frozenset[str]:
    names: frozenset[str] | None = vars(cls).get("__plyward_final__")
    if names is None:
        names = cls.__plyward_final__ = frozenset(  # type: ignore[attr-defined]
            name
            for base in cls.__mro__
            for name, annotation in getattr(base, "__annotations__", {}).items()
            if "Final" in str(annotation)
        )
    return names


def _constant(value: Any) -> Snapshot:
    return Snapshot.of(value) if isinstance(value, FunctionType) else Snapshot(value)


def fingerprint(value: Any) -> object:
    """A quick key that differs whenever `numba_type` would."""
    kind = type(value)
    if kind is np.ndarray:
        return value.dtype, value.ndim, value.flags.num & _LAYOUT_FLAGS
    if kind in _BY_TYPE_ALONE:
        return kind
    if kind is View:
        return value._type.name
    if isinstance(value, Struct):
        fields = value.__dict__
        if "_fingerprint" in fields:
            return fields["_fingerprint"]
        values = tuple(fields.values())
        shape = kind, *fields, *map(type, values)
        number, finals, deep = _shapes.get(shape) or _new_shape(shape, fields)
        return number, *[values[at] for at in finals], *[fingerprint(values[at]) for at in deep]
    if isinstance(value, tuple):
        return kind, *[fingerprint(item) for item in value]
    return Snapshot.of(value).digest if kind is FunctionType else kind


def _new_shape(shape: tuple[Any, ...], fields: dict[str, Any]) -> tuple[int, list[int], list[int]]:
    """Number a struct's names and classes, and find the fields of which that is not enough."""
    final = _final_names(shape[0])
    shown = [(at, name, field) for at, (name, field) in enumerate(fields.items()) if name[0] != "_"]
    finals = [at for at, name, _ in shown if name in final]
    deep = [
        at for at, name, field in shown if name not in final and type(field) not in _BY_TYPE_ALONE
    ]
    if len(_shapes) >= _MOST_SHAPES:  # they keep users' classes alive
        _shapes.clear()
    plan = _shapes[shape] = next(_serial), finals, deep
    return plan


def settle_type(struct: Struct) -> None:
    """Promise that the types of a struct's fields will not change, which makes calls quicker."""
    vars(struct)["_fingerprint"] = numba_type(struct).name


def numba_type(value: Any) -> Any:
    """The type of a kernel's argument, or of a field."""
    if isinstance(value, View):
        return value._type
    if isinstance(value, Struct):
        fields, constants = {}, {}
        for name, field in vars(value).items():
            if name[0] == "_":
                continue
            if field is None or type(field) is FunctionType or name in _final_names(type(value)):
                constants[name] = _constant(field)
            else:
                fields[name] = numba_type(field)
        return StructType(type(value), Snapshot.of(type(value)), fields, constants, frozen=False)
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([numba_type(item) for item in value], type(value))
    if not isinstance(value, (np.ndarray, np.generic, np.random.Generator, *_BY_TYPE_ALONE)):
        raise ValueError(f"a kernel cannot take a {type(value).__name__}")
    return numba.typeof(value)


class StructType(types.Type):
    """The Numba type of a `Struct` or `View`. Its name digests all of its code and constants."""

    def __init__(
        self,
        cls: type,
        snapshot: Snapshot,
        fields: dict[str, Any],
        constants: dict[str, Snapshot],
        frozen: bool,
    ) -> None:
        self.title, self.fields, self.frozen = cls.__name__, fields, frozen
        self.members = {name: m for name, m in snapshot.value.items() if name not in fields}
        for name, constant in constants.items():
            is_function = isinstance(constant.value, Routine)
            self.members[name] = Static(constant.value) if is_function else constant.value
        described = (
            snapshot.digest,
            [(name, str(kind)) for name, kind in fields.items()],
            [(name, constant.digest) for name, constant in constants.items()],
        )
        super().__init__(
            f"{self.title}_{hashlib.sha256(repr(described).encode()).hexdigest()[:32]}"
        )

    @property
    def numbers(self) -> list[str]:
        """The fields that kernels may assign to."""
        return [
            n for n, kind in self.fields.items() if isinstance(kind, _NUMBERS) and not self.frozen
        ]

    def record(self, context: Any, builder: Any, pointer: Any = None) -> Any:
        """The fields behind a value of this type, or fresh ones on the stack."""
        kind = _RecordType(self)
        if pointer is not None:
            pointer = builder.bitcast(pointer, context.get_value_type(kind).as_pointer())
        return cgutils.create_struct_proxy(kind)(context, builder, ref=pointer)


class _RecordType(types.Type):
    def __init__(self, owner: StructType) -> None:
        self.owner = owner
        super().__init__(f"fields of {owner.name}")


@register_model(_RecordType)
class _RecordModel(models.StructModel):
    def __init__(self, manager: Any, kind: _RecordType) -> None:
        fields = kind.owner.fields
        members = [(f"now_{name}", field) for name, field in fields.items()]
        members += [(f"was_{name}", fields[name]) for name in kind.owner.numbers]
        super().__init__(manager, kind, [*members, ("object", types.pyobject)])


register_model(StructType)(models.OpaqueModel)
