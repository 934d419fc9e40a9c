"""The executors behind `--workers` and `--scheduler`: local processes, or a Dask cluster."""

import contextlib
import functools
import math
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

from planning.parameters import whole
from planning.remote import as_executor, pack
from plyward.workers.child import Done
from plyward.workers.process import MAX_WORKERS, Crew, Death, setup_for

T = TypeVar("T")

_CONNECT_SECONDS = 5


@contextlib.contextmanager
def open_executor(workers: int = 1, scheduler: str | None = None) -> Iterator[Executor]:
    """`workers` local processes, or the Dask cluster whose scheduler is at the address given.

    Leaving the block drops the calls that have not ended.
    """
    if scheduler is None:
        executor = LocalProcesses(workers)
        try:
            yield executor
        finally:
            executor.kill()
    else:
        with _connect(scheduler) as client:
            yield as_executor(client)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("a scheduler needs Dask: pip install 'plyward[dask]'") from None
    if not address.strip():  # Dask would start a cluster of its own
        raise ValueError("give the scheduler's address, such as tcp://127.0.0.1:8786")
    try:
        client = Client(address.strip(), timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}") from error
    except ValueError as error:
        raise ValueError(f"cannot read the scheduler's address {address!r}: {error}") from error
    if not client.nthreads():
        from planning.errors import warn

        warn(f"the scheduler at {address} has no workers yet: waiting for one", RuntimeWarning)
    return client


class LocalProcesses(Executor):
    """Worker processes that start on demand, ignore Ctrl-C and end with their parent.

    Unlike the standard process pool, it needs no `__main__` guard, and when a process is killed
    its call is run once more, on another.
    """

    def __init__(self, workers: int = 1) -> None:
        self._max_workers = whole("workers", workers, 1, MAX_WORKERS)
        self._threads = ThreadPoolExecutor(self._max_workers, "plyward")
        self._crew = Crew(setup_for(_Calls(), "a call"))

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> "Future[T]":
        call = pack(functools.partial(fn, *args, **kwargs), "the call")
        return self._threads.submit(self._run, call)

    def _run(self, call: bytes) -> Any:
        how = "the executor was shut down"
        for _ in range(2):
            events: list[Any] = []
            self._crew.run([(0, call)], math.inf, events.append)
            for event in events:
                if isinstance(event, Done):
                    return pickle.loads(event.value)
                if isinstance(event, Death):
                    how = event.how
                elif not isinstance(event, Warning):
                    raise event
        raise ChildProcessError(f"a call failed twice: {how}")

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait, cancel_futures=cancel_futures)
        if wait:
            self._crew.close()

    def kill(self) -> None:
        """End the processes now, with whatever they are running."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._crew.close()
        self._threads.shutdown()


class _Calls:
    def run(self, number: int, given: bytes, watch: object) -> bytes:
        return pickle.dumps(pickle.loads(given)())
