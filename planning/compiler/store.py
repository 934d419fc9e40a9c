"""`Packed`: a list of states or actions that compiled code can read and write."""

import functools
import hashlib
import io
import pickle
from typing import Any, Final

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from planning.compiler.layout import Layout, identity
from planning.compiler.marks import compiles_as, options
from planning.compiler.primitives import emit_mix, mix
from planning.compiler.records import is_record
from planning.compiler.snapshot import Snapshot
from planning.compiler.struct import Struct
from planning.compiler.words import Words, layout_in, type_of

_WORD = ir.IntType(64)
_mixed = functools.lru_cache(1 << 12)(mix)


def _format(layout: Layout) -> tuple[Any, ...]:
    """A layout in plain values. A record is named with the digest of its code."""
    record = layout.cls and is_record(layout.cls) and Snapshot.of(layout.cls).record.cls.__name__
    return layout.kind, tuple(map(_format, layout.items)), *layout[2:-1], record or None


@functools.lru_cache(256)
def _lasting_format(layout: Layout) -> str | None:
    """None where a record's code, which may yet be edited, is part of the format."""
    changeable = any(part.cls and is_record(part.cls) for part in layout.parts())
    return None if changeable else repr(_format(layout))


_INTEGER = repr(_format(Layout("int")))


@intrinsic
def _read(typing: Any, store: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return Words.in_row(context, builder, sig, args).read(layout_in(store))

    return type_of(layout_in(store))(store, row), emit


@intrinsic
def _write(typing: Any, store: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        Words.in_row(context, builder, sig, args).write(layout_in(store), value, args[2])
        return context.get_dummy_value()

    return types.none(store, row, value), emit


def _on_stack(context: Any, builder: Any, store: Any, kind: Any, value: Any) -> Any:
    scratch = cgutils.alloca_once(builder, _WORD, size=store.members["width"])
    Words(context, builder, scratch).write(layout_in(store), kind, value)
    return scratch


@intrinsic
def _conform(typing: Any, store: Any, value: Any) -> Any:
    wanted = type_of(layout_in(store))

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if value == wanted:
            context.nrt.incref(builder, value, args[1])
            return args[1]
        scratch = _on_stack(context, builder, store, value, args[1])
        return Words(context, builder, scratch).read(layout_in(store))

    return wanted(store, value), emit


@intrinsic
def _digest(typing: Any, store: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        scratch = _on_stack(context, builder, store, value, args[1])
        digest = cgutils.alloca_once_value(builder, _WORD(0))
        with cgutils.for_range(builder, _WORD(store.members["width"])) as loop:
            word = builder.load(builder.gep(scratch, [loop.index]))
            builder.store(emit_mix(builder, builder.xor(builder.load(digest), word)), digest)
        return builder.load(digest)

    return types.int64(store, value), emit


@compiles_as(_read)
def _read_row(store: "Packed", row: int) -> Any:
    if store.format == _INTEGER and type(store._example) is int:
        return store.words.item(row, 0)
    return store.tolist(row, row + 1)[0]


@compiles_as(_write)
def _write_row(store: "Packed", row: int, value: Any) -> None:
    store.words[row] = np.frombuffer(store._layout.encode(value).ljust(8, b"\0"), np.int64)


@compiles_as(_conform)
def conform(store: Any, value: Any) -> Any:
    """`value` with the one type that `store` holds: `(0, 1)` becomes `(0.0, 1)` if need be."""
    return value


@compiles_as(_digest)
def digest(store: Any, value: Any) -> int:
    """A 64-bit hash of a value that `store` could hold. It is the same in every process."""
    value = identity(value)
    if type(value) is int and value.bit_length() < 64:
        return _mixed(value)
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream)
    pickler.fast = True  # no back-references, which would tell shared parts from equal ones
    pickler.dump(value)
    return int.from_bytes(hashlib.blake2b(stream.getvalue(), digest_size=8).digest(), signed=True)


class Packed(Struct):
    """A fixed number of values of one layout, as the rows of an array of words.

    In the interpreter a plain list plays this part, so kernels only index it and take its `len`.
    Compiled code does not check the index.
    """

    format: Final[str]
    width: Final[int]
    python_only = ("like", "tolist")

    def __init__(self, layout: Layout, example: Any, size: int) -> None:
        self._layout, self._example = layout, example
        self.format = _lasting_format(layout) or repr(_format(layout))
        self.width = max(layout.words(), 1)
        self.words = np.empty((size, self.width), np.int64)
        self._fingerprint = self.format

    def __setstate__(self, state: dict[str, Any]) -> None:
        renamed = repr(_format(state["_layout"]))  # a record's name holds its code's digest
        vars(self).update(state, format=renamed, _fingerprint=renamed)

    def like(self, size: int) -> "Packed":
        """An unfilled store for the same kind of value."""
        other = object.__new__(Packed)
        other.__dict__ = {**self.__dict__, "words": np.empty((size, self.width), np.int64)}
        return other

    def tolist(self, start: int, stop: int) -> list[Any]:
        """The values from `start` up to `stop`."""
        return self._layout.decode(self.words[start:stop])

    def __len__(self) -> int:
        return self.words.shape[0]

    @options(inline=True)
    def __getitem__(self, row: int) -> Any:
        return _read_row(self, row)

    @options(inline=True)
    def __setitem__(self, row: int, value: Any) -> None:
        _write_row(self, row, value)
