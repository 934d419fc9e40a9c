"""Short float32 vectors: NumPy arrays in the interpreter, and SIMD registers in a kernel.

LLVM will not by itself keep a row of sums in registers across a loop, which is all that a small
neural network does. Vectors take +, -, * and / with each other and with numbers.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.typing import templates
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from planning.compiler.marks import compiles_as, options
from planning.compiler.struct import Struct

Vector = Any

CHUNK = 16
"""The floats in a cache line, and in the widest register."""

_LOG2_E = 1.4426950408889634
_ROUNDING = 1.5 * 2**23  # adding this to a float32 leaves the nearest integer in its lowest bits
_FLOAT, _WORD, _INDEX = ir.FloatType(), ir.IntType(64), ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.chunk = ir.VectorType(_FLOAT, min(width, CHUNK))
        self.chunks = width // self.chunk.count
        super().__init__(f"vector of {width}")

    def parts(self, context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
        """The chunks of a vector, or of a number put in every lane."""
        if kind == self:
            return list(cgutils.unpack_tuple(builder, value, self.chunks))
        number = context.cast(builder, value, kind, types.float32)
        one = builder.insert_element(self.chunk(ir.Undefined), number, _INDEX(0))
        everywhere = ir.VectorType(_INDEX, self.chunk.count)(None)
        return [builder.shuffle_vector(one, one, everywhere)] * self.chunks

    def places(self, context: Any, builder: Any, sig: Any, args: Any) -> list[Any]:
        """Where the chunks lie, for the arguments (lanes, array, index)."""
        data = context.make_array(sig.args[1])(context, builder, args[1]).data
        start = builder.gep(data, [context.cast(builder, args[2], sig.args[2], types.int64)])
        start = builder.bitcast(start, self.chunk.as_pointer())
        return [builder.gep(start, [_WORD(part)]) for part in range(self.chunks)]


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        # One long vector would be split into single floats unless its length were a power of two.
        super().__init__(manager, kind, ir.ArrayType(kind.chunk, kind.chunks))


def _shared_type(*kinds: Any) -> _VectorType | None:
    vectors = {kind for kind in kinds if not isinstance(kind, (types.Float, types.Integer))}
    kind = vectors.pop() if len(vectors) == 1 else None
    return kind if isinstance(kind, _VectorType) else None


def _by_lane(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        sides = [
            sig.return_type.parts(context, builder, *side)
            for side in zip(sig.args, args, strict=True)
        ]
        return cgutils.pack_array(builder, [emit(builder, *p) for p in zip(*sides, strict=True)])

    return lower


def _define(operation: Any, instruction: str) -> None:
    class Template(templates.AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            kind = _shared_type(*args)
            return kind(*args) if kind is not None else None

    lower = _by_lane(lambda builder, x, y: getattr(builder, instruction)(x, y, flags=["contract"]))
    templates.infer_global(operation)(Template)
    for sides in (_VectorType,) * 2, (_VectorType, types.Number), (types.Number, _VectorType):
        imputils.lower_builtin(operation, *sides)(lower)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _plus(builder: Any, x: Any, y: Any) -> Any:
    return builder.fadd(x, y, flags=["contract"])


def _larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _lane_by_lane(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, x, y: (x(x, y), _by_lane(emit)))


@compiles_as(
    _lane_by_lane(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y))
)
def minimum(vector: Vector, other: Any) -> Vector:
    """The smaller in each lane."""
    return np.minimum(vector, other)


@compiles_as(_lane_by_lane(_larger))
def maximum(vector: Vector, other: Any) -> Vector:
    """The larger in each lane."""
    return np.maximum(vector, other)


def _reduction(combine: Callable[..., Any]) -> Any:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        parts = sig.args[0].parts(context, builder, sig.args[0], args[0])
        whole = functools.reduce(functools.partial(combine, builder), parts)
        while whole.type.count > 1:
            half = ir.VectorType(_INDEX, whole.type.count // 2)
            picks = [half(list(range(at, at + half.count))) for at in (0, half.count)]
            whole = combine(builder, *[builder.shuffle_vector(whole, whole, p) for p in picks])
        return builder.fpext(builder.extract_element(whole, _INDEX(0)), ir.DoubleType())

    return intrinsic(lambda typing, vector: (types.float64(vector), lower))


@compiles_as(_reduction(_plus))
def lane_sum(vector: Vector) -> float:
    """The sum of the lanes."""
    return float(vector.sum())


@compiles_as(_reduction(_larger))
def lane_max(vector: Vector) -> float:
    """The largest lane."""
    return float(vector.max())


@intrinsic
def _load(typing: Any, lanes: Any, array: Any, at: Any) -> Any:
    kind = _VectorType(lanes.members["width"])

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        places = kind.places(context, builder, sig, args)
        return cgutils.pack_array(builder, [builder.load(place, align=4) for place in places])

    return kind(lanes, array, at), emit


@intrinsic
def _store(typing: Any, lanes: Any, array: Any, at: Any, value: Any) -> Any:
    kind = _VectorType(lanes.members["width"])

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        parts = kind.parts(context, builder, value, args[3])
        for part, place in zip(parts, kind.places(context, builder, sig, args), strict=True):
            builder.store(part, place, align=4)
        return context.get_dummy_value()

    return types.none(lanes, array, at, value), emit


@dataclass
class Lanes(Struct):
    """The width of some vectors: 8, or a multiple of `CHUNK`."""

    width: Final[int]


@compiles_as(_load)
def load(lanes: Lanes, array: NDArray[Any], at: int) -> Vector:
    """The vector that starts at an index of a flat, contiguous array."""
    return array[at : at + lanes.width].copy()


@compiles_as(_store)
def store(lanes: Lanes, array: NDArray[np.float32], at: int, value: Any) -> None:
    """Write a vector, or one number to every lane."""
    array[at : at + lanes.width] = value


@intrinsic
def _append_nonzero(
    typing: Any, values: Any, labels: Any, out_values: Any, out_labels: Any, count: Any
) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        chunk, end = values.chunk, args[4]
        flags = ir.VectorType(ir.IntType(1), chunk.count)
        compress = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(chunk, [chunk, flags, chunk]),
            f"llvm.experimental.vector.compress.v{chunk.count}f32",
        )
        outs = [context.make_array(sig.args[n])(context, builder, args[n]).data for n in (2, 3)]
        sides = [values.parts(context, builder, values, side) for side in args[:2]]
        for parts in zip(*sides, strict=True):
            kept = builder.fcmp_unordered("!=", parts[0], chunk(None))
            for part, out in zip(parts, outs, strict=True):
                place = builder.bitcast(builder.gep(out, [end]), chunk.as_pointer())
                builder.store(builder.call(compress, [part, kept, chunk(ir.Undefined)]), place, 4)
            bits = builder.zext(builder.bitcast(kept, ir.IntType(chunk.count)), _WORD)
            end = builder.add(end, builder.ctpop(bits))
        return end

    return types.int64(values, labels, out_values, out_labels, types.int64), emit


@compiles_as(_append_nonzero)
def append_nonzero(
    values: Vector, labels: Vector, out_values: Any, out_labels: Any, count: int
) -> int:
    """Write the values that are not zero, and their labels, from `count` on. Gives the new count.

    Labels may be any 32-bit numbers. Up to `CHUNK` elements after the last are overwritten.
    """
    kept = np.flatnonzero(values)
    out_values[count : count + len(kept)] = values[kept]
    out_labels[count : count + len(kept)] = labels[kept]
    return count + len(kept)


@intrinsic
def _times_matrix(typing: Any, vector: Any, array: Any, at: Any) -> Any:
    half = CHUNK // 2

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def pick(source: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(source, source, ir.VectorType(_INDEX, len(lanes))(lanes))

        # A chunk of the matrix is two rows. Four running sums keep the multipliers busy.
        parts, sums = vector.parts(context, builder, vector, args[0]), []
        places = _VectorType(CHUNK * half * vector.chunks).places(context, builder, sig, args)
        for number, place in enumerate(places):
            part, row = divmod(2 * number, CHUNK)
            scales = pick(parts[part], [row] * half + [row + 1] * half)
            sums.append(builder.fmul(scales, builder.load(place, align=4), flags=["contract"]))
            if len(sums) > 4:
                sums.append(_plus(builder, sums.pop(0), sums.pop()))
        whole = _plus(builder, _plus(builder, *sums[:2]), _plus(builder, *sums[2:]))
        halves = [pick(whole, list(range(start, start + half))) for start in (0, half)]
        return cgutils.pack_array(builder, [_plus(builder, *halves)])

    return _VectorType(half)(vector, array, at), emit


@compiles_as(_times_matrix)
def times_matrix(vector: Vector, array: NDArray[np.float32], at: int) -> Vector:
    """A vector of whole chunks, times the matrix of 8 columns that starts at an index."""
    return vector @ array[at : at + 8 * len(vector)].reshape(-1, 8)


@options(inline=True)
def sigmoid(vector: Vector) -> Vector:
    """1 / (1 + exp(-x)) to four decimals, by a Padé approximant of tanh(x / 2)."""
    x = minimum(maximum(vector, -9.9), 9.9)
    square = x * x
    above = x * (1 / 4 + square * (5 / 624 + square * (1 / 22880 + square * (1 / 34594560))))
    return 0.5 + above / (1.0 + square * (3 / 26 + square * (5 / 3432 + square * (1 / 308880))))


@options(inline=True)
def exp(vector: Vector) -> Vector:
    """e to the power of lanes up to 80, which count as -60 if less, to five digits."""
    power = maximum(vector, -60.0) * _LOG2_E
    whole = power + _ROUNDING
    x = power - (whole - _ROUNDING)
    square = x * x
    above_linear = (0.2402372 + x * 0.0559173) + square * 0.0096005
    return _times_two_to((1.0 + x * 0.6931219) + square * above_linear, whole)


def _add_to_exponent(builder: Any, x: Any, whole: Any) -> Any:
    bits = ir.VectorType(_INDEX, x.type.count)
    shifted = builder.shl(builder.bitcast(whole, bits), bits([23] * bits.count))
    return builder.bitcast(builder.add(builder.bitcast(x, bits), shifted), x.type)


@compiles_as(_lane_by_lane(_add_to_exponent))
def _times_two_to(vector: Vector, whole: Vector) -> Vector:
    """`whole` holds the exponents plus `_ROUNDING`."""
    return np.ldexp(vector, (whole - _ROUNDING).astype(np.int32))


def aligned_zeros(size: int) -> NDArray[np.float32]:
    """An array that starts on a cache line, so that no chunk straddles two."""
    room = np.zeros(size + CHUNK, np.float32)
    start = -room.__array_interface__["data"][0] // room.itemsize % CHUNK
    return room[start : start + size]
