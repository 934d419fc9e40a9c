"""Checks on the numbers that algorithms and domains are given. Kernels check nothing."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def real(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """`value` as a finite float from `low` to `high`. With `above`, `low` itself is refused."""
    usable = isinstance(value, (float, int, numbers.Real)) and not isinstance(value, bool)
    if not (usable and math.isfinite(value) and low <= value <= high) or (above and value == low):
        floor = f"{'above' if above else 'at least'} {low:g}" * (low > -math.inf)
        span = " and ".join(filter(None, [floor, f"at most {high:g}" * (high < math.inf)]))
        raise ValueError(f"{name} must be a {f'number {span}' if span else 'finite number'}, "
                         f"not {value!r:.80}")  # fmt: skip
    return float(value)


def whole(name: str, value: Any, low: int, high: int = 1 << 62) -> int:
    """`value` as an integer from `low` to `high`."""
    usable = isinstance(value, (int, numbers.Integral)) and not isinstance(value, bool)
    if not (usable and low <= value <= high):
        span = f"from {low:,} to {high:,}" if high < 1 << 62 else f"of at least {low}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r:.80}")
    return int(value)


def box(low: ArrayLike, high: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The corners of a finite box that has some width along every axis."""
    least, most = (np.array(corner, np.float64).ravel() for corner in (low, high))
    if not (len(least) == len(most) > 0 and np.isfinite([least, most]).all()):
        raise ValueError(f"low and high must be finite and of one length, not {low!r} and {high!r}")
    if not (least < most).all():
        raise ValueError(f"low must be below high along every axis, not {low!r} and {high!r}")
    return least, most


def set_reals(model: Any, *names: str, low: float = -math.inf, high: float = math.inf) -> None:
    """Check parameters and store them as floats, so that 1 and 1.0 share their compiled code."""
    for name in names:
        object.__setattr__(model, name, real(name, getattr(model, name), low, high))


def set_wholes(model: Any, **ranges: tuple[int, int]) -> None:
    """Check parameters against their (low, high), and store them as Python's own integers."""
    for name, (low, high) in ranges.items():
        object.__setattr__(model, name, whole(name, getattr(model, name), low, high))
