"""Python's `==` on text, records and values that may be None, and on tuples that hold them.

Numba's own takes half a second to compile for text, and raises where one side is None.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from planning.compiler.records import record_in

EQUALITIES = {operator.eq: True, operator.is_: True, operator.ne: False, operator.is_not: False}
"""Each operator, and its answer for equal values. These values have no identity of their own."""

_BIT = cgutils.bool_t
_TEXT = (types.UnicodeType, types.StringLiteral)
_NUMBERS = (types.Integer, types.Float, types.Boolean)


def covers(operation: Any, args: Any) -> bool:
    """Whether this is a comparison or an `in` that `compare` is for."""
    if operation is operator.contains:
        if not isinstance(args[0], types.BaseAnonymousTuple):
            return False
    elif operation not in EQUALITIES or (
        operation in (operator.is_, operator.is_not) and types.none in args
    ):
        return False
    leaves = [leaf for kind in args for leaf in _within(kind)]
    known = (*_TEXT, *_NUMBERS, types.NoneType, types.Optional, types.BaseTuple)
    return all(isinstance(leaf, known) for leaf in leaves) and any(
        isinstance(leaf, (*_TEXT, types.Optional, types.NoneType)) or record_in(leaf)
        for leaf in leaves
    )


def _within(kind: Any) -> list[Any]:
    parts = [kind.type] if isinstance(kind, types.Optional) else []
    parts += kind if isinstance(kind, types.BaseTuple) else []
    return [kind, *[leaf for part in parts for leaf in _within(part)]]


def compare(context: Any, builder: Any, operation: Any, one: Any, other: Any) -> Any:
    """Emit an operation that `covers` accepts. Each operand is a (type, value) pair."""
    if operation is operator.contains:
        found = cgutils.false_bit
        for item in _items(builder, *one):
            found = builder.or_(found, _equal(context, builder, item, other))
        return found
    equal = _equal(context, builder, one, other)
    return equal if EQUALITIES[operation] else builder.not_(equal)


def _items(builder: Any, kind: Any, value: Any) -> list[tuple[Any, Any]]:
    return [(part, builder.extract_value(value, index)) for index, part in enumerate(kind)]


def _equal(context: Any, builder: Any, one: Any, other: Any) -> Any:
    if isinstance(other[0], types.Optional) and not isinstance(one[0], types.Optional):
        one, other = other, one
    kinds = one[0], other[0]
    if isinstance(one[0], types.Optional):
        maybe, result = context.make_helper(builder, *one), cgutils.alloca_once(builder, _BIT)
        with builder.if_else(cgutils.as_bool_bit(builder, maybe.valid)) as (present, absent):
            with present:
                builder.store(_equal(context, builder, (one[0].type, maybe.data), other), result)
            with absent:
                builder.store(_equal(context, builder, (types.none, None), other), result)
        return builder.load(result)
    if all(isinstance(kind, _NUMBERS) for kind in kinds):
        common = context.typing_context.unify_types(*map(types.unliteral, kinds))
        values = [context.cast(builder, value, kind, common) for kind, value in (one, other)]
        test = builder.fcmp_ordered if isinstance(common, types.Float) else builder.icmp_unsigned
        return test("==", *values)
    if all(isinstance(kind, _TEXT) for kind in kinds):
        return _same_text(
            builder, as_text(context, builder, *one), as_text(context, builder, *other)
        )
    if all(isinstance(kind, types.BaseTuple) for kind in kinds):
        if len(kinds[0]) != len(kinds[1]) or _family(kinds[0]) != _family(kinds[1]):
            return cgutils.false_bit
        equal = cgutils.true_bit
        for pair in zip(_items(builder, *one), _items(builder, *other), strict=True):
            equal = builder.and_(equal, _equal(context, builder, *pair))
        return equal
    return _BIT(kinds == (types.none, types.none))


def _family(kind: Any) -> Any:
    """Tuples of any class may be equal, but a dataclass or an enum equals only its own kind."""
    record = record_in(kind)
    return None if record is None or record.is_tuple else record.cls


def as_text(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The parts of a string, or of a literal one."""
    text = context.cast(builder, value, kind, types.unicode_type)
    return context.make_helper(builder, types.unicode_type, text)


def _same_text(builder: Any, one: Any, other: Any) -> Any:
    same = cgutils.alloca_once_value(builder, builder.icmp_signed("==", one.length, other.length))
    with builder.if_then(builder.load(same)), cgutils.for_range(builder, one.length) as loop:
        letters = [letter(builder, text, loop.index) for text in (one, other)]
        with builder.if_then(builder.icmp_unsigned("!=", *letters)):
            builder.store(cgutils.false_bit, same)
            loop.do_break()
    return builder.load(same)


def letter(builder: Any, text: Any, index: Any) -> Any:
    """A code point of a string, whose `kind` is the number of bytes that each takes."""
    point, size = cgutils.alloca_once(builder, cgutils.int32_t), text.kind
    for width in (1, 2, 4):
        with builder.if_then(builder.icmp_unsigned("==", size, size.type(width))):
            letters = builder.bitcast(text.data, ir.IntType(8 * width).as_pointer())
            found = builder.load(builder.gep(letters, [index]))
            builder.store(builder.zext(found, cgutils.int32_t), point)
    return builder.load(point)
