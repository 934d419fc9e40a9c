"""The code that moves a value of some `Layout` to or from consecutive words."""

import ast
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.np import numpy_support

from planning.compiler.equality import as_text, letter
from planning.compiler.layout import Layout
from planning.compiler.marks import NeedsInterpreter
from planning.compiler.records import BY_NAME, named_tuple, record_in
from planning.compiler.routine import RoutineError

_SCALARS = {
    "bool": types.boolean,
    "int": types.int64,
    "uint": types.uint64,
    "float": types.float64,
    "text": types.unicode_type,
    "none": types.none,
}
_WORD = ir.IntType(64)


def type_of(layout: Layout) -> Any:
    """The Numba type that a value is read as."""
    if layout.kind == "array":
        return types.Array(numpy_support.from_dtype(np.dtype(layout.dtype)), len(layout.shape), "C")
    if layout.kind == "optional":
        return types.Optional(type_of(layout.items[0]))
    if layout.kind in ("tuple", "record"):
        cls = BY_NAME[layout.cls] if layout.cls else layout.fields and named_tuple(layout.fields)
        return types.BaseTuple.from_types([type_of(item) for item in layout.items], cls or None)
    return _SCALARS[layout.kind]


def layout_in(store: Any) -> Layout:
    """The layout behind the Numba type of a `Packed`. Its classes are only names."""

    def build(kind: str, items: Any, *rest: Any) -> Layout:
        return Layout(kind, tuple(build(*item) for item in items), *rest)

    return build(*ast.literal_eval(store.members["format"]))


