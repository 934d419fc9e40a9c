"""Everyday Python that Numba lacks.

A tuple whose length is not known until the code runs, such as `board[:i]`, is compiled as a list.
It becomes a tuple again when it is part of a state that the model returns.
"""

import functools
import math
import operator
from typing import Any

import numpy as np
from numba.core import cgutils, imputils, types
from numba.extending import intrinsic, overload, overload_attribute, overload_method

from planning.compiler.inference import Inference
from planning.compiler.lookup import Lookup
from planning.compiler.marks import NeedsInterpreter
from planning.compiler.primitives import highest_bit, popcount
from planning.compiler.records import record_in
from planning.compiler.struct import StructType

_overload = functools.partial(overload, strict=False)  # strict mode compares annotations
_TOO_LARGE = "a factorial, binomial or product does not fit a 64-bit integer"


@intrinsic(prefer_literal=True)
def replace_field(typing: Any, record: Any, name: Any, value: Any) -> Any:
    """`record._replace(name=value)`."""
    position = record.fields.index(name.literal_value)
    kinds = [*record.types[:position], types.unliteral(value), *record.types[position + 1 :]]
    result = types.BaseTuple.from_types(kinds, record.instance_class)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        items = [builder.extract_value(args[0], index) for index in range(len(record))]
        items[position] = context.cast(builder, args[2], value, kinds[position])
        made = context.make_tuple(builder, result, items)
        return imputils.impl_ret_borrowed(context, builder, result, made)

    return result(record, name, value), emit


@intrinsic
def finished(typing: Any, value: Any) -> Any:
    """A record that has just been made, after its `__post_init__` if it has one."""
    record = record_in(value)
    check = record and record.members.get("__post_init__")
    if check:
        check.signature((value,))

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if check:
            check.call(context, builder, (value,), args)
        return imputils.impl_ret_borrowed(context, builder, value, args[0])

    return value(value), emit


def _evened(kind: Any) -> Any:
    """For a tuple of mixed but compatible items, such as (1, 0.5), the type with all alike."""
    if not isinstance(kind, (types.Tuple, types.NamedTuple)) or len(kind) == 0:
        return None
    common = Inference.shared().unify_types(*map(types.unliteral, kind))
    return None if common is None else types.UniTuple(common, len(kind))


@intrinsic
def evened(typing: Any, items: Any) -> Any:
    """A tuple, or a dict's keys, in a form that can be looped over. Anything else is unchanged."""
    keys = items.members["names"] if _is_dict(items) else None
    given = items if keys is None else typing.resolve_value_type(keys)
    result = _evened(given) or given

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        value = args[0] if keys is None else context.get_constant_generic(builder, given, keys)
        if result != given:
            parts = [builder.extract_value(value, index) for index in range(len(given))]
            parts = [
                context.cast(builder, *pair, result.dtype)
                for pair in zip(parts, given, strict=True)
            ]
            value = context.make_tuple(builder, result, parts)
        return imputils.impl_ret_borrowed(context, builder, result, value)

    return result(items), emit


def _is_dict(kind: Any) -> bool:
    return isinstance(kind, StructType) and kind.title == Lookup.__name__


def _is_row(kind: Any) -> bool:
    return isinstance(kind, (types.UniTuple, types.NamedUniTuple)) or _evened(kind) is not None


def _list_and_tuple(one: Any, other: Any) -> bool:
    return (isinstance(one, types.List) and _is_row(other)) or (
        _is_row(one) and isinstance(other, types.List)
    )


@_overload(operator.getitem)
def _getitem(items: Any, index: Any) -> Any:
    if _is_row(items) and isinstance(index, types.SliceType):
        return lambda items, index: list(evened(items))[index]
    if _evened(items) and type(index) is types.Integer:
        return lambda items, index: evened(items)[index]
    return None


