"""The parts of `itertools` that models use to list actions and outcomes. Each gives a list."""

import functools
import itertools
from typing import Any

from numba.core import imputils, types
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import intrinsic, overload

from planning.compiler.idioms import evened

_overload = functools.partial(overload, strict=False, prefer_literal=True)


@intrinsic
def _picked(typing: Any, items: Any, indices: Any) -> Any:
    """`tuple(items[index] for index in indices)`."""
    from numba.cpython.listobj import ListInstance

    result = types.UniTuple(items.dtype, len(indices))

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        pool = ListInstance(context, builder, items, args[0])
        parts = [pool.getitem(builder.extract_value(args[1], at)) for at in range(len(indices))]
        made = context.make_tuple(builder, result, parts)
        return imputils.impl_ret_borrowed(context, builder, result, made)

    return result(items, indices), emit


def _selections(items: Any, blank: Any, rise: int, distinct: bool) -> Any:
    """Stands for the tuples, as long as `blank`, of items at each allowed choice of positions.

    Each position is at least `rise` past the one before, unless that is negative.
    """


@overload(_selections, strict=False)
def _select(items: Any, blank: Any, rise: Any, distinct: Any) -> Any:
    def selections(items: Any, blank: Any, rise: int, distinct: bool) -> Any:
        pool, found = [item for item in evened(items)], []  # noqa: C416  (`list` takes no text)
        places, depth = tuple_setitem(blank, 0, -1), 0
        while depth >= 0:
            place = places[depth] + 1
            places = tuple_setitem(places, depth, place)
            taken = False
            for earlier in range(depth if distinct else 0):
                taken |= places[earlier] == place
            if place >= len(pool):
                depth -= 1
            elif not taken and depth == len(blank) - 1:
                found.append(_picked(pool, places))
            elif not taken:
                depth += 1
                places = tuple_setitem(places, depth, -1 if rise < 0 else place + rise - 1)
        return found

    return selections


def _blank(size: Any) -> tuple[int, ...] | None:
    """A tuple of the size that a type names. It must be a constant, as it is part of the result."""
    size = size.literal_value if isinstance(size, types.IntegerLiteral) else size
    return (0,) * size if isinstance(size, int) and size > 0 else None


@_overload(itertools.combinations)
def _combinations(iterable: Any, r: Any) -> Any:
    blank = _blank(r)
    return blank and (lambda iterable, r: _selections(iterable, blank, 1, False))


@_overload(itertools.combinations_with_replacement)
def _multisets(iterable: Any, r: Any) -> Any:
    blank = _blank(r)
    return blank and (lambda iterable, r: _selections(iterable, blank, 0, False))


@_overload(itertools.permutations)
def _permutations(iterable: Any, r: Any = None) -> Any:
    blank = _blank(len(iterable) if r is None and isinstance(iterable, types.BaseTuple) else r)
    return blank and (lambda iterable, r=None: _selections(iterable, blank, -1, True))


@_overload(itertools.product)
def _product(a: Any, b: Any = None, c: Any = None, d: Any = None, repeat: Any = None) -> Any:
    def power(a: Any, b: Any = None, c: Any = None, d: Any = None, repeat: Any = None) -> Any:
        return _selections(a, blank, -1, False)

    def pairs(a: Any, b: Any = None, c: Any = None, d: Any = None, repeat: Any = None) -> Any:
        return [(x, y) for x in evened(a) for y in evened(b)]

    def triples(a: Any, b: Any = None, c: Any = None, d: Any = None, repeat: Any = None) -> Any:
        return [(x, y, z) for x, y in itertools.product(a, b) for z in evened(c)]

    def quadruples(a: Any, b: Any = None, c: Any = None, d: Any = None, repeat: Any = None) -> Any:
        return [(w, x, y, z) for w, x, y in itertools.product(a, b, c) for z in evened(d)]

    if b is None:
        blank = _blank(1 if repeat is None else repeat)
        return blank and power
    return (
        None if repeat is not None else pairs if c is None else triples if d is None else quadruples
    )


@_overload(itertools.chain)
def _chain(a: Any, b: Any, c: Any = None) -> Any:
    def two(a: Any, b: Any, c: Any = None) -> Any:
        return [x for x in evened(a)] + [x for x in evened(b)]  # noqa: C416

    return two if c is None else lambda a, b, c=None: itertools.chain(itertools.chain(a, b), c)


@_overload(itertools.pairwise)
def _pairwise(iterable: Any) -> Any:
    def pairwise(iterable: Any) -> Any:
        items = [item for item in evened(iterable)]  # noqa: C416
        return [(items[at - 1], items[at]) for at in range(1, len(items))]

    return pairwise
