"""The UCI conversation. One thread listens, and answers what cannot wait; the other works."""

import contextlib
import functools
import queue
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from plyward.uci.go import Go
from plyward.uci.options import OPTIONS, read_setting

if TYPE_CHECKING:
    from plyward.uci.engine import Engine

_COMMANDS = (
    "uci", "debug", "isready", "setoption", "register", "ucinewgame", "position", "go", "stop",
    "ponderhit", "quit",
)  # fmt: skip
_LAST_SECONDS = 2.0
"""What a search with a limit has left once input has ended, so that piped commands work."""


class Session:
    """Carries out `commands` in order, and passes each line of its answers to `write`."""

    def __init__(self, commands: Iterable[str], write: Callable[[str], None]) -> None:
        self._commands, self._write = commands, write
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._settings: dict[str, Any] = {option.name: option.default for option in OPTIONS}
        self._searches: list[Go] = []
        self._searching: Go | None = None
        self._writing = threading.Lock()
        self._ended = False

    def run(self) -> None:
        """Work until `quit` or the end of input."""
        threading.Thread(target=self._listen, daemon=True).start()
        while job := self._jobs.get():
            self._safely(job)

    def _say(self, line: str) -> None:
        with self._writing:
            try:
                self._write(line)
            except OSError:  # nobody is listening any more
                self._stop()
                self._jobs.put(None)

    def _remark(self, text: str) -> None:
        self._say(f"info string {' '.join(text.split())[:400]}")

    def _safely(self, job: Callable[[], object]) -> None:
        try:
            job()
        except Exception as error:
            self._remark(f"error: {str(error) or type(error).__name__}")

    def _listen(self) -> None:
        with contextlib.suppress(OSError):
            for line in self._commands:
                command, rest = _split(line)
                if command == "quit":
                    self._stop()
                    break
                self._safely(functools.partial(self._obey, command, rest))
        self._ended = True
        for go in self._searches:
            if go.released.is_set():
                self._limit_last(go)
            else:
                go.stop()
        self._jobs.put(None)

    def _obey(self, command: str, rest: str) -> None:
        self._searches = [go for go in self._searches if not go.answered]
        if command == "uci":
            self._say("id name Plyward")
            self._say("id author the Plyward project")
            for option in OPTIONS:
                self._say(option.declaration())
            self._say("uciok")
        elif command == "isready" and self._searches:
            self._say("readyok")
        elif command == "isready":
            self._jobs.put(self._get_ready)
        elif command == "setoption":
            self._jobs.put(functools.partial(self._set, *read_setting(rest)))
        elif command == "ucinewgame":
            self._jobs.put(lambda: self._engine.new_game())
        elif command == "position":
            self._jobs.put(lambda: self._engine.set_position(rest))
        elif command == "go":
            for earlier in self._searches:
                if not earlier.released.is_set():  # or this one would never have its turn
                    earlier.stop()
            self._searches.append(go := Go(rest))
            self._jobs.put(lambda: self._go(go))
        elif command == "stop":
            self._stop()
        elif command == "ponderhit":
            for go in self._searches:
                go.hit()
        elif not command and rest:
            self._remark(f"unknown command: {rest}")

    def _stop(self) -> None:
        for go in self._searches:
            go.stop()

    @functools.cached_property
    def _engine(self) -> "Engine":
        from plyward.uci.engine import Engine

        return Engine(self._settings, self._say, self._remark)

    def _get_ready(self) -> None:
        self._safely(lambda: self._engine.prepare())
        self._say("readyok")

    def _set(self, name: str, value: Any) -> None:
        self._engine.set_option(name, value)

    def _go(self, go: Go) -> None:
        answer = "0000"

        def think() -> None:
            nonlocal answer
            for fault in go.faults:
                self._remark(f"error: {fault}")
            self._engine.prepare(hurried=go.on_clock or "movetime" in go.numbers)
            self._searching = go
            if self._ended:
                self._limit_last(go)
            answer = self._engine.think(go)

        self._safely(think)
        go.released.wait()
        go.close()
        self._say(f"bestmove {answer}")

    def _limit_last(self, go: Go) -> None:
        if go is self._searching:
            go.stop_after(_LAST_SECONDS)


def _split(line: str) -> tuple[str, str]:
    """The first known command and what follows it, since UCI says to skip unknown words."""
    for skipped, word in enumerate(line.split()):
        if word in _COMMANDS:
            return word, "".join(line.split(None, skipped + 1)[skipped + 1 :]).strip()
    return "", line.strip()