@_overload(operator.contains)
def _contains(items: Any, item: Any) -> Any:
    def in_rows(items: Any, item: Any) -> bool:
        for row in range(len(items) if items.shape[1] == len(item) else 0):
            column = 0
            while column < len(item) and items[row, column] == item[column]:
                column += 1
            if column == len(item):
                return True
        return False

    if isinstance(items, types.Array) and items.ndim == 2 and isinstance(item, types.BaseTuple):
        return in_rows  # a long list or set of tuples is frozen as an array
    if isinstance(items, types.BaseTuple) and len(items) == 0:
        return lambda items, item: False
    return (lambda items, item: item in evened(items)) if _evened(items) else None


@_overload(operator.add)
@_overload(operator.iadd)
def _join(one: Any, other: Any) -> Any:
    if _list_and_tuple(one, other):
        return lambda one, other: list(evened(one)) + list(evened(other))
    if isinstance(one, types.BaseTuple) and len(one) == 0 and isinstance(other, types.List):
        return lambda one, other: list(other)
    return None


@_overload(operator.eq)
def _equal(one: Any, other: Any) -> Any:
    if _list_and_tuple(one, other):
        return lambda one, other: list(evened(one)) == list(evened(other))
    return None


@_overload(operator.ne)
def _unequal(one: Any, other: Any) -> Any:
    return (lambda one, other: not one == other) if _list_and_tuple(one, other) else None  # noqa: SIM201


@_overload(operator.mul)
def _repeat(items: Any, count: Any) -> Any:
    if _is_row(items) and isinstance(count, types.Integer):
        return lambda items, count: list(evened(items)) * count
    return None


@_overload(tuple)
def _tuple(items: Any) -> Any:
    if isinstance(items, (types.List, types.RangeType)) or (
        isinstance(items, types.Array) and items.ndim == 1
    ):
        return lambda items: list(items)
    return None


@_overload(list)
@_overload(tuple)
def _listed(items: Any) -> Any:
    return (lambda items: list(evened(items))) if _is_dict(items) or _evened(items) else None


@overload_method(types.BaseTuple, "count", strict=False)
def _count(items: Any, wanted: Any) -> Any:
    def count(items: Any, wanted: Any) -> int:
        found = 0
        for item in evened(items):
            found += item == wanted
        return found

    return count


@_overload(any)
def _any(items: Any) -> Any:
    def some(items: Any) -> bool:
        for item in evened(items):
            if item:
                return True
        return False

    return some


@_overload(all)
def _all(items: Any) -> Any:
    def every(items: Any) -> bool:
        for item in evened(items):
            if not item:
                return False
        return True

    return every


@_overload(reversed)
def _reversed(items: Any) -> Any:
    if isinstance(items, types.RangeType):
        return lambda items: range(
            items.start + (len(items) - 1) * items.step, items.start - items.step, -items.step
        )
    return lambda items: list(evened(items))[::-1]


def in_order(items: Any) -> Any:
    """Stands for `sorted(items)`. Numba's takes three seconds to compile, and this is Shell's."""


