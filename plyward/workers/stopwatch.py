"""A stopwatch that stands still while Numba compiles, and one that another process can read."""

import math
import mmap
import threading
import time
from typing import IO, Self

from planning.compiler import compile_events as event

BOARD_BYTES = 1 << 20
NOBODY = -1

_NUMBER, _BOT, _ALLOWED, _DEADLINE, _END = range(5)
_HEADER_BYTES = 8 * 5


class Stopwatch(event.Listener):  # type: ignore[misc]
    """Times one thread's bots, leaving out compilation: Plyward's, and that of users' own `njit`.

    A subclass can also publish the game's progress, so that another process can end a hung bot.
    """

    hears_ctrl_c = True
    """If not, a KeyboardInterrupt can only be a bot's own doing."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._depth = 0
        self._began = self._paused = 0.0
        self._allowed = math.inf
        self.compiling = 0.0
        """All the seconds that it has stood still."""

    def __enter__(self) -> Self:
        event.register("numba:compiler_lock", self)
        return self

    def __exit__(self, *_: object) -> None:
        event.unregister("numba:compiler_lock", self)

    def start(self, bot: int, allowed: float) -> None:
        """Bot 0 or 1 starts to think, and is hung if it takes more than `allowed` seconds."""
        self._began, self._allowed = time.monotonic(), allowed
        self.expect(self._began + allowed)

    def stop(self) -> float:
        """How long the bot thought."""
        self._allowed = math.inf
        self.expect(math.inf)
        return self.elapsed()

    def elapsed(self) -> float:
        """How long the bot has thought so far."""
        return time.monotonic() - self._began

    def alive(self, _: object) -> None:
        """A progress callback that gives a search its whole allowance again."""
        self.expect(time.monotonic() + self._allowed)

    def expect(self, deadline: float) -> None:
        """Called with the `time.monotonic` by which the bot must answer, whenever that changes."""

    def played(self, move: str) -> None:
        """Called with each move, in the game's notation."""

    def on_start(self, _: object) -> None:
        if threading.get_ident() == self._thread:
            self._depth += 1
            if self._depth == 1:
                self._paused = time.monotonic()
                self.expect(math.inf)

    def on_end(self, _: object) -> None:
        if threading.get_ident() == self._thread:
            self._depth -= 1
            if self._depth == 0:
                pause = time.monotonic() - self._paused
                self._began, self.compiling = self._began + pause, self.compiling + pause
                self.alive(None)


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
        """Clear the board for a game or a cell."""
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
        """The item, the bot that was thinking, the time that it had, and the moves so far."""
        words = self._words
        moves = self._memory[_HEADER_BYTES : int(words[_END])].decode().split("\0")[:-1]
        return int(words[_NUMBER]), int(words[_BOT]), words[_ALLOWED], moves
