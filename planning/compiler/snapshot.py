"""Freezes a function or class, with everything it reaches, into compilable values and a digest.

The digest keys the cache, so it covers all that is compiled in: code, defaults, closures, globals,
attributes of modules and classes, and base classes. A value that the walk cannot account for is
replaced by `Unsupported`, so it can never be compiled in unseen.
"""

import collections
import enum
import functools
import hashlib
import sys
from collections.abc import Mapping
from types import BuiltinFunctionType, CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from planning.compiler.bytecode import (
    global_names,
    nested,
    plain_super,
    plain_yields,
)
from planning.compiler.frozen import (
    FrozenDict,
    OnClass,
    Property,
    Static,
    Unsupported,
    WithDefaults,
    frozen_code,
    steady_order,
)
from planning.compiler.records import (
    OPERATORS,
    Record,
    defaults_of,
    field_names,
    is_record,
    named_tuple,
)
from planning.compiler.routine import Routine
from planning.compiler.watch import Watch
from planning.errors import in_library

_NUMBA_KNOWS = sys.stdlib_module_names | {"numpy", "scipy", "numba"}
_PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic, np.dtype, slice, type(...))
_SPECIAL_METHODS = (
    "__getitem__", "__setitem__", "__len__", "__contains__", "__post_init__", *OPERATORS.values(),
)  # fmt: skip
_TUPLE_MACHINERY = ("_asdict", "_field_defaults", "_fields", "_make", "_replace")
_ABSENT = object()

LONGEST_TUPLE = 64
"""Longer sequences of numbers are frozen as arrays, and larger dicts not at all."""

_library_routines: dict[Any, Routine] = {}
_by_digest: dict[str, Any] = {}


