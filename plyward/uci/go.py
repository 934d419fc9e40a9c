"""What a `go` asks for, and how long to think about it. Times are in seconds."""

import math
import re
import threading
import time
from typing import NamedTuple

_NUMBERS = ("wtime", "btime", "winc", "binc", "movestogo", "movetime", "depth", "nodes", "mate")
_MOVE = re.compile(r"[a-h][1-8][a-h][1-8][nbrq]?|0000", re.IGNORECASE)
_LARGEST = 1 << 40
_MOVES_TO_PLAN_FOR = 25


class Allowance(NamedTuple):
    """No new depth is begun after `soft`, and the search is cut off at `hard`."""

    soft: float = math.inf
    hard: float = math.inf


def allow(clock: float, increment: float, moves_to_go: int | None, overhead: float) -> Allowance:
    """Share out the time of the next moves, less the overhead on each.

    >>> allow(clock=60, increment=0, moves_to_go=20, overhead=0)
    Allowance(soft=1.8, hard=9.0)
    """
    moves = min(moves_to_go or _MOVES_TO_PLAN_FOR, 2 * _MOVES_TO_PLAN_FOR)
    pool = clock + (moves - 1) * increment - (moves + 2) * overhead
    most = (0.8 if moves == 1 else 0.4) * (clock - overhead)
    share = max(pool / moves, (clock - overhead) / (8 * moves))
    hard = max(min(3 * share, most), 0.0)
    return Allowance(round(min(0.6 * share, hard), 6), round(hard, 6))


class Go:
    """One `go`. The thread that reads commands steers its search, through `stop` and `hit`."""

    def __init__(self, text: str) -> None:
        self.began = time.perf_counter()
        """When the clock started: on arrival, or at `ponderhit`."""
        self.numbers: dict[str, int] = {}
        self.moves: list[str] = []
        self.faults: list[str] = []
        words = text.split()
        for word, after in zip(words, [*words[1:], ""], strict=False):
            if word in _NUMBERS:
                try:
                    self.numbers[word] = int(max(min(float(after), _LARGEST), -_LARGEST))
                except ValueError:
                    self.faults.append(f"{word} needs a number, not {after!r}")
            elif "searchmoves" in words and _MOVE.fullmatch(word):
                self.moves.append(word.lower())
        self.pondering = "ponder" in words
        self.infinite = "infinite" in words or not (self.numbers or self.faults or self.pondering)
        self.cancel = threading.Event()
        self.released = threading.Event()
        """Set once `bestmove` may be sent."""
        self.answered = False
        self._allowance = Allowance()
        self._pondered = 0.0
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        if not (self.pondering or self.infinite):
            self.released.set()

    @property
    def on_clock(self) -> bool:
        """Whether a game's clock is running, so that time saved now is of use later."""
        return not self.infinite and ("wtime" in self.numbers or "btime" in self.numbers)

    def plan(self, white: bool, overhead: float, ready_at: float) -> float | None:
        """Decide how long to think, and give the hard limit from now, if it is known yet.

        A wait for the engine to load, which ended at `ready_at`, comes off the clock as a whole.
        """
        seconds = {name: number / 1000 for name, number in self.numbers.items()}
        mine, theirs = "wb" if white else "bw"
        with self._lock:
            waited = max(ready_at - self.began, 0.0)
            self.began += waited
            soft = hard = math.inf
            if self.on_clock:
                clock = seconds.get(f"{mine}time", seconds.get(f"{theirs}time", 0.0)) - waited
                increment = max(seconds.get(f"{mine}inc", 0.0), 0.0)
                to_go = max(self.numbers.get("movestogo", 0), 0)
                soft, hard = allow(clock, increment, to_go, overhead)
            if "movetime" in seconds and not self.infinite:
                hard = min(hard, seconds["movetime"] - min(overhead, seconds["movetime"] / 10))
            self._allowance = Allowance(soft, hard)
            if self.pondering or hard == math.inf:
                return None
            return max(self.began + hard - time.perf_counter(), 1e-4)

    def is_enough(self, stretch: float = 1.0) -> bool:
        """Whether the soft limit has passed. Pondering on the right move counts as thought."""
        spent = time.perf_counter() - self.began + self._pondered
        return not self.pondering and spent >= stretch * self._allowance.soft

    def hit(self) -> None:
        """The opponent has played the expected move, and the clock starts."""
        with self._lock:
            if not self.pondering:
                return
            now = time.perf_counter()
            self._pondered, self.began, self.pondering = now - self.began, now, False
            if self._allowance.hard < math.inf:
                self.stop_after(0 if self.is_enough(2.0) else self._allowance.hard)
            if not self.infinite:
                self.released.set()

    def stop(self) -> None:
        """End the search, and let its answer out."""
        self.cancel.set()
        self.released.set()

    def stop_after(self, seconds: float) -> None:
        """Stop then at the latest."""
        self._timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self.stop)
        self._timer.daemon = True
        self._timer.start()

    def close(self) -> None:
        """The answer is about to be sent."""
        self.answered = True
        if self._timer is not None:
            self._timer.cancel()
