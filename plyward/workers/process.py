"""Starts worker processes, and turns one's death or silence into a report.

They are plain subprocesses that do not import `__main__`, so a script needs no guard and a notebook
works.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from planning.remote import pack, users_source
from plyward.workers.child import Done, Job, Setup, loading, messages
from plyward.workers.stopwatch import BOARD_BYTES, NOBODY, Board

MAX_WORKERS = 1024

Item = tuple[int, Any]
"""A number, and what the job is given with it."""

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from plyward.workers.child import serve; serve(sys.argv[1])"
)
# Workers are the parallelism, and a pool of BLAS threads in each would fight over the cores.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_PATROL_SECONDS = 0.02
_GRACE_SECONDS = 0.25  # a bot that is only just late loses without costing a new process
_GONE = None


class Death(NamedTuple):
    """A process ended, or was ended for being late, while it owed an item."""

    number: int
    how: str
    hung: bool
    killed: bool
    """Whether it was ended from outside, as by `kill` or for lack of memory."""
    begun: bool
    """False if the process had yet to reach the item."""
    bot: int
    """Who was on the stopwatch, or `NOBODY`."""
    allowed: float
    moves: list[str]


def setup_for(job: Job, what: str) -> bytes:
    """The first message to each worker of a job."""
    if loading.is_set():  # each worker would start another, without end
        raise ValueError(
            "a module that workers import starts a match or a comparison itself: "
            "put that under `if __name__ == '__main__':`"
        )
    sources = {name: users_source(module) for name, module in list(sys.modules.items())}
    files = {name: file for name, file in sources.items() if file}
    return pickle.dumps(Setup(pack(job, what), [os.path.abspath(p) for p in sys.path], files))


class _Worker:
    """One process."""

    def __init__(self, setup: bytes) -> None:
        with tempfile.NamedTemporaryFile(prefix="plyward-", delete=False) as file:
            file.truncate(BOARD_BYTES)
            self.board, self._path = Board(file), file.name
        self.board.begin(NOBODY)
        self.killed = False
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._outbox.put(setup)
        started: Future[subprocess.Popen[bytes]] = Future()
        threading.Thread(target=self._start_and_read, args=(started,), daemon=True).start()
        self.process = started.result()
        threading.Thread(target=self._write, daemon=True).start()

    def _start_and_read(self, started: "Future[subprocess.Popen[bytes]]") -> None:
        """Linux ends a worker with the thread that started it, so that is this lasting one."""
        try:
            # With a process group of its own, Ctrl-C passes it by, and its children can be found.
            process = subprocess.Popen(
                [sys.executable, "-c", _START, self._path, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
                env=_ONE_THREAD | dict(os.environ),
            )
        except OSError as error:
            started.set_exception(error)
            return
        started.set_result(process)
        assert process.stdout is not None
        try:
            for message in messages(process.stdout):
                self._inbox.put(message)
        finally:
            self._inbox.put(_GONE)

    def _write(self) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(OSError), self.process.stdin as pipe:
            while message := self._outbox.get():
                pipe.write(message)
                pipe.flush()

    def run(self, items: Sequence[Item], seconds: float, report: Callable[[Any], None]) -> None:
        self._outbox.put(pickle.dumps((items, seconds)))
        finished, hung = 0, False
        while True:
            try:
                message = self._inbox.get(timeout=_PATROL_SECONDS)
            except queue.Empty:
                message = Ellipsis
            if message is _GONE:
                break
            if isinstance(message, Done):
                finished += 1
                report(message)
                continue
            if isinstance(message, Warning):
                report(message)
            elif isinstance(message, list):
                self.kill()
                report(message[0])
                return
            elif message == ():
                return
            if time.monotonic() > self.board.deadline + _GRACE_SECONDS:
                hung = True
                self.kill()
            elif self.process.poll() is not None:
                self.kill()  # its children may be holding the pipe open
        self.kill()
        how = _describe_exit(status := self.process.wait())
        number, bot, allowed, moves = self.board.last_words()
        answered_at_last = hung and time.monotonic() <= self.board.deadline
        if finished < len(items) and not answered_at_last:
            owed = items[finished][0]
            killed = not hung and -status in (signal.SIGTERM, getattr(signal, "SIGKILL", None))
            report(Death(owed, how, hung, killed, number == owed, bot, allowed, moves))

    def kill(self) -> None:
        if not self.killed:
            self.killed = True
            if hasattr(os, "killpg"):
                with contextlib.suppress(OSError):
                    os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()

    def close(self) -> None:
        self.kill()
        self.process.wait()
        self._outbox.put(b"")
        self.board.close()
        with contextlib.suppress(OSError):
            os.unlink(self._path)


class Crew:
    """One job's processes on this machine: as many as there are threads calling `run` at once."""

    def __init__(self, setup: bytes) -> None:
        self._setup = setup
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._lock = threading.Lock()
        self._closed = False

    def run(self, items: Sequence[Item], seconds: float, report: Callable[[Any], None]) -> None:
        """Run items in order, until all are done, `seconds` have passed or the process dies.

        `report` is given each `Done`, each warning, and at last any `Death` or exception.
        """
        with self._lock:
            if self._closed:
                return
            worker = self._idle.pop() if self._idle else _Worker(self._setup)
            self._busy.add(worker)
        try:
            worker.run(items, seconds, report)
        except BaseException:
            worker.kill()
            raise
        finally:
            with self._lock:
                self._busy.remove(worker)
                if worker.killed:
                    worker.close()
                else:
                    self._idle.append(worker)

    def close(self) -> None:
        """End every process now."""
        with self._lock:
            self._closed = True
            for worker in (*self._busy, *self._idle):
                worker.kill()
            while self._idle:
                self._idle.pop().close()


def _describe_exit(status: int) -> str:
    if status < 0:
        return f"its process was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"its process exited with status {status}"
