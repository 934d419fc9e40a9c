"""A worker process: loads one `Job`, and runs the items that arrive on its standard input.

Its parent first sends a `Setup`, then batches. It answers with pickled messages. What it is doing
at any moment is on a `Board` in shared memory, which outlives a crash.
"""

import contextlib
import ctypes
import importlib.machinery
import importlib.util
import os
import pickle
import queue
import random
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from typing import IO, Any, NamedTuple, Protocol

import numpy as np

from plyward.faults import pin_users_line
from plyward.workers.stopwatch import Board

loading = threading.Event()
"""Set while this process imports the modules of a job."""

_PR_SET_PDEATHSIG = 1


class Job(Protocol):
    """Work in numbered items. What an item gives must be plain data, without the user's classes."""

    def run(self, number: int, given: Any, watch: Board) -> Any:
        """Do one item. An exception ends the whole job."""


class Setup(NamedTuple):
    """What a worker needs before its first item."""

    job: bytes
    path: list[str]
    modules: dict[str, str]
    """The file of each of the user's modules, for those that cannot travel by value."""


class Done(NamedTuple):
    """An item's answer."""

    number: int
    value: Any


class _CallersModules:
    """The last resort of `import`: modules that the caller loaded straight from their files."""

    def __init__(self, files: dict[str, str]) -> None:
        self.files = files

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if file := self.files.get(name):
            loader = importlib.machinery.SourceFileLoader(name, file)
            return importlib.util.spec_from_file_location(name, file, loader=loader)
        if any(other.startswith(f"{name}.") for other in self.files):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None


def messages(stream: IO[bytes]) -> Iterator[Any]:
    """What the other end of a pipe sends, until it is gone."""
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError), stream:
        while True:
            yield pickle.load(stream)


def seed_globals(text: str) -> None:
    """Make users' code that draws from `random` or `numpy.random` repeatable too."""
    random.seed(text)
    np.random.seed(random.getrandbits(32))


def serve(board_path: str) -> None:
    """Be a worker until the parent goes. An empty tuple ends the answer to each batch."""
    inbox, outbox = _take_pipes()
    with open(board_path, "r+b") as file:
        board = Board(file)
    with contextlib.suppress(OSError):
        os.unlink(board_path)  # now, in case the parent is killed
    lock = threading.Lock()

    def send(message: object) -> None:
        with lock:
            outbox.write(pickle.dumps(message))
            outbox.flush()

    warnings.showwarning = lambda message, *_, **__: send(_portable(message, UserWarning))
    try:
        with board:
            job = _load(inbox.get())
            while True:
                items, seconds = inbox.get()
                enough = time.monotonic() + seconds
                for number, given in items:
                    board.begin(number)
                    send(Done(number, job.run(number, given, board)))
                    if time.monotonic() > enough:
                        break  # other workers may be idle
                send(())
    except Exception as error:
        pin_users_line(error)
        send([_portable(error, RuntimeError)])
        threading.Event().wait()  # to exit would look like a crash


def _take_pipes() -> tuple["queue.SimpleQueue[Any]", IO[bytes]]:
    """Hide the pipes from code that prints or reads, and tie this life to the parent's."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if sys.platform == "linux":  # works even while a bot holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        for message in messages(incoming):
            inbox.put(message)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    return inbox, outgoing


def _load(setup: Setup) -> Job:
    sys.path += [folder for folder in setup.path if folder not in sys.path]
    sys.meta_path.append(_CallersModules(setup.modules))
    loading.set()
    job: Job = pickle.loads(setup.job)
    loading.clear()
    return job


def _portable(error: Any, otherwise: type[Exception]) -> BaseException:
    """An exception or warning that the parent can unpickle without the user's classes."""
    module = type(error).__module__
    if module == "builtins" or module.startswith("planning."):
        with contextlib.suppress(Exception):
            copy: BaseException = pickle.loads(pickle.dumps(error))
            return copy
    plain = otherwise(f"{type(error).__name__}: {error}")
    kept = ("__notes__", "users_line", "remote_traceback")
    vars(plain).update({name: value for name, value in vars(error).items() if name in kept})
    return plain
