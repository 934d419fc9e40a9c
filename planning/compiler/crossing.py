"""How a struct crosses into a kernel and back, and how a kernel calls the interpreter."""

import contextlib
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import NativeValue, intrinsic, unbox

from planning.compiler.struct import Struct, StructType


def _interned(api: Any, name: str) -> Any:
    """An attribute's name as a Python string, made on first use and kept."""
    builder, symbol = api.builder, f"attribute.{name}"
    slot = builder.module.globals.get(symbol)
    if slot is None:
        slot = cgutils.add_global_variable(builder.module, api.pyobj, symbol)
        slot.linkage, slot.initializer = "internal", api.pyobj(None)
    text = api.context.insert_const_string(builder.module, name)
    return builder.call(_interner(builder.module, api.pyobj), [slot, text])


def _interner(module: Any, pointer: Any) -> Any:
    if "interned" not in module.globals:
        function = ir.Function(
            module, ir.FunctionType(pointer, [pointer.as_pointer(), pointer]), "interned"
        )
        function.linkage = "internal"
        builder, (slot, text) = ir.IRBuilder(function.append_basic_block()), function.args
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
            builder.store(_call(builder, "PyUnicode_InternFromString", text), slot)
        builder.ret(builder.load(slot))
    return module.globals["interned"]


def _call(builder: Any, name: str, *pointers: Any) -> Any:
    kind = ir.FunctionType(cgutils.voidptr_t, [pointer.type for pointer in pointers])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), pointers)


def _attribute(api: Any, owner: Any, name: str) -> Any:
    return api.object_getattr(owner, _interned(api, name))


def _borrow_generator(kind: Any, obj: Any, c: Any) -> Any:
    """Read NumPy's `bitgen_t` directly. Numba goes through ctypes, which takes 25 microseconds."""
    builder, api = c.builder, c.pyapi
    source = _attribute(api, obj, "bit_generator")
    capsule = _attribute(api, source, "capsule")
    title = c.context.insert_const_string(builder.module, "BitGenerator")
    address = _call(builder, "PyCapsule_GetPointer", capsule, title)
    api.decref(capsule)
    api.decref(source)
    words = builder.bitcast(address, cgutils.intp_t.as_pointer())
    bits = c.context.make_helper(
        builder, types.NumPyRandomBitGeneratorType("NumPyRandomBitGeneratorType")
    )
    for index, part in enumerate(
        ("state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double")
    ):
        setattr(bits, part, builder.load(cgutils.gep_inbounds(builder, words, index)))
    bits.parent, bits.state_address = source, bits.state
    bits.bit_generator = builder.ptrtoint(address, cgutils.intp_t)
    generator = c.context.make_helper(builder, kind)
    generator.bit_generator, generator.parent = bits._getvalue(), obj
    return generator._getvalue()


def _fetch_numbers(owner: StructType, record: Any, api: Any) -> None:
    for name in owner.numbers:
        field = _attribute(api, record.object, name)
        value = api.to_native_value(owner.fields[name], field).value
        setattr(record, f"now_{name}", value)
        setattr(record, f"was_{name}", value)
        api.decref(field)


def _send_numbers(owner: StructType, record: Any, api: Any) -> None:
    """Only changed numbers are sent, so threads that share a struct do not undo each other."""
    builder = api.builder
    for name in owner.numbers:
        kind, now, was = (
            owner.fields[name],
            getattr(record, f"now_{name}"),
            getattr(record, f"was_{name}"),
        )
        differs = builder.fcmp_unordered if isinstance(kind, types.Float) else builder.icmp_unsigned
        with builder.if_then(differs("!=", now, was)):
            boxed = api.from_native_value(kind, now)
            api.object_setattr(record.object, _interned(api, name), boxed)
            api.decref(boxed)


@unbox(StructType)
def _unbox(owner: StructType, obj: Any, c: Any) -> Any:
    record = owner.record(c.context, c.builder)
    record.object = obj
    owned = []
    for name, kind in owner.fields.items():
        if name in owner.numbers:
            continue
        field = _attribute(c.pyapi, obj, name)
        if isinstance(kind, types.Array):
            slot = record._get_ptr_by_name(f"now_{name}")
            adaptor = ir.FunctionType(cgutils.int32_t, [c.pyapi.pyobj, cgutils.voidptr_t])
            borrow = cgutils.get_or_insert_function(
                c.builder.module, adaptor, "numba_adapt_ndarray"
            )
            c.builder.call(borrow, [field, c.builder.bitcast(slot, cgutils.voidptr_t)])
        elif isinstance(kind, types.NumPyRandomGeneratorType):
            setattr(record, f"now_{name}", _borrow_generator(kind, field, c))
        else:
            owned.append((kind, c.unbox(kind, field)))
            setattr(record, f"now_{name}", owned[-1][1].value)
        c.pyapi.decref(field)
    _fetch_numbers(owner, record, c.pyapi)

    def cleanup() -> None:
        with c.pyapi.err_push() if owner.numbers else contextlib.nullcontext():
            _send_numbers(owner, record, c.pyapi)
        for kind, native in owned:
            if native.cleanup is not None:
                native.cleanup()
            c.context.nrt.decref(c.builder, kind, native.value)

    pointer = c.builder.bitcast(record._getpointer(), cgutils.voidptr_t)
    return NativeValue(pointer, is_error=c.pyapi.c_api_error(), cleanup=cleanup)


@intrinsic(prefer_literal=True)
def _call_python(typing: Any, owner: Any, name: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        api = context.get_python_api(builder)
        record = owner.record(context, builder, args[0])
        lock = api.gil_ensure()
        _send_numbers(owner, record, api)
        answer = api.call_method(record.object, name.literal_value)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, answer)):
            api.gil_release(lock)
            context.call_conv.return_exc(builder)
        truth = api.object_istrue(answer)
        api.decref(answer)
        _fetch_numbers(owner, record, api)
        api.gil_release(lock)
        return cgutils.is_not_null(builder, truth)

    return types.boolean(owner, name), emit


def call_python(owner: Struct, name: str) -> bool:
    """Run a method in the interpreter. See `marks.in_python`."""
    return bool(getattr(owner, name)())


vars(call_python)["plyward_native"] = _call_python
