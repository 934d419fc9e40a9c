"""What the parts of one solve share, and what they hand back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, SupportsInt, TypeVar

from planning.budget import UNLIMITED, Budget
from planning.limit import Stop
from planning.mdp.rows import Floats, Ints
from planning.solvers.worker import Worker

T = TypeVar("T")


class Answer(NamedTuple):
    """Player 0's values, a row for each state, and how far any value may be from the truth.

    Under the average criterion the values are gains.
    """

    values: Floats
    policy: Ints
    bound: float
    bias: Floats | None = None


class Halted(Exception):  # noqa: N818
    """The budget ran out in a step that is of no use unless it is finished."""


class Unbounded(Exception):  # noqa: N818
    """A state's total reward has no finite value."""

    def __init__(self, state: SupportsInt, why: str) -> None:
        self.state, self.why = int(state), why


@dataclass
class Tally:
    """How a solve is going."""

    iterations: int = 0
    residual: float = math.inf
    methods: list[str] = field(default_factory=list)
    live: Any = None
    """The iteration that a kernel is running now, if any."""

    def show(self) -> dict[str, float]:
        """The figures for a progress report."""
        run = self.live
        if run is None:
            return {"iterations": self.iterations, "residual": self.residual}
        return {"iterations": max(self.iterations, run.backups), "residual": run.high - run.low}


@dataclass
class Job:
    """A method, and the account that it runs on."""

    budget: Budget
    method: str
    threads: int | None
    tally: Tally
    max_iterations: int = UNLIMITED
    worker: Worker = field(default_factory=Worker)

    def __enter__(self) -> Self:
        self.budget.__enter__()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.worker.close()
        self.budget.__exit__(error_type)

    def aside(self) -> "Job":
        """The job for work that only supports the answer: any method, and no iterations counted."""
        return Job(self.budget, "auto", self.threads, Tally(), worker=self.worker)

    def unstoppable(self) -> "Job":
        """The job for a short step without which there is no answer to give."""
        return Job(Budget("solve", None, "backups"), "auto", self.threads, Tally())

    def count(self, method: str, iterations: int = 0) -> None:
        """Record work by `method`, and stop the run if that was the last iteration allowed."""
        if method not in self.tally.methods:
            self.tally.methods.append(method)
        self.tally.iterations += iterations
        if self.tally.iterations >= self.max_iterations:
            self.budget.finish(Stop.ITERATIONS)

    def iterations_left(self) -> int:
        return max(self.max_iterations - self.tally.iterations, 1)

    def check(self) -> None:
        """Raise `Halted` if the run must stop."""
        if self.budget.halted():
            raise Halted

    def wait_for(self, call: Callable[[], T]) -> T:
        """Run a picklable routine that cannot be interrupted, in a process that can be ended."""
        result: T = self.worker.run(call, self.budget)
        if result is None:
            raise Halted
        return result