class Snapshot:
    """A function (as a `Routine`), a class (as a dict of its members) or a constant, frozen."""

    def __init__(self, source: object) -> None:
        self._watch = Watch()
        self._routines: dict[Any, Routine] = {}
        self._records: dict[type, Record] = {}
        self._owner: type | None = None
        self.names: set[str] = set()
        """Every name that the frozen code mentions."""
        trace: list[object] = []
        if isinstance(source, type) and is_record(source):
            self.record = self._record(source, trace)
            value: object = self.record.members
        elif isinstance(source, type):
            value = self._members(source, trace)
        else:
            value = self._freeze(source, trace, frozenset())
        for record in self._records.values():
            record.name_after(_digest([record]))
        self.digest = _digest(trace)
        # Equal code shares one frozen value, and so one set of compiled routines.
        self.value: Any = _by_digest.setdefault(self.digest, value)

    @classmethod
    def of(cls, source: Any) -> "Snapshot":
        """The current snapshot of `source`, kept on it until something that it reaches changes."""
        snapshot: Snapshot | None = vars(source).get("__plyward_snapshot__")
        if snapshot is None or snapshot.source is not source or snapshot.stale():
            source.__plyward_snapshot__ = None  # first, since a class's names are counted
            snapshot = cls(source)
            snapshot.source = source
            source.__plyward_snapshot__ = snapshot
        return snapshot

    source: object = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a class pickled by value takes a new snapshot where it lands

    def stale(self) -> bool:
        """Whether a name was rebound, or a list or array changed, since the snapshot."""
        return self._watch.changed()

    def _record(self, cls: type, trace: list[object]) -> Record:
        if cls not in self._records:
            record = self._records[cls] = Record(cls)
            for name, value in defaults_of(cls).items():
                record.trace.append(name)
                record.defaults[name] = self._freeze(value, record.trace, frozenset())
            machinery = [name for base in cls.__mro__ for name in vars(base) if name[-1] == "_"]
            skipped = {*machinery, *_TUPLE_MACHINERY, *field_names(cls)} - {*_SPECIAL_METHODS}
            record.members.update(self._members(cls, record.trace, skipped))
        trace.append(self._records[cls])
        return self._records[cls]

    def _members(self, cls: type, trace: list[object], skipped: Any = ()) -> dict[str, Any]:
        skipped = getattr(cls, "python_only", skipped)
        members: dict[str, Any] = {}
        bases = [base for base in reversed(cls.__mro__) if base is cls or not _is_foreign(base)]
        found = {name: base for base in bases for name in vars(base)}
        outer, self._owner = self._owner, cls
        for name, base in sorted(found.items()):
            if name in skipped:
                continue
            if name.startswith("__") and name not in _SPECIAL_METHODS:
                continue
            member = vars(base)[name]
            if not is_library(cls):
                self._watch.name(vars(base), name)
            trace.append(name)
            cached = isinstance(member, functools.cached_property) and cls in self._records
            if cached or isinstance(member, property):
                getter = member.func if cached else member.fget
                members[name] = Property(self._freeze(getter, trace, frozenset()))
                trace.append("property")
            elif isinstance(member, classmethod) and cls in self._records:
                members[name] = OnClass(self._freeze(member.__func__, trace, frozenset()))
                trace.append("class")
            elif isinstance(member, staticmethod):
                members[name] = Static(self._freeze(member.__func__, trace, frozenset()))
                trace.append("static")
            else:
                members[name] = self._freeze(member, trace, frozenset(), watch=not is_library(cls))
        for base in bases * (not is_library(cls)):  # a method added later
            self._watch.size(vars(base))
        self._owner = outer
        return members

    def _freeze(
        self, value: Any, trace: list[object], names: frozenset[str], watch: bool = True
    ) -> Any:
        """`value` as compiled code sees it. `names` are the attributes that the code may read."""
        if isinstance(value, functools._lru_cache_wrapper):
            plain = value.__wrapped__  # without its memory, a recursion could take for ever
            value = value if getattr(plain, "__name__", "") in _mentioned(plain) else plain
        if isinstance(value, FunctionType) or _is_jitted(value):
            return self._function(value, trace)
        if isinstance(value, enum.IntEnum):
            value = int(value)
        elif isinstance(value, enum.Enum) and isinstance(value, str):
            value = value.value
        if isinstance(value, _PLAIN):
            trace.append(repr(value))
            return value
        if is_record(type(value)):
            return self._instance(value, trace, names, watch)
        if isinstance(value, dict) and len(value) > LONGEST_TUPLE:
            watch = False  # it is never compiled in
        if isinstance(value, (list, set, dict, np.ndarray)) and watch:
            self._watch.contents(value)
        if isinstance(value, (tuple, list, range, set, frozenset)):
            return self._sequence(value, trace, names, watch)
        if type(value) is dict and 0 < len(value) <= LONGEST_TUPLE:
            trace.append("dict")
            parts = [
                self._freeze(tuple(part), trace, names, watch) for part in (value, value.values())
            ]
            if all(isinstance(part, tuple) for part in parts):
                return FrozenDict(*parts)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            trace.append((value.dtype.descr, value.shape, hashlib.sha256(value.tobytes()).digest()))
            return value.copy()
        if isinstance(value, (ModuleType, type)):
            return self._namespace(value, trace, names, watch)
        foreign = isinstance(value, (BuiltinFunctionType, np.ufunc)) or _is_foreign(value)
        if foreign and callable(value) and hasattr(value, "__name__"):
            trace.append((getattr(value, "__module__", None), value.__name__))
            return value
        trace.append(type(value).__name__)
        return Unsupported(value)

    def _instance(self, value: Any, trace: list[object], names: frozenset[str], watch: bool) -> Any:
        record, fields = self._record(type(value), trace), []
        for name in field_names(type(value)):
            if watch:
                self._watch.reading(functools.partial(getattr, value, name))
            fields.append(self._freeze(getattr(value, name), trace, names, watch))
        usable = not any(isinstance(field, (Unsupported, Routine, FrozenDict)) for field in fields)
        return record.cls(*fields) if usable else Unsupported(value)

    def _sequence(self, value: Any, trace: list[object], names: frozenset[str], watch: bool) -> Any:
        if isinstance(value, range):
            trace.append(repr(value))
            return tuple(value) if len(value) <= LONGEST_TUPLE else np.array(value)
        value = steady_order(value) if isinstance(value, (set, frozenset)) else value
        if (table := as_table(value)) is not None:
            return self._freeze(table, trace, names, watch=False)
        trace.append((getattr(value, "_fields", "sequence"), len(value)))
        items = [self._freeze(item, trace, names, watch) for item in value]
        if hasattr(value, "_fields"):
            return named_tuple(value._fields)(*items)
        return (
            Unsupported(value) if any(isinstance(i, Unsupported) for i in items) else tuple(items)
        )

    def _namespace(
        self, value: Any, trace: list[object], names: frozenset[str], watch: bool
    ) -> Any:
        """A module or class, as far as the code names its attributes."""
        trace.append((getattr(value, "__module__", None), value.__name__))
        if isinstance(value, enum.EnumType) and (issubclass(value, (int, str)) or is_record(value)):
            listed: list[Any] = list(value)
            members = {member.name: self._freeze(member, trace, names) for member in listed}
            trace.append(tuple(members))
            return named_tuple(tuple(members))(**members)
        if isinstance(value, type) and is_record(value):
            return self._record(value, trace).cls
        if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            given = getattr(value, "_field_defaults", {})
            defaults = {name: self._freeze(item, trace, names) for name, item in given.items()}
            trace.append(value._fields)
            made = named_tuple(value._fields)
            return WithDefaults(made, defaults) if defaults else made
        if _is_foreign(value) or (isinstance(value, type) and issubclass(value, Exception)):
            return value
        namespace = ModuleType(value.__name__)
        for name in sorted(names):
            if not name.startswith("__") and (member := _lookup(value, name)) is not _ABSENT:
                if watch:
                    self._watch.reading(functools.partial(_lookup, value, name))
                member = member.__func__ if isinstance(member, staticmethod) else member
                trace.append(name)
                setattr(namespace, name, self._freeze(member, trace, names - {name}, watch))
        return namespace

    def _function(self, function: Any, trace: list[object]) -> Any:
        function = getattr(function, "py_func", function)
        function = getattr(function, "plyward_native", function)
        if not isinstance(function, FunctionType) or _is_foreign(function):
            trace.append(function.__name__)
            return function
        trusted = in_library(function.__code__.co_filename)
        lasting = trusted and function.__closure__ is None  # library code does not change
        known = _library_routines if lasting else self._routines
        key = (function, self._owner) if "__class__" in function.__code__.co_freevars else function
        if key not in known:
            routine = known[key] = Routine(function, trusted)
            self._fill(routine, function, watch=not trusted)
        trace.append(known[key])
        return known[key]

    def _inherited(self, function: FunctionType, name: str, trace: list[object]) -> Any:
        """What `super().name` is, in a method of the class being frozen."""
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        order = getattr(self._owner, "__mro__", ())
        home = _cell_contents(cells["__class__"]) if "__class__" in cells else None
        for base in order[order.index(home) + 1 :] if home in order else ():
            self._watch.name(vars(base), name)
            if name in vars(base):
                is_method = isinstance(vars(base)[name], FunctionType)
                return self._function(vars(base)[name], trace) if is_method else Unsupported(super)
        return Unsupported(super)

    def _fill(self, routine: Routine, function: FunctionType, watch: bool) -> None:
        """Give `routine` a copy of `function` whose outside values are all frozen."""
        trace = routine.trace
        trace.append(routine.settings)
        code = plain_super(function.__code__)
        codes = list(nested(code))
        names = frozenset(name for part in codes for name in part.co_names)
        self.names |= names
        scope: dict[str, Any] = {"__name__": Routine.__module__}
        for name in sorted({name for part in codes for name in global_names(part)}):
            value = function.__globals__.get(name, _ABSENT)
            if watch:
                self._watch.name(function.__globals__, name)
            if name == "super":
                scope[name] = Unsupported(super)
            elif name.startswith("super."):
                scope[name] = self._inherited(function, name.removeprefix("super."), trace)
            elif value is not _ABSENT and not name.startswith("__"):
                trace.append(name)
                scope[name] = self._freeze(value, trace, names, watch)
        cells = []
        for cell in function.__closure__ or ():
            value = _cell_contents(cell)
            if watch:
                self._watch.reading(functools.partial(_cell_contents, cell))
            cells.append(CellType(self._freeze(value, trace, names, watch)))
        if watch:
            self._watch.reading(functools.partial(getattr, function, "__code__"))
        defaults = tuple(self._freeze(v, trace, names, watch) for v in function.__defaults__ or ())
        code = plain_yields(frozen_code(code, trace))
        routine.function = FunctionType(code, scope, function.__name__, defaults, tuple(cells))
        routine.function.__kwdefaults__ = {
            name: self._freeze(value, trace, names, watch)
            for name, value in (function.__kwdefaults__ or {}).items()
        }


