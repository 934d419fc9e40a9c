"""Limits, clocks, progress and Ctrl-C, for every algorithm.

A kernel calls `budget.spend` as it works. About every 10 ms that steps back into the interpreter,
which runs signal handlers, reads the clock and reports progress. Kernels therefore need not be
resumable, and may recurse.
"""

import _signal  # type: ignore[import-not-found]  # `signal` wraps these calls in slow enum lookups
import functools
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from planning.compiler import Struct, compile_clock, in_python, options
from planning.compiler.primitives import atomic_load
from planning.errors import ConvergenceWarning, warn
from planning.limit import Limit, Stop

T = TypeVar("T")

UNLIMITED = 1 << 62
_SIGINT = int(signal.SIGINT)
_POLL_SECONDS = 0.01
_REPORT_SECONDS = 0.1
_SECOND_PRESS_SECONDS = 1.0


class Progress(NamedTuple):
    """What a `progress` callback is given, about ten times a second. Return True to stop."""

    seconds: float
    done: int
    total: int | None
    unit: str
    details: Mapping[str, Any]
    """The algorithm's own figures, such as its bounds or its depth."""


ProgressOption = bool | Callable[[Progress], object]
"""True draws a bar on standard error, if that is a terminal."""


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads are kept, as starting one takes a while. A fork inherits none, so it has its own."""
    return ThreadPoolExecutor(1 << 12, thread_name_prefix="plyward")


def side_by_side(work: Callable[[int], T], count: int) -> list[T]:
    """`work(number)` on `count` threads, of which this is number 0. All have ended on return."""
    others = [_pool(os.getpid()).submit(work, number) for number in range(1, count)]
    try:
        return [work(0), *[other.result() for other in others]]
    except BaseException:
        wait(others)
        raise


class Budget(Struct):
    """One run's account. Enter it with `with`, then spend from it in kernels or in Python.

    `unit` is what `spend` counts. If it names a part of `limit`, that part is enforced here, as
    `seconds` always is. `also` names the other parts that the algorithm enforces itself. Spend in
    small, even amounts, since the pace so far decides when the clock is next read.
    """

    python_only = ("allowed", "finish", "in_threads", "resume_from", "seconds", "stop", "total")
    _last_press = -math.inf

    def __init__(
        self,
        algorithm: str,
        limit: Limit | None,
        unit: str,
        also: Collection[str] = (),
        progress: ProgressOption = False,
        details: Callable[[], Mapping[str, Any]] = dict,
        cancel: threading.Event | None = None,
    ) -> None:
        if not isinstance(limit, Limit | None):
            raise TypeError(
                f"limit must be a planning.Limit, such as Limit(seconds=1), not {limit!r}"
            )
        self._limits = limit.given() if limit else {}
        for name in self._limits:
            if name not in ("seconds", unit, *also):
                usable = ", ".join(p for p in ("seconds", unit, *also) if hasattr(Limit, p))
                raise ValueError(f"{algorithm} cannot be limited by {name}: use {usable}")
        self.done = 0
        self.due = 1
        self.halt = np.zeros(1, np.int32)
        self._algorithm, self._unit, self._progress, self._details = (
            algorithm,
            unit,
            progress,
            details,
        )
        self._cancel = cancel
        self._cap = self.allowed(unit)
        self._reasons: list[Stop] = []
        self._family = [self]
        self._bar: Any = None
        self._previous_handler: Any = None
        self._stride = 1
        self._polled = self._reported = 0.0
        self._polled_done = 0
        self._began = time.perf_counter() - compile_clock.seconds

    @options(inline=True)
    def spend(self, amount: int) -> bool:
        """Count work that is done, and say whether the algorithm must now stop."""
        self.done += amount
        if self.done >= self.due:
            return self.poll()
        return self.halted()

    def halted(self) -> bool:
        """Whether a stop has been called, by any thread."""
        return atomic_load(self.halt, 0) != 0  # type: ignore[no-any-return]

    @in_python
    def poll(self) -> bool:
        """Read the clock now, and say whether the algorithm must stop."""
        now = self.seconds
        left = self._limits.get("seconds", math.inf) - now
        if left <= 0:
            self.finish(Stop.SECONDS)
        if self._cancel is not None and self._cancel.is_set():
            self.finish(Stop.INTERRUPTED)
        if self._progress and now - self._reported >= _REPORT_SECONDS:
            self._report(now)
        pace = (self.done - self._polled_done) / max(now - self._polled, 1e-9)
        pause = min(_POLL_SECONDS, max(left / 3, 5e-5))
        self._stride = max(1, min(int(pace * pause), 16 * self._stride))
        self._polled, self._polled_done = now, self.done
        self.due = min(self.done + self._stride, self._cap)
        return self.done >= self._cap or self.halted()

    @property
    def seconds(self) -> float:
        """Time so far, compilation apart."""
        return time.perf_counter() - compile_clock.seconds - self._began

    @property
    def stop(self) -> Stop | None:
        """Why the run must stop, if it must."""
        if self._reasons:
            return self._reasons[0]
        return Stop(self._unit) if self.done >= self._cap else None

    def total(self) -> int:
        """The work of all threads, as of when each last read the clock."""
        return (
            sum(getattr(budget, "done", 0) for budget in self._family)
            if self._family
            else self.done
        )

    def resume_from(self, done: int) -> None:
        """Count work that an earlier run did."""
        self.done = self._polled_done = done

    def allowed(self, part: str) -> int:
        """A counted part of the limit, or `UNLIMITED`."""
        return int(self._limits.get(part, UNLIMITED))

    def finish(self, reason: Stop) -> None:
        """Stop every thread of the run. The first reason given stands."""
        self._reasons.append(reason)
        self.halt[0] = 1

    def in_threads(self, count: int, work: Callable[[int, "Budget"], T]) -> list[T]:
        """Run `work(number, budget)` on `count` threads, which share what is left evenly.

        Number 0 runs on this thread. `done` is afterwards the sum over all of them.
        """
        if count == 1:
            return [work(0, self)]
        spent, left = self.done, self._cap - self.done
        began = self._began + compile_clock.seconds  # each thread has its own compile clock
        shares = [object.__new__(Budget) for _ in range(count)]
        self._family += shares

        def run(number: int) -> T:
            share = shares[number]
            vars(share).update(vars(self), done=0, due=1, _polled_done=0, _stride=1)
            share._cap = left // count + (number < left % count)
            share._progress = number == 0 and self._progress
            share._began = began - compile_clock.seconds
            try:
                return work(number, share)
            except BaseException:
                self.finish(Stop.INTERRUPTED)
                raise

        try:
            return side_by_side(run, count)
        finally:
            del self._family[1:]
            self._bar = getattr(shares[0], "_bar", self._bar)
            self.done = spent + sum(getattr(share, "done", 0) for share in shares)

    def _report(self, now: float) -> None:
        self._reported = now
        done, total = self.total(), self._limits.get(self._unit)
        if callable(self._progress):
            report = Progress(now, done, total and int(total), self._unit, self._details())  # type: ignore[arg-type]
            if self._progress(report) is True:
                self.finish(Stop.INTERRUPTED)
        elif sys.stderr.isatty():
            if self._bar is None:
                from tqdm import tqdm

                self._bar = tqdm(
                    desc=self._algorithm,
                    total=total,
                    unit=f" {self._unit}",
                    unit_scale=True,
                    leave=False,
                )
            self._bar.set_postfix(self._details(), refresh=False)
            self._bar.update(done - self._bar.n)

    def __enter__(self) -> Self:
        # A program that has its own handler has decided what Ctrl-C means.
        main = threading.current_thread() is threading.main_thread()
        if main and _signal.getsignal(_SIGINT) is signal.default_int_handler:
            self._previous_handler = _signal.signal(_SIGINT, self._on_ctrl_c)
        return self

    def _on_ctrl_c(self, *_: object) -> None:
        now, before = time.monotonic(), Budget._last_press
        Budget._last_press = now
        if compile_clock.running or self.halted() or now - before < _SECOND_PRESS_SECONDS:
            raise KeyboardInterrupt
        self._pressed = True
        self.finish(Stop.INTERRUPTED)

    _pressed = False

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._previous_handler is not None:
            _signal.signal(_SIGINT, self._previous_handler)
        if self._bar is not None:
            self._bar.close()
        self._family.clear()  # a cycle would keep the run's arrays alive
        self._details = dict
        if self._pressed and error_type is None:
            warn(
                f"{self._algorithm} was interrupted, and gives its best answer so far; "
                "press Ctrl-C twice to stop the program",
                ConvergenceWarning,
            )
