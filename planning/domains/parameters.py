"""Checks of a domain's parameters and states. Domains compile without bounds checks."""

import math
import numbers
from typing import Any


def check_whole(name: str, value: Any, low: int, high: int) -> None:
    """Refuse anything but an integer from `low` to `high`."""
    if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")


def check_real(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse anything but a finite number from `low` to `high`."""
    if not (
        isinstance(value, numbers.Real) and math.isfinite(value) and low <= float(value) <= high
    ):
        span = f" from {low:g} to {high:g}" if math.isfinite(low) else ""
        raise ValueError(f"{name} must be a finite number{span}, not {value!r}")


def set_reals(model: Any, *names: str, low: float = -math.inf, high: float = math.inf) -> None:
    """Check parameters and store them as floats, so that 1 and 1.0 share their compiled code."""
    for name in names:
        check_real(name, getattr(model, name), low, high)
        object.__setattr__(model, name, float(getattr(model, name)))