class Words:
    """Emits the code that moves one value to or from consecutive words."""

    def __init__(self, context: Any, builder: Any, pointer: Any) -> None:
        self.context, self.builder, self.start = context, builder, pointer
        self.at = 0

    @classmethod
    def in_row(cls, context: Any, builder: Any, sig: Any, args: Any) -> "Words":
        store, read = sig.args[0], context.get_getattr(sig.args[0], "words")
        words = read(context, builder, store, args[0], "words")
        data = context.make_array(store.fields["words"])(context, builder, words).data
        row = context.cast(builder, args[1], sig.args[1], types.int64)
        offset = builder.mul(row, _WORD(store.members["width"]))
        return cls(context, builder, builder.gep(data, [offset]))

    def _advance(self, count: int) -> Any:
        self.at += count
        return self.builder.gep(self.start, [_WORD(self.at - count)])

    def _refuse_if(self, condition: Any, reason: str) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            self.context.call_conv.return_user_exc(self.builder, NeedsInterpreter, (reason,))

    def read(self, layout: Layout) -> Any:
        context, builder, kind = self.context, self.builder, type_of(layout)
        if layout.kind in ("tuple", "record"):
            return context.make_tuple(builder, kind, [self.read(item) for item in layout.items])
        if layout.kind == "none":
            return context.get_dummy_value()
        if layout.kind == "optional":
            result = cgutils.alloca_once_value(
                builder, context.make_optional_none(builder, kind.type)
            )
            with builder.if_then(cgutils.is_not_null(builder, builder.load(self._advance(1)))):
                value = self.read(layout.items[0])
                builder.store(context.make_optional_value(builder, kind.type, value), result)
            return builder.load(result)
        source = self._advance(layout.words())
        if layout.kind == "text":
            return self._read_text(layout, source)
        if layout.kind == "array":
            from numba.np.arrayobj import _empty_nd_impl

            array = _empty_nd_impl(context, builder, kind, [_WORD(size) for size in layout.shape])
            cgutils.raw_memcpy(builder, array.data, source, _WORD(layout.array_bytes()), 1)
            return array._getvalue()
        word = builder.load(source)
        if layout.kind == "float":
            return builder.bitcast(word, ir.DoubleType())
        return cgutils.is_not_null(builder, word) if layout.kind == "bool" else word

    def _read_text(self, layout: Layout, source: Any) -> Any:
        context, builder, size = self.context, self.builder, _WORD(8 * layout.words() - 1)
        text = context.make_helper(builder, types.unicode_type)
        text.meminfo = context.nrt.meminfo_alloc_aligned(builder, size, 8)
        text.data = context.nrt.meminfo_data(builder, text.meminfo)
        source = builder.bitcast(source, cgutils.voidptr_t)
        cgutils.raw_memcpy(builder, text.data, builder.gep(source, [_WORD(1)]), size, 1)
        text.length, text.hash = builder.zext(builder.load(source), _WORD), _WORD(-1)
        text.kind = text.is_ascii = cgutils.int32_t(1)
        return text._getvalue()

    def write(self, layout: Layout, kind: Any, value: Any) -> None:
        context, builder = self.context, self.builder
        if layout.kind == "optional":
            self._write_optional(layout, kind, value)
        elif isinstance(kind, types.Optional):
            maybe = context.make_helper(builder, kind, value)
            valid = cgutils.as_bool_bit(builder, maybe.valid)
            wrong = valid if layout.kind == "none" else builder.not_(valid)
            self._refuse_if(wrong, "a value is None in some states, which playouts did not show")
            if layout.kind != "none":
                self.write(layout, kind.type, maybe.data)
        elif layout.kind in ("tuple", "record"):
            for item, part in zip(layout.items, self._parts(layout, kind, value), strict=True):
                self.write(item, *part)
        elif layout.kind == "array":
            self._write_array(layout, kind, value, self._advance(layout.words()))
        elif layout.kind == "text":
            self._write_text(layout, kind, value)
        elif layout.kind != "none":
            builder.store(self._word(layout, types.unliteral(kind), value), self._advance(1))
        elif kind != types.none:
            self._refuse_if(cgutils.true_bit, "a value that playouts met only as None was not None")

    def _parts(self, layout: Layout, kind: Any, value: Any) -> list[tuple[Any, Any]]:
        builder, size, record = self.builder, len(layout.items), record_in(kind)
        foreign = record and not record.is_tuple and record.cls.__name__
        if (foreign or None) != (layout.cls if layout.kind == "record" else None):
            raise _mismatch(layout, kind)
        if isinstance(kind, types.BaseTuple) and len(kind) == size:
            return [(kind[index], builder.extract_value(value, index)) for index in range(size)]
        if not isinstance(kind, types.List):  # a tuple built by slicing: see `idioms`
            raise _mismatch(layout, kind)
        from numba.cpython.listobj import ListInstance

        items = ListInstance(self.context, builder, kind, value)
        wrong = builder.icmp_signed("!=", items.size, _WORD(size))
        self._refuse_if(wrong, "the length of a tuple in its states varies")
        return [(kind.dtype, items.getitem(_WORD(index))) for index in range(size)]

    def _cleared(self, words: int) -> Any:
        """Equal values must have equal padding."""
        target = self._advance(words)
        cgutils.memset(self.builder, target, _WORD(8 * words), 0)
        return target

    def _write_optional(self, layout: Layout, kind: Any, value: Any) -> None:
        builder, flag = self.builder, self._cleared(layout.words())
        if kind == types.none:
            return
        valid = cgutils.true_bit
        if isinstance(kind, types.Optional):
            maybe = self.context.make_helper(builder, kind, value)
            valid, kind, value = cgutils.as_bool_bit(builder, maybe.valid), kind.type, maybe.data
        with builder.if_then(valid):
            builder.store(_WORD(1), flag)
            Words(self.context, builder, builder.gep(flag, [_WORD(1)])).write(
                layout.items[0], kind, value
            )

    def _write_text(self, layout: Layout, kind: Any, value: Any) -> None:
        if types.unliteral(kind) != types.unicode_type:
            raise _mismatch(layout, kind)
        builder, byte = self.builder, cgutils.int8_t
        text, unlike = (
            as_text(self.context, builder, kind, value),
            "a text is unlike any in playouts",
        )
        self._refuse_if(
            builder.icmp_signed(">", text.length, _WORD(8 * layout.words() - 2)), unlike
        )
        target = builder.bitcast(self._cleared(layout.words()), cgutils.voidptr_t)
        builder.store(builder.trunc(text.length, byte), target)
        with cgutils.for_range(builder, text.length) as loop:
            point = letter(builder, text, loop.index)
            self._refuse_if(builder.icmp_unsigned(">", point, point.type(127)), unlike)
            place = builder.gep(target, [builder.add(loop.index, _WORD(1))])
            builder.store(builder.trunc(point, byte), place)

    def _word(self, layout: Layout, kind: Any, value: Any) -> Any:
        context, builder = self.context, self.builder
        if layout.kind == "float" and isinstance(kind, (types.Float, types.Integer, types.Boolean)):
            real = context.cast(builder, value, kind, types.float64)
            return builder.bitcast(builder.fadd(real, real.type(0.0)), _WORD)  # no -0.0
        if not isinstance(kind, (types.Float, types.Integer, types.Boolean)):
            raise _mismatch(layout, kind)
        if isinstance(kind, types.Float):  # a plain cast of NaN or a huge value is undefined
            convert = ir.FunctionType(_WORD, [value.type])
            name = f"llvm.fptosi.sat.i64.f{kind.bitwidth}"
            word = builder.call(
                cgutils.get_or_insert_function(builder.module, convert, name), [value]
            )
        else:
            word = context.cast(builder, value, kind, types.int64)
        varies = f"a value that is usually of type {layout.kind} did not fit that type"
        if isinstance(kind, types.Float):
            self._refuse_if(
                builder.fcmp_unordered("!=", builder.sitofp(word, value.type), value), varies
            )
        if layout.kind == "bool" and kind != types.boolean:
            self._refuse_if(builder.icmp_unsigned(">", word, _WORD(1)), varies)
        elif (layout.kind == "uint") != (kind == types.uint64):
            self._refuse_if(builder.icmp_signed("<", word, _WORD(0)), varies)
        return word

    def _write_array(self, layout: Layout, kind: Any, value: Any, target: Any) -> None:
        builder, wanted = self.builder, type_of(layout)
        if not isinstance(kind, types.Array) or (kind.dtype, kind.ndim) != (
            wanted.dtype,
            wanted.ndim,
        ):
            raise _mismatch(layout, kind)
        array = self.context.make_array(kind)(self.context, builder, value)
        shape = cgutils.unpack_tuple(builder, array.shape)
        for size, expected in zip(shape, layout.shape, strict=True):
            wrong = builder.icmp_signed("!=", size, _WORD(expected))
            self._refuse_if(wrong, "the shape of an array in its states varies")
        if layout.words():  # equal values must have equal padding
            builder.store(_WORD(0), builder.gep(target, [_WORD(layout.words() - 1)]))
        if kind.layout == "C":
            cgutils.raw_memcpy(builder, target, array.data, _WORD(layout.array_bytes()), 1)
            return
        cells = builder.bitcast(target, array.data.type)
        with cgutils.loop_nest(builder, shape, _WORD) as index:
            flat = _WORD(0)
            for position, size in zip(index, layout.shape, strict=True):
                flat = builder.add(builder.mul(flat, _WORD(size)), position)
            source = cgutils.get_item_pointer(self.context, builder, kind, array, index)
            builder.store(builder.load(source), builder.gep(cells, [flat]))


def _mismatch(layout: Layout, kind: Any) -> RoutineError:
    return RoutineError(f"a value is sometimes {layout.describe()} and sometimes {kind}")