@_overload(in_order)
def _in_order(items: Any) -> Any:
    def shell_sort(items: Any) -> Any:
        found = [item for item in evened(items)]  # noqa: C416  (`list` takes no text)
        gap = len(found)
        while gap > 1:
            gap = max(gap * 5 // 11, 1)
            for end in range(gap, len(found)):
                item, at = found[end], end
                while at >= gap and item < found[at - gap]:
                    found[at] = found[at - gap]
                    at -= gap
                found[at] = item
        return found

    return shell_sort


def first_of(items: Any, *default: Any) -> Any:
    """Stands for `next(items, default)`. A generator expression is compiled as a list."""


@_overload(first_of)
def _first_of(items: Any, *default: Any) -> Any:
    def first(items: Any, *default: Any) -> Any:
        for item in items:
            return item
        raise StopIteration

    def first_or_default(items: Any, *default: Any) -> Any:
        for item in items:
            return item
        return default[0]

    return first_or_default if default else first


@_overload(float)
def _float(x: Any) -> Any:
    return (lambda x: 1.0 if x else 0.0) if isinstance(x, types.Boolean) else None


@_overload(np.clip)
def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    if all(isinstance(kind, (types.Integer, types.Float)) for kind in (a, a_min, a_max)):
        return lambda a, a_min, a_max: min(max(a, a_min), a_max)
    return None


@overload_attribute(types.Integer, "value", strict=False)
@overload_attribute(types.UnicodeType, "value", strict=False)
def _enum_value(member: Any) -> Any:
    return lambda member: member  # the members of an IntEnum or StrEnum are frozen as their values


def enum_member(members: Any, value: Any) -> Any:
    """Stands for `Kind(value)`, where `Kind` is an enum."""


@_overload(enum_member)
def _enum_member(members: Any, value: Any) -> Any:
    def find(members: Any, value: Any) -> Any:
        for member in members:
            if member.value == value:
                return member
        raise ValueError("that is not the value of any of the enum's members")

    return find


@overload_method(types.Integer, "bit_count", strict=False)
def _bit_count(x: Any) -> Any:
    count = vars(popcount)["plyward_native"]
    return lambda x: count(abs(x))


@overload_method(types.Integer, "bit_length", strict=False)
def _bit_length(x: Any) -> Any:
    highest = vars(highest_bit)["plyward_native"]
    return lambda x: highest(abs(x)) + 1


@_overload(math.prod)
def _prod(items: Any) -> Any:
    def product(items: Any) -> Any:
        result, size = 1, 1.0
        for item in evened(items):
            result, size = result * item, size * item
        if abs(result - size) > 1e-6 * abs(size):
            raise NeedsInterpreter(_TOO_LARGE)
        return result

    return product


@_overload(math.factorial)
def _factorial(n: Any) -> Any:
    def factorial(n: int) -> int:
        if n < 0:
            raise ValueError("factorial() not defined for negative values")
        return math.prod(range(1, n + 1))

    return factorial if isinstance(n, types.Integer) else None


@_overload(math.comb)
def _comb(n: Any, k: Any) -> Any:
    def comb(n: int, k: int) -> int:
        if n < 0 or k < 0:
            raise ValueError("comb() takes non-negative integers")
        ways = int(k <= n)
        for taken in range(min(k, n - k)):
            ways = math.prod((ways, n - taken)) // (taken + 1)
        return ways

    return comb if isinstance(n, types.Integer) and isinstance(k, types.Integer) else None


@_overload(math.isclose)
def _isclose(a: Any, b: Any, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    def isclose(a: float, b: float, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
        apart = abs(a - b)
        return a == b or (apart < math.inf and apart <= max(rel_tol * max(abs(a), abs(b)), abs_tol))

    return isclose


def _drawn_index(rng: Any, count: int, p: Any) -> int:
    """Stands for a draw of `Generator.choice`, taken from the stream just as NumPy takes it."""
    return int(rng.choice(count, p=p))


@_overload(_drawn_index)
def _draw_index(rng: Any, count: Any, p: Any) -> Any:
    def weighted(rng: Any, count: int, p: Any) -> int:
        chances, total = evened(p), 0.0
        for chance in chances:
            total += chance if chance >= 0 else math.nan
        if len(chances) != count or not abs(total - 1) <= 1e-7:
            raise ValueError("p must have a probability for each choice, and sum to 1")
        point, passed = rng.random(), 0.0
        for index in range(count - 1):
            passed += chances[index]
            if point < passed / total:
                return index
        return count - 1

    return (lambda rng, count, p: rng.integers(0, count)) if p == types.none else weighted


@overload_method(types.NumPyRandomGeneratorType, "choice", strict=False)
def _choice(rng: Any, a: Any, size: Any = None, p: Any = None) -> Any:
    if not cgutils.is_nonelike(size):
        return None
    if isinstance(a, types.Integer):
        return lambda rng, a, size=None, p=None: _drawn_index(rng, a, p)
    return lambda rng, a, size=None, p=None: evened(a)[_drawn_index(rng, len(a), p)]
