"""A coverage-guided fuzz of Plyward's parsers and loaders: `python tools/fuzz.py [READER ...]`.

It needs atheris. Each reader starts from its sound inputs in tests/support_readers.py. Kernels are
compiled with bounds checks, into a cache of their own, so that a stray index is an exception.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import FunctionType

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / ".fuzz"

# Instrumenting rewrites bytecode, so these must hold no kernel and no model.
PARSERS = [
    *[f"planning.tables.{name}" for name in ("csv_table", "csv_numbers", "csv_model", "loading")],
    *[f"planning.tables.{name}" for name in ("archive", "label_codec", "transitions")],
    *[f"planning.pomdp.cassandra.{name}" for name in ("source", "read", "assignments")],
    *[f"planning.pomdp.{name}" for name in ("archive", "policy_files")],
    *[f"planning.learning.{name}" for name in ("saving", "log")],
    *[f"plyward.uci.{name}" for name in ("go", "options", "position")],
    *[f"plyward.comparisons.{name}" for name in ("journal", "experiment", "plan")],
    "games.backgammon.identifiers", "games.backgammon.notation",
    "planning.files", "games.specs", "games.notation", "games.chess.files", "games.chess.notation",
]  # fmt: skip


def parsing_functions() -> Iterator[FunctionType]:
    import games

    for name in PARSERS:
        own = [x for x in vars(import_module(name)).values() if getattr(x, "__module__", 0) == name]
        own += [x for owner in own if isinstance(owner, type) for x in vars(owner).values()]
        yield from (x for x in own if isinstance(x, FunctionType) and x.__module__ == name)
    for name in games.names():
        methods = vars(type(games.load(name)))
        yield from (methods[m] for m in ("parse", "parse_action", "validate") if m in methods)


def fuzz(name: str, seconds: int) -> None:
    """Fuzz one reader, and exit."""
    import atheris
    import support_readers as readers

    for function in parsing_functions():
        atheris.instrument_func(function)
    corpus = WORK / name
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for number, seed in enumerate(readers.READERS[name][1]):
            (corpus / f"seed-{number}").write_bytes(seed)
            readers.accepts(name, seed, Path(scratch))  # compiles before the clock starts
        longest = 100 + 2 * max(map(len, readers.READERS[name][1]))
        flags = [f"-max_total_time={seconds}", f"-max_len={longest}", f"-artifact_prefix={corpus}-"]
        flags += ["-timeout=30", "-rss_limit_mb=3000", "-verbosity=0", "-print_final_stats=1"]
        atheris.Setup(
            ["fuzz", str(corpus), *flags], lambda data: readers.accepts(name, data, Path(scratch))
        )
        atheris.Fuzz()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", help="by default, all")
    parser.add_argument("--seconds", type=int, default=10, help="for each reader")
    parser.add_argument("--calls", action="store_true", help="spoil the public calls' arguments")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    sys.path[:0] = str(ROOT), str(ROOT / "tests")
    os.environ.update(NUMBA_BOUNDSCHECK="1", PLYWARD_CACHE=str(WORK / "kernels"))
    if options.here:
        fuzz(options.readers[0], options.seconds)
    from support_calls import GROUPS
    from support_readers import READERS

    failed = False
    for group in GROUPS if options.calls else ():
        command = [sys.executable, str(ROOT / "tests" / "support_wrong.py"), group]
        run = subprocess.run(command, capture_output=True, text=True)
        print(f"{group}: {run.stdout or run.stderr[-2000:]}", end="", flush=True)
        failed |= run.stdout != "done\n"
    for name in options.readers or (() if options.calls else READERS):
        command = [sys.executable, __file__, name, "--here", f"--seconds={options.seconds}"]
        run = subprocess.run(command, capture_output=True, text=True, errors="replace")
        counts = [line.split()[-1] for line in run.stderr.splitlines() if "executed_units" in line]
        print(f"{name}: {''.join(counts)} inputs, {'FAILED' if run.returncode else 'no fault'}")
        if run.returncode:
            print(run.stdout[-2000:], run.stderr[-600:], sep="\n", flush=True)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