def _mentioned(function: Any) -> set[str]:
    parts = nested(function.__code__) if isinstance(function, FunctionType) else ()
    return {name for part in parts for name in (*part.co_names, *part.co_freevars)}


def _digest(trace: list[object]) -> str:
    """Hash a trace and those of the routines in it. Routines may call each other in cycles."""
    digest = hashlib.sha256()
    numbers: dict[Routine | Record, int] = {}
    pending = collections.deque([trace])
    while pending:
        items = list(pending.popleft())
        for position, item in enumerate(items):
            if isinstance(item, (Routine, Record)):
                if item not in numbers:
                    numbers[item] = len(numbers)
                    pending.append(item.trace)
                items[position] = ("routine", numbers[item])
        digest.update(repr(items).encode())
    return digest.hexdigest()[:32]


def as_table(items: Any) -> Any:
    """A long sequence of numbers, or of equal rows of them, as an array; otherwise None."""
    if len(items) <= LONGEST_TUPLE or hasattr(items, "_fields"):
        return None
    try:
        table = np.array(list(items))
    except ValueError:
        return None
    return table if table.dtype.kind in "bif" else None


def _lookup(owner: Any, name: str) -> object:
    for scope in getattr(owner, "__mro__", (owner,)):
        members: Mapping[str, object] = vars(scope)
        if name in members:
            return members[name]
    return _ABSENT


def _cell_contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _is_jitted(value: object) -> bool:
    """Whether this is a kernel, or a function that a user gave to Numba."""
    ours_or_numbas = type(value).__module__.startswith(("numba.", "planning.compiler."))
    return ours_or_numbas and hasattr(value, "py_func")


def is_library(cls: type) -> bool:
    """Whether a class is Plyward's own."""
    return in_library(getattr(sys.modules.get(cls.__module__), "__file__", None) or "")


def _is_foreign(value: object) -> bool:
    """Whether a module, class or function is one that Numba implements itself, if at all."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return isinstance(name, str) and name.partition(".")[0] in _NUMBA_KNOWS
