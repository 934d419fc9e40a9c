"""Seeds and random numbers. One seed gives one stream, compiled or interpreted."""

import numbers
from dataclasses import dataclass

import numpy as np

from planning.compiler import Struct, options
from planning.compiler.primitives import mix, shift_right, uniform, wrap

__all__ = [
    "Dice",
    "Seed",
    "below",
    "make_rng",
    "next_bits",
    "spawn_seeds",
    "stream_seed",
    "uniform",
]

Seed = int | np.random.SeedSequence | np.random.Generator | None
"""A non-negative integer, a seed sequence, a generator to draw a seed from, or None for entropy."""

_GOLDEN = wrap(0x9E3779B97F4A7C15)


def _sequence(seed: Seed) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return seed
    if isinstance(seed, np.random.Generator):
        return np.random.SeedSequence(seed.integers(1 << 63, size=2).tolist())
    if seed is not None and (not isinstance(seed, numbers.Integral) or seed < 0):
        raise ValueError(f"seed must be a non-negative integer, a generator or None, not {seed!r}")
    return np.random.SeedSequence(seed)


def make_rng(seed: Seed) -> np.random.Generator:
    """The generator that kernels take, and that models' sampling methods are given."""
    return np.random.Generator(np.random.SFC64(_sequence(seed)))


def stream_seed(seed: Seed, *key: int) -> np.random.SeedSequence:
    """The seed of one of many independent streams, which are named by numbers."""
    root = _sequence(seed)
    return np.random.SeedSequence(root.entropy, spawn_key=(*root.spawn_key, *key))


def spawn_seeds(seed: Seed, count: int) -> list[np.random.SeedSequence]:
    """Independent seeds for `count` workers. The first n do not depend on `count`."""
    root = _sequence(seed)
    return [stream_seed(root, index) for index in range(count)]


def below(rng: np.random.Generator, count: int) -> int:
    """A random integer from 0 up to `count`."""
    return int(uniform(rng) * count)


def next_bits(bits: int) -> int:
    """Knuth's congruential generator, for inner loops: it stays in a register. Use its top bits."""
    return wrap(bits * 6364136223846793005 + 1442695040888963407)


@dataclass
class Dice(Struct):
    """SplitMix64. One integer, unlike a NumPy generator, costs nothing to pass in or to save."""

    count: int

    @options(inline=True)
    def bits(self) -> int:
        self.count = wrap(self.count + _GOLDEN)
        return mix(self.count)

    def uniform(self) -> float:
        return shift_right(self.bits(), 11) * 2.0**-53

    def below(self, count: int) -> int:
        """A random integer from 0 up to `count`, which is under 2**31."""
        return shift_right(self.bits(), 32) * count >> 32
