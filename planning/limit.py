"""How long an algorithm may run, and why it stopped."""

import enum
import math
import numbers
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, repr=False)
class Limit:
    """A budget. The first part to run out stops the algorithm. Compile time is not counted.

    >>> Limit(seconds=0.5, simulations=10_000)
    Limit(seconds=0.5, simulations=10000)
    """

    seconds: float | None = None
    simulations: int | None = None
    depth: int | None = None
    nodes: int | None = None
    iterations: int | None = None
    episodes: int | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            real = isinstance(value, numbers.Real) and not isinstance(value, bool)
            if not real or not 0 < value < math.inf:
                raise ValueError(f"Limit: {name} must be a positive number, not {value!r}")
            if name != "seconds":
                if value != int(value):
                    raise ValueError(f"Limit: {name} must be a whole number, not {value!r}")
                object.__setattr__(self, name, min(int(value), 1 << 62))

    def given(self) -> dict[str, float]:
        """The parts that are set."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def __repr__(self) -> str:
        return f"Limit({', '.join(f'{name}={value}' for name, value in self.given().items())})"


class Stop(enum.StrEnum):
    """Why an algorithm stopped. A part of a `Limit` that ran out gives its own name."""

    CONVERGED = "converged"
    """The error bound reached the tolerance."""
    PROVEN = "proven"
    """A search found the exact value."""
    PRECISION = "precision"
    """Floating point allows no further progress."""
    FINISHED = "finished"
    """A match played all of its games, or a comparison ran all of its cells."""
    MEMORY = "memory"
    INTERRUPTED = "interrupted"
    SECONDS = "seconds"
    SIMULATIONS = "simulations"
    DEPTH = "depth"
    NODES = "nodes"
    ITERATIONS = "iterations"
    EPISODES = "episodes"
    STEPS = "steps"

    def __repr__(self) -> str:
        return repr(self.value)
