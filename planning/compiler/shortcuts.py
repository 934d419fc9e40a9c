"""Short ways to the types and code of the commonest operations on numbers and arrays.

Numba tries dozens of templates for each `+`, compiles a function for each `min` and `int`, and
copies an array's whole record to read one element. These give the same results for less.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import signature
from numba.cpython.builtins import do_minmax

_SCALARS = (types.Integer, types.Float, types.Boolean)
_EXTREMES = {min: operator.lt, max: operator.gt}
_WORD = ir.IntType(64)


def are_numbers(kinds: Any) -> bool:
    return all(isinstance(kind, _SCALARS) for kind in kinds)


def is_element(array: Any, index: Any) -> bool:
    """Whether `array[index]` is one number of a C-ordered array."""
    indices = index if isinstance(index, types.BaseTuple) else (index,)
    return (
        type(array) is types.Array
        and array.layout == "C"
        and isinstance(array.dtype, _SCALARS)
        and len(indices) == array.ndim > 0
        and all(isinstance(kind, types.Integer) for kind in indices)
    )


def builtin_call(callee: Any, args: Any) -> Any:
    """`min`, `max` or `int`, if that is what is called and on numbers; otherwise None."""
    key = callee.typing_key if type(callee) is types.Function else None
    fits = (key is int and len(args) == 1) or ((key is min or key is max) and len(args) > 1)
    return key if fits and are_numbers(args) else None


def builtin_signature(context: Any, builtin: Any, args: Any) -> Any:
    """The signature of a call that `builtin_call` recognised."""
    kinds = [types.unliteral(kind) for kind in args]
    if builtin is not int:
        return signature(context.unify_types(*kinds), *kinds)
    return signature(kinds[0] if isinstance(kinds[0], types.Integer) else types.intp, *kinds)


def emit_builtin(context: Any, builder: Any, builtin: Any, sig: Any, values: Any) -> Any:
    """A call that `builtin_call` recognised."""
    if builtin is int:
        return context.cast(builder, values[0], sig.args[0], sig.return_type)
    return do_minmax(context, builder, sig.args, values, _EXTREMES[builtin])


def array_part(context: Any, builder: Any, kind: Any, array: Any, name: str, *inner: int) -> Any:
    position = context.data_model_manager[kind].get_field_position(name)
    return builder.extract_value(array, [position, *inner])


def element(context: Any, builder: Any, kind: Any, array: Any, index_type: Any, index: Any) -> Any:
    """The address of an element, where `is_element`. Negative indices count from the end."""
    several = isinstance(index_type, types.BaseTuple)
    offset = None
    for axis, axis_type in enumerate(index_type if several else (index_type,)):
        at = builder.extract_value(index, axis) if several else index
        at = context.cast(builder, at, axis_type, types.int64 if axis_type.signed else types.uint64)
        size = array_part(context, builder, kind, array, "shape", axis)
        if axis_type.signed:
            at = builder.select(builder.icmp_signed("<", at, _WORD(0)), builder.add(at, size), at)
        if context.enable_boundscheck:
            with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", at, size)):
                context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
        offset = at if offset is None else builder.add(builder.mul(offset, size), at)
    return builder.gep(array_part(context, builder, kind, array, "data"), [offset])


def packed(builder: Any, kind: Any, *parts: Any) -> Any:
    """A struct of these values, built in registers."""
    value = kind(ir.Undefined)
    for position, part in enumerate(parts):
        value = builder.insert_value(value, part, position)
    return value


def unit_range_iterator(context: Any, builder: Any, kind: Any, span: Any) -> Any:
    """Numba's iterator, as (next, stop, step, count), for a range that is known to step by 1."""
    start, stop = builder.extract_value(span, 0), builder.extract_value(span, 1)
    length, zero = builder.sub(stop, start), start.type(0)
    count = builder.select(builder.icmp_signed(">", length, zero), length, zero)
    slots = [cgutils.alloca_once_value(builder, value) for value in (start, count)]
    return packed(builder, context.get_value_type(kind), slots[0], stop, start.type(1), slots[1])


def next_in_range(context: Any, builder: Any, kind: Any, iterator: Any) -> Any:
    """The pair of a range's next number and whether there was one."""
    slot, step, counter = (builder.extract_value(iterator, position) for position in (0, 2, 3))
    number, count = builder.load(slot), builder.load(counter)
    valid = builder.icmp_signed(">", count, count.type(0))
    with builder.if_then(valid):
        builder.store(builder.sub(count, count.type(1), flags=["nsw"]), counter)
        builder.store(builder.add(number, step), slot)
    return packed(builder, context.get_value_type(kind), number, valid)
