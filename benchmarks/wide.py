"""Every public function and command: cold and warm, small and large, beside a peer.

    python benchmarks/wide.py [warm] [interpreted] [cold] [commands] [coverage] [WORD ...]

With words, only the cases whose names contain one of them are run. `coverage` lists the public
names that no case times, and makes the exit status 1 if there are any.
"""

import importlib
import inspect
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import best_time, print_setting, print_table
from wide_cases import CASES, COMMANDS, EXPERIMENT, Case

import planning
from planning.compiler import compile_clock
from plyward.cli import app

PACKAGES = (
    "planning",
    "planning.domains",
    "search",
    "games",
    "games.chess",
    "plyward",
    "plyward.plots",
)
_PATIENCE = 0.05
_SLOW_PEER = 0.15
"""A peer that takes longer than this at the usual size is not run at ten times that."""

Row = list[object]


def seconds(call: Any, first: bool) -> float:
    """The best time of a call, or of the quickest of several. A `first` one may have to compile."""
    if isinstance(call, list):
        return min(seconds(each, first) for each in call)
    compiling, once = compile_clock.seconds, best_time(call, 1)
    if once > 3 * _PATIENCE and not first and compile_clock.seconds == compiling:
        return once
    return best_time(call, 200, _PATIENCE)


def measured(case: Case, sizes: list[int], compiled: bool) -> Row:
    """Milliseconds at each size, the peer's name, and how many times as fast we are at each."""
    times, ratios, peer = [], [], 0.0
    for size in sizes:
        ours, theirs = case.prepare(size, compiled)
        times.append(1e3 * seconds(ours, size == case.tiny))
        racing = theirs and peer <= _SLOW_PEER
        peer = seconds(theirs, size == case.tiny) if racing else peer
        ratios.append(_marked(1e3 * peer / times[-1]) if racing else "")
    return [*times, case.peer, *ratios]


def warm(cases: list[Case]) -> None:
    def row(case: Case) -> Row:
        return [
            case.title,
            case.sizes,
            *measured(case, [case.tiny, case.usual, 10 * case.usual], True),
        ]

    header = ["Call", "Tiny, usual", "Tiny, ms", "Usual", "10x", "Peer", "Tiny", "Usual", "10x"]
    print_table(header, map(row, cases))


def interpreted(cases: list[Case]) -> None:
    def row(case: Case) -> Row:
        return [case.title, *measured(case, [case.tiny, case.usual], False)]

    header = ["Interpreted", "Tiny, ms", "Usual", "Peer", "Tiny", "Usual"]
    print_table(header, (row(case) for case in cases if case.takes_model))


def _marked(ratio: float) -> str:
    """How many times as fast as the peer. A loss is bold."""
    text = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"
    return text if ratio >= 1 else f"**{text}**"


def _first_call(title: str, cache: str) -> float:
    os.environ["PLYWARD_CACHE"] = cache
    case = next(case for case in CASES if case.title == title)
    began = time.perf_counter()
    case.prepare(case.tiny)[0]()
    return time.perf_counter() - began


def cold(cases: list[Case]) -> None:
    """In a new process on each core, imports apart, with all that the call needs beforehand."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["wide_cases"])
    paths = [str(Path(__file__).parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))  # where that server looks

    def row(case: Case) -> Row:
        with tempfile.TemporaryDirectory() as cache, context.Pool(1, maxtasksperchild=1) as pool:
            return [case.title, *(pool.apply(_first_call, (case.title, cache)) for _ in range(2))]

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        print_table(["First call", "Empty cache, s", "Full cache, s"], threads.map(row, cases))


def commands(lines: list[str]) -> None:
    def row(line: str) -> Row:
        with tempfile.TemporaryDirectory() as cache:
            Path(cache, "experiment.toml").write_text(EXPERIMENT)
            command = [sys.executable, "-m", "plyward", *line.format(scratch=cache).split()]
            options: Any = {"env": os.environ | {"PLYWARD_CACHE": cache}, "check": True}
            options |= {"input": COMMANDS[line].encode(), "capture_output": True}
            times = [best_time(lambda: subprocess.run(command, **options), 1) for _ in range(2)]
        return [f"`plyward {line.replace('{scratch}/', '')}`", *times]

    print_table(["Whole process", "Empty cache, s", "Full cache, s"], map(row, lines))


def untimed() -> Iterator[str]:
    """The public functions, classes that do work, and commands that no case names."""
    covered = {name for case in CASES for name in case.covers}
    for package in map(importlib.import_module, PACKAGES):
        for name in getattr(package, "__all__", None) or dir(package):
            if name[0] != "_" and name not in covered and _does_work(getattr(package, name)):
                yield f"{package.__name__}.{name}"
    for command in app.registered_commands:
        name = command.name or command.callback.__name__
        if not any(line.split()[0] == name for line in COMMANDS):
            yield f"plyward {name}"


def _does_work(value: Any) -> bool:
    """Results, errors and records only hold what a timed call made."""
    holders = (planning.result.Result, BaseException, tuple, str)
    return not issubclass(value, holders) if inspect.isclass(value) else callable(value)


def main(arguments: list[str]) -> int:
    known = ("warm", "interpreted", "cold", "commands", "coverage")
    parts = [word for word in arguments if word in known] or known
    words = [word for word in arguments if word not in known] or [""]
    cases = [case for case in CASES if any(word in case.title for word in words)]
    print_setting("numpy", "scipy", "quantecon", "open_spiel")
    warnings.simplefilter("ignore", planning.ConvergenceWarning)
    warnings.simplefilter("error", planning.InterpretedWarning)
    with tempfile.TemporaryDirectory() as os.environ["PLYWARD_SCRATCH"]:
        for part in (warm, interpreted, cold):
            if part.__name__ in parts:
                part(cases)
        if "commands" in parts:
            commands([line for line in COMMANDS if any(word in line for word in words)])
    missing = list(untimed()) if "coverage" in parts else []
    if "coverage" in parts:
        print(f"Public names with no timing: {', '.join(missing) or 'none'}")
    return int(bool(missing))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
