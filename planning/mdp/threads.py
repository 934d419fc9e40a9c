"""Splits a pass over a table between threads."""

import functools
import numbers
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")

ENTRIES_PER_THREAD = 100_000
"""Below this, waking a thread costs more than it saves."""


def thread_count(entries: int, threads: int | None = None) -> int:
    """How many threads pay on a pass over so many entries: at most `threads`, or all cores."""
    if threads is not None and (not isinstance(threads, numbers.Integral) or threads < 1):
        raise ValueError(f"threads must be a positive integer or None, not {threads!r}")
    useful = entries // ENTRIES_PER_THREAD
    if useful < 2:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(useful, int(threads or cores or 1))


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a fork inherits no threads."""
    return ThreadPoolExecutor(256, thread_name_prefix="plyward")


def in_parts(work: Callable[[int, int], T], cuts: Sequence[int]) -> list[T]:
    """`work(begin, end)` between each two neighbouring cuts, on a thread each."""
    if len(cuts) == 2:
        return [work(cuts[0], cuts[1])]
    pool = _pool(os.getpid())
    others = [pool.submit(work, cuts[part], cuts[part + 1]) for part in range(1, len(cuts) - 1)]
    try:
        first = work(cuts[0], cuts[1])
    except BaseException:
        wait(others)
        raise
    return [first, *[other.result() for other in others]]


def even_cuts(count: int, parts: int) -> list[int]:
    """Cuts that split `range(count)` evenly."""
    return [count * part // parts for part in range(parts + 1)]
