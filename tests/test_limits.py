"""Input just past each limit in docs/formats.md is refused, under a cap on memory and time."""

import os
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from scipy import sparse

import games
import planning
import plyward
import search
from games.chess import read_epd, read_pgn
from planning import Limit

MEMORY, SECONDS = 2 << 30, 5
ROOT = Path(__file__).parent.parent


def file(name, text="", size=None):
    """With `size`, the rest is a hole, which takes no room."""
    Path(name).write_text(text)
    os.truncate(name, size or len(text))
    return name


def cassandra(header, body="T: * identity"):
    return planning.load(file("a.pomdp", f"discount: 0.9\n{header}\n{body}"))


def inflating_archive():
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("plyward.npy", b"")
        archive.infolist()[0].file_size = (1 << 30) + 1000
    return planning.load("a.npz")


@dataclass(frozen=True)
class Wide(planning.Model):
    compilable = False
    choices: int = 1
    branches: int = 1

    def start(self):
        return 0

    def actions(self, state):
        return range(self.choices)

    def outcomes(self, state, action):
        return [(1 / self.branches, 0, 0.0)] * self.branches


def load(name, **parameters):
    return planning.domains.load(name, **parameters)


POLICY = '<P><AlphaVector vectorLength="30000000"><SparseVector action="0"/></AlphaVector></P>'
HEADER = "state,action,next_state,probability,reward\n"
ONE, RANDOM = Limit(steps=1), ("random", "random")

PAST = [
    ("4,096 MiB", lambda: planning.load(file("a.csv", size=(1 << 32) + 1))),
    ("no column headed", lambda: planning.load(file("a.csv", "title\n" * 100 + HEADER))),
    ("131072", lambda: planning.load(file("a.csv", HEADER + "x" * 131_073 + ",a,b,1,0"))),
    ("512 MiB", lambda: planning.load(file("a.pomdp", size=(1 << 29) + 1))),
    ("512 MiB", lambda: planning.load(file("a.alpha", size=(1 << 29) + 1))),
    ("30,000,000 pairs", lambda: cassandra("states: 15000001 actions: 2")),
    ("1,000,000", lambda: cassandra("states: 1 actions: 1 observations: 1000001")),
    ("50,000,000", lambda: cassandra("states: 7072 actions: 1", "T: * uniform")),
    ("cannot be held", lambda: planning.load(file("a.policy", POLICY))),
    ("4,194,304", lambda: list(read_pgn(file("a.pgn", "e4 " * 40 + ("e4 " * 99 + "\n") * 15_000)))),
    ("4,194,304", lambda: list(read_epd(file("a.epd", "8/" * (1 << 21) + "8")))),
    ("256 MiB", lambda: plyward.match("hex", *RANDOM, openings=file("a", "", 257 << 20))),
    ("unpacks to", inflating_archive),
    ("too many actions", lambda: planning.tabulate(Wide(choices=65_537))),
    ("1,048,576", lambda: planning.tabulate(Wide(branches=1_100_000))),
    ("2,147,483,647", lambda: planning.MDP.from_rows([0, 1], [0], [0, 1 << 31], [0], [1.0],
                                                      reward=[0.0], discount=0.9)),
    ("67,108,864", lambda: planning.POMDP([[1.0]], sparse.eye_array(1, (1 << 26) + 1), 0.0)),
    ("16,777,216", lambda: load("gridworld", map=("." * 4096 + "/") * 4097)),
    ("horizon", lambda: planning.solve(load("forest", states=4), horizon=(1 << 28) + 1)),
    ("horizon", lambda: planning.solve(load("tiger"), "sarsop", horizon=10**7)),
    ("10,000,000", lambda: planning.ParticleBelief(load("tiger"), particles=10_000_001)),
    ("50,000,000", lambda: planning.simulate(Wide(), None, Limit(episodes=50_000_001))),
    ("268,435,456", lambda: planning.sarsa(load("mountain_car"), ONE, features=planning.TileCoder(
        [0, 0], [1, 1], tiles=1 << 14, size=1 << 27))),
    ("too large", lambda: planning.fitted_value_iteration(load("mountain_car"), points=9460)),
    ("samples", lambda: planning.mpc(load("cart_pole"), horizon=1 << 13, samples=(1 << 13) + 1)),
    ("200", lambda: games.perft(games.load("hex"), None, 201)),
    ("1,?024", lambda: search.mcts(games.load("hex"), threads=1025)),
    ("1,?024", lambda: search.minimax(games.load("hex"), threads=1025)),
    ("1,?024", lambda: planning.simulate(Wide(), threads=1025)),
    ("1,?024", lambda: plyward.match("hex", *RANDOM, workers=1025)),
]  # fmt: skip


def test_input_past_each_limit_is_refused_quickly_and_in_little_memory(tmp_path):
    pytest.importorskip("resource")
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}
    options = {"cwd": tmp_path, "env": environment, "timeout": 300}
    run = subprocess.run([sys.executable, __file__], capture_output=True, text=True, **options)
    assert run.stdout.split("\n") == ["refused"] * len(PAST) + [""], run.stderr


if __name__ == "__main__":
    import re
    import resource
    import time

    from planning.compiler.kernel import compile_clock

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    for message, attempt in PAST:
        began, said = time.process_time() - compile_clock.seconds, "nothing"
        try:
            attempt()
        except ValueError as error:
            said = str(error)
        quick = time.process_time() - compile_clock.seconds - began < SECONDS
        print("refused" if quick and re.search(message, said) else f"{message}: {said}, {quick=}")
