"""Lets helper threads share the passes of a loop that one thread runs, inside one kernel.

The leader posts a pass, and every thread claims its chunks one at a time. Nobody waits for a
thread that holds no chunk, so a busy machine slows a solve no more than it must.
"""

import time

import numpy as np

from planning.compiler import Struct, in_python
from planning.compiler.primitives import atomic_add, atomic_load, atomic_store, compare_and_swap

NOTHING = -1
_CLAIMED, _POSTED, _DONE, _DISMISSED = 0, 16, 32, 48  # a cache line or two apart
_SPINS = 200_000


class Crew(Struct):
    """The counters that threads meet at. Each pass has `chunks` chunks."""

    python_only = ("dismiss", "recall")

    def __init__(self, chunks: int) -> None:
        self.chunks = chunks
        self.counters = np.zeros(64, np.int64)

    def post(self) -> None:
        """Open the next pass. All that the leader wrote before is seen by whoever claims."""
        atomic_add(self.counters, _POSTED, self.chunks)

    def claim(self, leader: bool) -> int:
        """A chunk to work on, or `NOTHING` once the pass (leader) or loop (helper) is over."""
        spins = 0
        while True:
            ticket, posted = (
                atomic_load(self.counters, _CLAIMED),
                atomic_load(self.counters, _POSTED),
            )
            if ticket < posted:
                if compare_and_swap(self.counters, _CLAIMED, ticket, ticket + 1):
                    return int(ticket % self.chunks)
            elif atomic_load(self.counters, _DISMISSED) or (
                leader and atomic_load(self.counters, _DONE) == posted
            ):
                return NOTHING
            spins += 1
            if spins % _SPINS == 0:
                self._give_way()

    def hand_in(self) -> None:
        """Report a claimed chunk as done."""
        atomic_add(self.counters, _DONE, 1)

    def dismiss(self) -> None:
        atomic_store(self.counters, _DISMISSED, 1)

    def recall(self) -> None:
        self.counters[:] = 0

    @in_python
    def _give_way(self) -> bool:
        time.sleep(1e-5)
        return False
