"""Deals a job's items, in batches, to local processes or through any executor."""

import contextlib
import itertools
import queue
import secrets
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

from planning.budget import Budget, ProgressOption
from planning.errors import InterpretedWarning, warn
from planning.limit import Limit, Stop
from planning.parameters import whole
from planning.remote import as_executor, capacity
from plyward.executors import LocalProcesses
from plyward.workers.child import Done, Job
from plyward.workers.process import MAX_WORKERS, Crew, Death, Item, setup_for

_WAIT_SECONDS = 0.02
_LOCAL_BATCH_SECONDS, _REMOTE_BATCH_SECONDS = 0.05, 0.25
_LARGEST_BATCH = 1024
_ALWAYS_SENT_BYTES = 1 << 18
_IDLE_SECONDS = 10.0
_RECOUNT_SECONDS = 5.0
_ATTEMPTS = 3

Judge = Callable[[Death, bool], Any]
"""Given a death, and whether it is the item's second: its answer, or None to run it again."""


@dataclass(frozen=True, kw_only=True, repr=False)
class _Count(Limit):
    games: int | None = None
    cells: int | None = None


class _Account(Budget):
    @property
    def stop(self) -> Stop:
        return self._reasons[0] if self._reasons else Stop.FINISHED


def counted(
    name: str, unit: str, total: int, progress: ProgressOption, details: Callable[[], Any]
) -> Budget:
    """The clock, progress reports and Ctrl-C for so many "games" or "cells"."""
    return _Account(name, _Count(**{unit: total}), unit, (), progress, details)


