"""Seeds and random numbers. One seed gives one stream, compiled or interpreted."""

import numbers

import numpy as np

from planning.compiler.primitives import uniform

__all__ = ["Seed", "below", "make_rng", "spawn_seeds", "uniform"]

Seed = int | np.random.SeedSequence | np.random.Generator | None
"""A non-negative integer, a seed sequence, a generator to draw a seed from, or None for entropy."""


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


def spawn_seeds(seed: Seed, count: int) -> list[np.random.SeedSequence]:
    """Independent seeds for `count` workers. The first n do not depend on `count`."""
    root = _sequence(seed)
    return [
        np.random.SeedSequence(root.entropy, spawn_key=(*root.spawn_key, index))
        for index in range(count)
    ]


def below(rng: np.random.Generator, count: int) -> int:
    """A random integer from 0 up to `count`."""
    return int(uniform(rng) * count)
