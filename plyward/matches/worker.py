"""A worker process: plays the games whose numbers arrive on its standard input.

Its parent first sends a `Setup`, then lists of numbers. It answers with `GameRecord`s, warnings and
exceptions, all pickled. What it is doing at any moment is on a `Board` in shared memory, which
outlives a crash.
"""

import contextlib
import ctypes
import dataclasses
import importlib.machinery
import importlib.util
import math
import mmap
import os
import pickle
import queue
import random
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from plyward.faults import pin_users_line
from plyward.matches.clocks import Stopwatch
from plyward.matches.play import Schedule, play_game

BOARD_BYTES = 1 << 20
NOBODY = -1

loading = threading.Event()
"""Set while this process imports the modules of a game and its bots."""

_PR_SET_PDEATHSIG = 1
_NUMBER, _BOT, _ALLOWED, _DEADLINE, _END = range(5)
_HEADER_BYTES = 8 * 5


class Setup(NamedTuple):
    """What a worker needs before its first game."""

    schedule: bytes
    modules: dict[str, str | None]
    """The file of each module that the parent has loaded."""


class Board(Stopwatch):
    """A stopwatch in shared memory. Each figure is one aligned word, so never half written."""

    hears_ctrl_c = False

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__()
        self._memory = mmap.mmap(file.fileno(), BOARD_BYTES)
        self._words = memoryview(self._memory)[:_HEADER_BYTES].cast("d")

    def close(self) -> None:
        """Give the memory back."""
        self._words.release()
        self._memory.close()

    def begin(self, number: int) -> None:
        """Clear the board for a game."""
        words = self._words
        words[_DEADLINE], words[_BOT], words[_END] = math.inf, NOBODY, _HEADER_BYTES
        words[_NUMBER] = number

    def start(self, bot: int, allowed: float) -> None:
        self._words[_BOT], self._words[_ALLOWED] = bot, allowed
        super().start(bot, allowed)

    def stop(self) -> float:
        used = super().stop()
        self._words[_BOT] = NOBODY
        return used

    def expect(self, deadline: float) -> None:
        self._words[_DEADLINE] = deadline

    def played(self, move: str) -> None:
        text, at = f"{move}\0".encode(errors="replace"), int(self._words[_END])
        if at + len(text) <= BOARD_BYTES:
            self._memory[at : at + len(text)] = text
            self._words[_END] = at + len(text)

    @property
    def deadline(self) -> float:
        """When the bot that is thinking must answer."""
        return self._words[_DEADLINE]

    def last_words(self) -> tuple[int, int, float, list[str]]:
        """The game, the bot that was thinking, the time that it had, and the moves so far."""
        words = self._words
        moves = self._memory[_HEADER_BYTES : int(words[_END])].decode().split("\0")[:-1]
        return int(words[_NUMBER]), int(words[_BOT]), words[_ALLOWED], moves


class _ParentsModules:
    """The last resort of `import`: modules that the parent loaded straight from their files."""

    def __init__(self, files: dict[str, str | None]) -> None:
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


def serve(board_path: str) -> None:
    """Be a worker until the parent goes."""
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
            schedule = _load(inbox.get())
            while True:
                for number in inbox.get():
                    board.begin(number)
                    _seed_globals(schedule, number)
                    send(play_game(schedule, number, board))
    except Exception as error:
        pin_users_line(error)
        send([_portable(error, RuntimeError)])
        threading.Event().wait()  # to exit would look like a crash


def _take_pipes() -> tuple["queue.SimpleQueue[Any]", IO[bytes]]:
    """Hide the pipes from bots that print or read, and tie this life to the parent's."""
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


def _load(setup: Setup) -> Schedule:
    sys.meta_path.append(_ParentsModules(setup.modules))
    loading.set()
    schedule: Schedule = pickle.loads(setup.schedule)
    # One object given as both bots must not share its memory between them.
    bots = [pickle.loads(bot) for bot in schedule.bots]  # type: ignore[arg-type]
    loading.clear()
    return dataclasses.replace(schedule, bots=(bots[0], bots[1]))


def _seed_globals(schedule: Schedule, number: int) -> None:
    """Make bots that use `random` or `numpy.random` repeatable too."""
    random.seed(f"{schedule.seed} {number}")
    np.random.seed(random.getrandbits(32))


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
