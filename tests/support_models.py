"""Small models written as a user would write them, and a way to run scripts in new processes."""

import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import planning

ROOT = Path(planning.__file__).parents[1]


@dataclass(frozen=True)
class Inventory(planning.Model):
    capacity: int = 6
    discount: float = 0.9

    def start(self):
        return 0

    def actions(self, stock):
        yield from range(self.capacity - stock + 1)

    def outcomes(self, stock, order):
        for demand in range(5):
            sold = min(stock + order, demand)
            yield 0.2, stock + order - sold, 4.0 * sold - 2.0 * order


@dataclass(frozen=True)
class Nim(planning.Model):
    """Take one to three; whoever takes the last wins. The mover loses on multiples of four."""

    stones: int = 10

    def start(self):
        return self.stones, 0

    def player(self, state):
        return state[1]

    def terminal(self, state):
        return state[0] == 0

    def actions(self, state):
        return range(1, min(state[0], 3) + 1)

    def step(self, state, taken):
        left, mover = state
        return (left - taken, 1 - mover), float(left == taken)


def start_script(folder, source, cache=None, path=ROOT):
    """Start `source` in a new process, with its own kernel cache."""
    script = Path(folder) / "script.py"
    script.write_text(textwrap.dedent(source))
    env = {
        **os.environ,
        "PLYWARD_CACHE": str(cache or Path(folder) / "cache"),
        "PYTHONPATH": os.pathsep.join([str(path), str(Path(__file__).parent)]),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, str(script)], cwd=folder, env=env, **pipes)


def finish(process):
    output, errors = process.communicate(timeout=240)
    assert process.returncode == 0, errors
    assert "Warning" not in errors
    return output.strip()


def run_script(*args, **keywords):
    return finish(start_script(*args, **keywords))
