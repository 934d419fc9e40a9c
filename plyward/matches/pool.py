"""Plays games in worker processes, and turns a worker's death or silence into a forfeit.

An executor cannot end one hung task, nor say which bot killed a process, so these are plain
subprocesses. They do not import `__main__`, so a script needs no guard and a notebook works.
"""

import contextlib
import dataclasses
import itertools
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from types import ModuleType
from typing import Any, Self

import cloudpickle

from planning.errors import InterpretedWarning, warn
from plyward.matches.play import Ending, GameRecord, Schedule
from plyward.matches.worker import BOARD_BYTES, NOBODY, Board, Setup, loading, messages

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from plyward.matches.worker import serve; serve(sys.argv[1])"
)
_PATROL_SECONDS = 0.02
_GRACE_SECONDS = 0.25  # a bot that is only just late loses without costing a new process
_BATCH_SECONDS = 0.02
_LARGEST_BATCH = 256
_GONE = None


class _Worker:
    """A process, and the numbers of the games that it owes."""

    def __init__(self, setup: bytes, events: "queue.SimpleQueue[tuple[_Worker, Any]]") -> None:
        with tempfile.NamedTemporaryFile(prefix="plyward-", delete=False) as file:
            file.truncate(BOARD_BYTES)
            self.board, self._path = Board(file), file.name
        self.board.begin(NOBODY)
        self.owed: deque[int] = deque()
        self.killed = self.hung = False
        self.asked, self.batch = 0.0, 0
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._outbox.put(setup)
        # With a process group of its own, Ctrl-C passes it by, and a bot's children can be found.
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, self._path, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read, args=(events,), daemon=True).start()

    def _write(self) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(OSError), self.process.stdin as pipe:
            while message := self._outbox.get():
                pipe.write(message)
                pipe.flush()

    def _read(self, events: "queue.SimpleQueue[tuple[_Worker, Any]]") -> None:
        assert self.process.stdout is not None
        for message in messages(self.process.stdout):
            events.put((self, message))
        events.put((self, _GONE))

    def assign(self, numbers: list[int]) -> None:
        self.owed.extend(numbers)
        self.asked, self.batch = time.monotonic(), len(numbers)
        self._outbox.put(pickle.dumps(numbers))

    def next_batch(self) -> int:
        """How many games to ask for, so that quick ones do not each wait for a round trip."""
        pace = self.batch / max(time.monotonic() - self.asked, 1e-6)
        return max(1, min(int(pace * _BATCH_SECONDS), 2 * self.batch, _LARGEST_BATCH))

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


class Pool:
    """Plays games 0 up to `games` on `size` workers. Enter it with `with`."""

    def __init__(self, schedule: Schedule, games: int, size: int) -> None:
        if loading.is_set():  # each worker would start another, without end
            raise ValueError(
                "a module that workers import for its game or bot starts a match itself: "
                "put that under `if __name__ == '__main__':`"
            )
        self._schedule, self._size = schedule, size
        self._setup = pickle.dumps(_setup(schedule))
        self._numbers = iter(range(games))
        self._again: deque[int] = deque()
        self._workers: list[_Worker] = []
        self._events: queue.SimpleQueue[tuple[_Worker, Any]] = queue.SimpleQueue()
        self._warned: set[str] = set()
        self._unexplained: set[int] = set()
        self._patrolled = 0.0
        self.interpreted = False
        """Whether a worker found that the game cannot be compiled."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.kill()
        for worker in self._workers:
            worker.close()

    def wait(self) -> GameRecord | None:
        """The next game to end, or None if none does within a moment."""
        while len(self._workers) < self._size and (numbers := self._take(1)):
            self._workers.append(_Worker(self._setup, self._events))
            self._workers[-1].assign(numbers)
        self._patrol()
        try:
            worker, message = self._events.get(timeout=_PATROL_SECONDS)
        except queue.Empty:
            return None
        if isinstance(message, GameRecord):
            worker.owed.popleft()
            if not worker.owed and (numbers := self._take(worker.next_batch())):
                worker.assign(numbers)
            return message
        if message is _GONE:
            return self._bury(worker)
        if not isinstance(message, Warning):
            raise message[0] from RuntimeError(message[0].remote_traceback)
        self.interpreted |= isinstance(message, InterpretedWarning)
        if str(message) not in self._warned:
            self._warned.add(str(message))
            warn(str(message), type(message))
        return None

    def _take(self, count: int) -> list[int]:
        if self._again:
            return [self._again.popleft()]
        return list(itertools.islice(self._numbers, count))

    def _patrol(self) -> None:
        now = time.monotonic()
        if now - self._patrolled < _PATROL_SECONDS:
            return
        self._patrolled = now
        for worker in self._workers:
            if now > worker.board.deadline + _GRACE_SECONDS:
                worker.hung = True
                worker.kill()
            elif worker.process.poll() is not None:
                worker.kill()  # its children may be holding the pipe open
            elif not worker.owed and (numbers := self._take(1)):
                worker.assign(numbers)

    def _bury(self, worker: _Worker) -> GameRecord | None:
        """Charge a dead worker's game to the bot that was thinking, and deal its others again."""
        worker.kill()
        how = _describe_exit(worker.process.wait())
        number, bot, allowed, moves = worker.board.last_words()
        late = time.monotonic() > worker.board.deadline
        self._workers.remove(worker)
        worker.close()
        record = None
        if number in worker.owed and bot != NOBODY and (late or not worker.hung):
            worker.owed.remove(number)
            fault = self._schedule.overdue(allowed) if worker.hung else (Ending.CRASH, how)
            record = self._schedule.forfeit(number, moves, bot, *fault)
        elif worker.owed and not worker.hung:
            if worker.owed[0] in self._unexplained:
                where = "loading the game and the bots" if number == NOBODY else "the game's rules"
                raise ChildProcessError(f"a worker failed twice in {where}: {how}")
            self._unexplained.add(worker.owed[0])
        self._again.extend(worker.owed)
        return record


def _setup(schedule: Schedule) -> Setup:
    bots: Any = tuple(_pickled(bot, f"the bot {bot.name}") for bot in schedule.bots)
    whole = _pickled(dataclasses.replace(schedule, bots=bots), "the game")
    files = {
        name: file
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType)
        and str(file := vars(module).get("__file__")).lower().endswith(".py")
    }
    return Setup(whole, files)


def _pickled(value: object, what: str) -> bytes:
    try:
        data: bytes = cloudpickle.dumps(value)
    except (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError) as error:
        raise ValueError(
            f"{what} cannot be sent to a worker process: {error}. "
            "Open files, locks and connections on first use, or in a bot's new_game()"
        ) from error
    return data


def _describe_exit(status: int) -> str:
    if status < 0:
        return f"its process was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"its process exited with status {status}"
