"""Time to a first answer in a new process, cold and warm, and how soon Ctrl-C is obeyed.

python benchmarks/startup.py [first] [interrupt]
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

from harness import best_time, print_setting, print_table

import games
import planning
import search
from planning import Limit

SETUP = """
import time
import games, planning, search
from planning import Limit

class Shop(planning.Model):
    discount = 0.95
    def start(self):
        return 0
    def actions(self, stock):
        yield from range(21 - stock)
    def outcomes(self, stock, order):
        for demand in range(5):
            sold = min(stock + order, demand)
            yield 0.2, stock + order - sold, 4.0 * sold - 2.0 * order

began = time.perf_counter()
"""
CALLS = (
    'search.mcts(games.load("connect_four"), None, Limit(simulations=100))',
    'search.minimax(games.load("connect_four"), None, Limit(depth=4))',
    "search.mcts(Shop(), None, Limit(simulations=100))",
    "search.minimax(Shop(), None, Limit(depth=3))",
    "planning.solve(Shop())",
    'planning.solve(planning.domains.load("tiger"))',
    'planning.dyna_q(planning.domains.load("dyna_maze"), Limit(episodes=5))',
    'search.minimax(games.load("chess"), None, Limit(depth=4))',
)


def first() -> None:
    def row(call: str) -> tuple[object, ...]:
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", f"{SETUP}{call}\nprint(time.perf_counter() - began)"]
            env = os.environ | {"PLYWARD_CACHE": cache}
            cold, warm = (float(subprocess.check_output(command, env=env)) for _ in range(2))
        return f"`{call}`", cold, warm

    print_table(("First call", "Cold, s", "Warm, s"), map(row, CALLS))
    commands = {
        "plyward --help": [str(Path(sys.executable).with_name("plyward")), "--help"],
        "import games, planning, search": [sys.executable, "-c", "import games, planning, search"],
    }
    rows = [
        (f"`{name}`", best_time(lambda c=command: subprocess.check_output(c)))
        for name, command in commands.items()
    ]
    print_table(("Whole process", "Seconds"), rows)


def interrupt() -> None:
    connect_four, maze = games.load("connect_four"), planning.domains.load("dyna_maze")
    table = planning.domains.load("random_sparse", states=500_000, successors=1, discount=0.9999)
    small = planning.domains.load("random_sparse", states=4000)
    rocks, long = planning.domains.load("tag"), Limit(seconds=5)
    calls = {
        "mcts": lambda limit: search.mcts(connect_four, None, limit),
        "minimax": lambda limit: search.minimax(connect_four, None, limit),
        "value iteration": lambda limit: planning.solve(table, "vi", tol=1e-9, limit=limit),
        "linear program": lambda limit: planning.solve(small, "lp", limit=limit),
        "POMDP solver": lambda limit: planning.solve(rocks, limit=limit),
        "dyna_q": lambda limit: planning.dyna_q(maze, limit),
    }

    def row(name: str) -> tuple[object, ...]:
        calls[name](Limit(seconds=0.5))
        time.sleep(1)  # or the next press would count as a second one
        pressed: list[float] = []

        def press() -> None:
            pressed.append(time.perf_counter())
            os.kill(os.getpid(), signal.SIGINT)

        timer = threading.Timer(0.3, press)
        timer.start()
        stop = calls[name](long).stop
        timer.cancel()
        return name, stop, 1e3 * (time.perf_counter() - pressed[0]) if pressed else "-"

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    warnings.simplefilter("ignore", planning.ConvergenceWarning)
    print_table(("Algorithm", "Stop", "Back after Ctrl-C, ms"), map(row, calls))


if __name__ == "__main__":
    print_setting()
    parts = {part.__name__: part for part in (first, interrupt)}
    for name in sys.argv[1:] or parts:
        parts[name]()
