"""Single machine operations, each with its meaning in Python and its compiled form.

Bitboards are signed 64-bit integers in both. Where a result can pass bit 62, `wrap` it and shift
it with `shift_right`, and the two agree bit for bit.
"""

import struct
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from planning.compiler.marks import compiles_as

_MASK = (1 << 64) - 1
_WORD = ir.IntType(64)
_MIX_OFFSET = 0x9E3779B97F4A7C15
_MIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_atomic = threading.Lock()


def _on_words(emit: Callable[..., Any]) -> Any:
    """An intrinsic from one or two integers to an integer."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return emit(builder, *args)

    if emit.__code__.co_argcount == 2:
        return intrinsic(lambda typing, x: (types.int64(types.int64), lower))
    return intrinsic(lambda typing, x, y: (types.int64(types.int64, types.int64), lower))


@compiles_as(_on_words(lambda builder, x: x))
def wrap(x: int) -> int:
    """The low 64 bits of `x`, as a signed integer."""
    return ((int(x) + (1 << 63)) & _MASK) - (1 << 63)


@compiles_as(_on_words(lambda builder, x, count: builder.lshr(x, count)))
def shift_right(x: int, count: int) -> int:
    """Shift 64 bits right by 0 to 63, bringing in zeros."""
    return wrap((int(x) & _MASK) >> count)


@compiles_as(_on_words(lambda builder, x: builder.ctpop(x)))
def popcount(x: int) -> int:
    """How many of the 64 bits are set."""
    return (int(x) & _MASK).bit_count()


@compiles_as(_on_words(lambda builder, x: builder.cttz(x, cgutils.false_bit)))
def lowest_bit(x: int) -> int:
    """The index of the lowest set bit, or 64 if there is none."""
    return (int(x) & -int(x)).bit_length() - 1 if x else 64


@compiles_as(
    _on_words(lambda builder, x: builder.sub(_WORD(63), builder.ctlz(x, cgutils.false_bit)))
)
def highest_bit(x: int) -> int:
    """The index of the highest set bit, or -1 if there is none."""
    return (int(x) & _MASK).bit_length() - 1


@compiles_as(_on_words(lambda builder, x: builder.bswap(x)))
def swap_bytes(x: int) -> int:
    """The eight bytes in reverse order."""
    return int.from_bytes((int(x) & _MASK).to_bytes(8, "little"), "big", signed=True)


@compiles_as(_on_words(lambda builder, x: builder.bitreverse(x)))
def reverse_bits(x: int) -> int:
    """The 64 bits in reverse order."""
    return wrap(int(f"{int(x) & _MASK:064b}"[::-1], 2))


def _recast(source: Any, target: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return intrinsic(lambda typing, x: (target(source), lower))


@compiles_as(_recast(types.float64, types.int64))
def float_bits(x: float) -> int:
    """The bits of a float. Non-negative floats keep their order."""
    return int(struct.unpack("q", struct.pack("d", x))[0])


@compiles_as(_recast(types.int64, types.float64))
def bits_float(x: int) -> float:
    """The float with these bits."""
    return float(struct.unpack("d", struct.pack("q", x))[0])


def emit_mix(builder: Any, x: Any) -> Any:
    """The code of `mix`."""
    x = builder.add(x, _WORD(_MIX_OFFSET))
    for shift, factor in _MIX_ROUNDS:
        x = builder.mul(builder.xor(x, builder.lshr(x, _WORD(shift))), _WORD(factor))
    return builder.xor(x, builder.lshr(x, _WORD(31)))


@compiles_as(_on_words(emit_mix))
def mix(x: int) -> int:
    """Scramble 64 bits one to one: the SplitMix64 finaliser."""
    x = (int(x) + _MIX_OFFSET) & _MASK
    for shift, factor in _MIX_ROUNDS:
        x = ((x ^ x >> shift) * factor) & _MASK
    return wrap(x ^ x >> 31)


def _generator_words(context: Any, builder: Any, kind: Any, rng: Any, count: int) -> list[Any]:
    """Pointers into an SFC64 generator: four words of state, then one of buffered bits."""
    bits = cgutils.create_struct_proxy(kind)(context, builder, rng).bit_generator
    bits_kind = types.NumPyRandomBitGeneratorType("NumPyRandomBitGeneratorType")
    address = cgutils.create_struct_proxy(bits_kind)(context, builder, bits).state_address
    state = builder.inttoptr(address, _WORD.as_pointer())
    return [builder.gep(state, [_WORD(index)]) for index in range(count)]


@intrinsic
def _uniform(typing: Any, rng: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        slots = _generator_words(context, builder, rng, args[0], 4)
        a, b, c, counter = (builder.load(slot) for slot in slots)
        drawn = builder.add(builder.add(a, b), counter)
        rotated = builder.or_(builder.shl(c, _WORD(24)), builder.lshr(c, _WORD(40)))
        builder.store(builder.xor(b, builder.lshr(b, _WORD(11))), slots[0])
        builder.store(builder.add(c, builder.shl(c, _WORD(3))), slots[1])
        builder.store(builder.add(rotated, drawn), slots[2])
        builder.store(builder.add(counter, _WORD(1)), slots[3])
        fraction = builder.sitofp(builder.lshr(drawn, _WORD(11)), ir.DoubleType())
        return builder.fmul(fraction, fraction.type(2.0**-53))

    return types.float64(rng), emit


@compiles_as(_uniform)
def uniform(rng: np.random.Generator) -> float:
    """`rng.random()`, inlined. In a kernel, `rng` must be SFC64, as `make_rng` gives."""
    return rng.random()


@intrinsic
def _restart(typing: Any, rng: Any, key: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        *slots, buffered = _generator_words(context, builder, rng, args[0], 5)
        word = args[1]
        for slot in slots:
            word = emit_mix(builder, word)
            builder.store(word, slot)
        builder.store(_WORD(0), buffered)
        return context.get_dummy_value()

    return types.none(rng, types.int64), emit


@compiles_as(_restart)
def restart(rng: np.random.Generator, key: int) -> None:
    """Put an SFC64 generator at the start of the stream that belongs to a 64-bit key."""
    words = []
    for _ in range(4):
        key = mix(key)
        words.append(key & _MASK)
    fresh = {"state": {"state": np.array(words, np.uint64)}, "has_uint32": 0, "uinteger": 0}
    rng.bit_generator.state = {"bit_generator": "SFC64", **fresh}


def _element(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    array = context.make_array(sig.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


@intrinsic
def _atomic_load(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        cell = _element(context, builder, sig, args)
        return builder.load_atomic(cell, "acquire", array.dtype.bitwidth // 8)

    return array.dtype(array, types.int64), emit


@intrinsic
def _atomic_store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        cell = _element(context, builder, sig, args)
        builder.store_atomic(args[2], cell, "release", array.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(array, types.int64, array.dtype), emit


@intrinsic
def _atomic_add(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        operation = "fadd" if isinstance(array.dtype, types.Float) else "add"
        return builder.atomic_rmw(
            operation, _element(context, builder, sig, args), args[2], "acq_rel"
        )

    return array.dtype(array, types.int64, array.dtype), emit


@intrinsic
def _compare_and_swap(typing: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        cell = _element(context, builder, sig, args)
        return builder.extract_value(
            builder.cmpxchg(cell, args[2], args[3], "acq_rel", "acquire"), 1
        )

    return types.boolean(array, types.int64, array.dtype, array.dtype), emit


@intrinsic
def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        small = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, small, small, small])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        cell = builder.bitcast(_element(context, builder, sig, args), cgutils.voidptr_t)
        builder.call(fetch, [cell, small(0), small(3), small(1)])
        return context.get_dummy_value()

    return types.none(array, types.int64), emit


@intrinsic
def _short_dot(typing: Any, one: Any, start: Any, other: Any, other_start: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        vector, bits = ir.VectorType(ir.DoubleType(), 8), ir.VectorType(cgutils.bool_t, 8)
        load = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector, [cgutils.voidptr_t, bits, vector]),
            "llvm.masked.load.v8f64.p0",
        )
        add_up = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector.element, [vector.element, vector]),
            "llvm.vector.reduce.fadd.v8f64",
        )
        rows = [
            builder.gep(
                context.make_array(sig.args[at])(context, builder, args[at]).data, [args[at + 1]]
            )
            for at in (0, 2)
        ]
        total, byte = cgutils.alloca_once_value(builder, vector(None)), cgutils.int8_t
        every = builder.sub(builder.shl(_WORD(1), args[4]), _WORD(1))
        with cgutils.for_range_slice(builder, _WORD(0), args[4], _WORD(8)) as (at, _):
            mask = builder.bitcast(builder.trunc(builder.lshr(every, at), byte), bits)
            x, y = (
                builder.call(
                    load,
                    [
                        builder.bitcast(builder.gep(row, [at]), cgutils.voidptr_t),
                        mask,
                        vector(None),
                    ],
                )
                for row in rows
            )
            product = builder.fmul(x, y, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        return builder.call(
            add_up, [vector.element(-0.0), builder.load(total)], fastmath=["reassoc"]
        )

    return types.float64(one, types.int64, other, types.int64, types.int64), emit


@compiles_as(_short_dot)
def short_dot(
    one: NDArray[Any], start: int, other: NDArray[Any], other_start: int, count: int
) -> float:
    """The dot product of two runs of up to 63 doubles, with no loop for the last few."""
    return float(one[start : start + count] @ other[other_start : other_start + count])


@intrinsic
def _present(typing: Any, value: Any) -> Any:
    kind = value.type if isinstance(value, types.Optional) else value

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        context.nrt.incref(builder, kind, args[0])
        return args[0]

    return (kind(kind), emit) if kind != types.none else None


@compiles_as(_atomic_load)
def atomic_load(array: NDArray[Any], index: int) -> Any:
    """Read an element of a contiguous array that another thread may be writing."""
    return array.item(index)


@compiles_as(_atomic_store)
def atomic_store(array: NDArray[Any], index: int, value: float) -> None:
    """Write an element, after all of this thread's earlier writes."""
    array.flat[index] = value


@compiles_as(_atomic_add)
def atomic_add(array: NDArray[Any], index: int, value: float) -> Any:
    """Add to an element in one step, and give its earlier value."""
    with _atomic:
        before = array.item(index)
        array.flat[index] = before + value
        return before


@compiles_as(_compare_and_swap)
def compare_and_swap(array: NDArray[Any], index: int, expected: int, value: int) -> bool:
    """Set an integer element to `value` if it holds `expected`, and say whether it did."""
    with _atomic:
        if array.item(index) != expected:
            return False
        array.flat[index] = value
        return True


@compiles_as(_prefetch)
def prefetch(array: NDArray[Any], index: int) -> None:
    """Start loading the element at this flat index into the cache."""


@compiles_as(_present)
def present(value: Any) -> Any:
    """A value that may have been None earlier, but is not now."""
    return value