class Dispatch:
    """Runs `items` of `job`. Enter it with `with`, and call `wait` until all are answered."""

    def __init__(
        self, job: Job, items: Iterable[Item], judge: Judge, workers: int, executor: Executor | None
    ) -> None:
        self._setup, self._judge = setup_for(job, "the work"), judge
        self._sources = deque([iter(items)])
        self._again: deque[Item] = deque()
        self._owed: dict[int, Item] = {}
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._running: dict[Future[Any], tuple[list[Item], float]] = {}
        self._died: set[int] = set()
        self._lost: Counter[int] = Counter()
        self._warned: set[str] = set()
        self._batch, self._key = 1, secrets.token_hex(16)
        self._crew: Crew | None = None
        self._counted, self._unsent = time.monotonic(), 0
        self.interpreted = False
        """Whether a worker found that a model cannot be compiled."""
        workers = whole("workers", workers, 1, MAX_WORKERS)
        if executor is None or isinstance(executor, LocalProcesses):
            self._run_here(workers if executor is None else capacity(executor))
        else:
            self._executor = as_executor(executor)
            self.width = self._unsent = capacity(self._executor)

    def _run_here(self, workers: int) -> None:
        self._crew, self._executor = Crew(self._setup), ThreadPoolExecutor(workers, "plyward")
        self.width = workers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for future in self._running:
            future.cancel()
        if self._crew is not None:
            self._crew.close()
            self._executor.shutdown()
        elif client := getattr(self._executor, "_client", None):
            with contextlib.suppress(Exception):  # Dask cannot cancel a task that has begun
                if client.status == "running":
                    client.run(_dismiss, self._key, callback_timeout=_RECOUNT_SECONDS)
        _dismiss(self._key)  # if the executor's threads are this process's

    def add(self, items: Iterable[Item]) -> None:
        """Queue more items."""
        self._sources.append(iter(items))

    def wait(self) -> list[Done]:
        """The items that have ended, if any do within a moment."""
        self._deal()
        done: list[Done] = []
        try:
            self._handle(self._events.get(timeout=_WAIT_SECONDS), done)
            for _ in range(self._events.qsize()):
                self._handle(self._events.get(), done)
        except queue.Empty:
            pass
        self._deal()
        return done

    def _deal(self) -> None:
        try:
            self._fill()
        except (OSError, RuntimeError, CancelledError) as error:
            if self._crew is not None or isinstance(error, Warning):
                raise
            raise _gone(error) from error

    def _fill(self) -> None:
        now = time.monotonic()
        if self._crew is None and now - self._counted > _RECOUNT_SECONDS:  # a cluster may grow
            self.width, self._counted = capacity(self._executor), now
        # A second batch for each remote worker hides the round trip.
        while len(self._running) < self.width * (1 if self._crew else 2):
            items = [self._again.popleft() for _ in range(min(self._batch, len(self._again)))]
            while self._sources and len(items) < self._batch:
                items += itertools.islice(self._sources[0], self._batch - len(items))
                if len(items) < self._batch:
                    self._sources.popleft()
            if not items:
                return
            self._owed.update((item[0], item) for item in items)
            future = self._submit(items)
            self._running[future] = items, time.monotonic()
            future.add_done_callback(self._events.put)

    def _submit(self, items: list[Item]) -> "Future[Any]":
        if self._crew is None:
            send = self._unsent > 0 or len(self._setup) <= _ALWAYS_SENT_BYTES
            self._unsent = max(self._unsent - 1, 0)
            try:
                # The token keeps Dask from answering a repeated batch with its first result.
                return self._executor.submit(
                    plyward_batch, self._key, self._setup if send else None, items,
                    secrets.token_hex(8),
                )  # fmt: skip
            except BrokenExecutor as error:
                self._replace_executor(error)
        assert self._crew is not None
        return self._executor.submit(self._crew.run, items, _LOCAL_BATCH_SECONDS, self._events.put)

    def _replace_executor(self, error: BaseException) -> None:
        if self._crew is None:
            warn(f"the executor broke, so local processes go on: {error}", RuntimeWarning)
            self._run_here(self.width)

    def _handle(self, event: Any, done: list[Done]) -> None:
        if isinstance(event, Done):
            del self._owed[event.number]
            done.append(event)
        elif isinstance(event, Future):
            self._close_batch(event, done)
        elif isinstance(event, Death):
            answer = self._judge(event, event.number in self._died)
            self._died.add(event.number)
            if answer is not None:
                self._handle(Done(event.number, answer), done)
        elif isinstance(event, Warning):
            self.interpreted |= isinstance(event, InterpretedWarning)
            if str(event) not in self._warned:
                self._warned.add(str(event))
                warn(str(event), type(event))
        else:
            raise event from RuntimeError(event.remote_traceback)

    def _close_batch(self, future: "Future[Any]", done: list[Done]) -> None:
        items, began = self._running.pop(future)
        events = None
        try:
            events = future.result()
        except BrokenExecutor as error:
            self._replace_executor(error)
        except (Exception, CancelledError) as error:
            self._lost[items[0][0]] += 1
            if self._crew is not None:
                raise
            if self._lost[items[0][0]] >= _ATTEMPTS:
                raise _gone(error) from error
        self._unsent += events is None
        for event in events or ():
            self._handle(event, done)
        left = [item for item in items if item[0] in self._owed]
        self._again.extendleft(reversed(left))
        # So many that quick items do not each wait for a round trip.
        pace = (len(items) - len(left)) / max(time.monotonic() - began, 1e-6)
        # A remote batch has spent half of its time waiting behind another.
        seconds = _LOCAL_BATCH_SECONDS if self._crew else 2 * _REMOTE_BATCH_SECONDS
        self._batch = max(1, min(round(pace * seconds), 4 * len(items), _LARGEST_BATCH))


def _gone(error: BaseException) -> ConnectionError:
    return ConnectionError(
        f"the executor or its scheduler has stopped working ({type(error).__name__}: {error})"
    )


class _Lodger:
    """A job's crew in an executor's process, which is not told when the job ends."""

    def __init__(self, setup: bytes) -> None:
        self.crew, self.users = Crew(setup), 0
        self.timer: threading.Timer | None = None


_lodgers: dict[str, _Lodger] = {}
_lodging = threading.RLock()


def plyward_batch(key: str, setup: bytes | None, items: Sequence[Item], _: str) -> list[Any] | None:
    """An executor's task. None asks for the batch again, with the job's setup."""
    with _lodging:
        if key not in _lodgers:
            if setup is None:
                return None
            _lodgers[key] = _Lodger(setup)
        lodger = _lodgers[key]
        lodger.users += 1
        if lodger.timer is not None:
            lodger.timer.cancel()
    events: list[Any] = []
    try:
        lodger.crew.run(items, _REMOTE_BATCH_SECONDS, events.append)
    finally:
        with _lodging:
            lodger.users -= 1
            if not lodger.users:
                lodger.timer = threading.Timer(_IDLE_SECONDS, _dismiss, (key, True))
                lodger.timer.daemon = True
                lodger.timer.start()
    return events


def _dismiss(key: str, if_idle: bool = False) -> None:
    with _lodging:
        if key in _lodgers and not (if_idle and _lodgers[key].users):
            _lodgers.pop(key).crew.close()
