"""Splits a pass over a table between threads."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from planning.budget import side_by_side
from planning.parameters import whole

T = TypeVar("T")

ENTRIES_PER_THREAD = 100_000
"""Below this, waking a thread costs more than it saves."""


def thread_count(entries: int, threads: int | None = None) -> int:
    """How many threads pay on a pass over so many entries: at most `threads`, or all cores."""
    if threads is not None:
        whole("threads", threads, 1)
    useful = entries // ENTRIES_PER_THREAD
    if useful < 2:
        return 1
    return min(useful, int(threads or usable_cores()))


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parts(work: Callable[[int, int], T], cuts: Sequence[int]) -> list[T]:
    """`work(begin, end)` between each two neighbouring cuts, on a thread each."""
    if len(cuts) == 2:
        return [work(cuts[0], cuts[1])]
    return side_by_side(lambda part: work(cuts[part], cuts[part + 1]), len(cuts) - 1)


def even_cuts(count: int, parts: int) -> list[int]:
    """Cuts that split `range(count)` evenly."""
    return [count * part // parts for part in range(parts + 1)]
