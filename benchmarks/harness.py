"""What every benchmark shares: timing, the machine's description, and a Markdown table."""

import os
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"


def best_time(work: Callable[[], object], repeats: int = 5, patience: float = 1.0) -> float:
    """The fastest of several runs, in seconds. Repeats end once `patience` seconds have gone."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def print_setting(*packages: str) -> None:
    """Say what the figures were measured on."""
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", *packages))
    machine = f"{platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}, {versions}\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)
    print()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)
