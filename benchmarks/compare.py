"""Comparisons: overhead a cell, two workers against one, the compile cache, and interval coverage.

python benchmarks/compare.py [overhead] [throughput] [cache] [coverage]
"""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from harness import print_setting, print_table

import planning
import plyward
from plyward.comparisons import intervals
from plyward.comparisons.ratings import rate
from plyward.matches.elo import expected_score

CELLS = 10_000


@dataclass(frozen=True)
class Shop(planning.Model):
    capacity: int = 12
    discount: float = 0.9

    def start(self):
        return 0

    def actions(self, stock):
        yield from range(self.capacity - stock + 1)

    def outcomes(self, stock, order):
        for demand in range(5):
            sold = min(stock + order, demand)
            yield 0.2, stock + order - sold, 4.0 * sold - 2.0 * order


def nothing(model):
    return 0.0


@contextlib.contextmanager
def dask(workers: int) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def timed(**settings: Any) -> tuple[float, plyward.Comparison]:
    """The whole call, with its workers' start and a results file, and the printed summary."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        result = plyward.compare(results=Path(folder, "results.jsonl"), **settings)
        str(result)
        seconds = time.perf_counter() - began
    assert result.failed == result.skipped == 0
    return seconds, result


def overhead(cells: int = CELLS) -> Iterator[tuple[Any, ...]]:
    empty = {"problems": ["dyna_maze"], "algorithms": [nothing], "seeds": cells}
    grid = {"name": "q_learning", "alpha": np.linspace(0.01, 1, cells // 10)}
    learning = {"problems": ["dyna_maze"], "algorithms": [grid], "budget": {"calls": 500}}
    games = {"problems": ["tic_tac_toe"], "algorithms": {"a": "random", "b": "random"}}

    def row(name: str, **settings: Any) -> tuple[Any, ...]:
        seconds, result = timed(**settings)
        own = sum(each["seconds"] for each in result.rows if each["per"] == "run")
        return name, result.cells, seconds, (seconds - own) / result.cells * 1e3

    yield row("An empty algorithm", **empty)
    yield row("A grid of Q-learners, scored exactly", **learning)
    yield row("Random games of tic-tac-toe, scored exactly", **games, games=cells)
    with dask(1) as client:
        yield row("An empty algorithm, on Dask", **empty, executor=client)


def throughput(seeds: int = 200) -> Iterator[tuple[Any, ...]]:
    work = {
        "problems": ["dyna_maze:scale=3"],
        "algorithms": ["dyna_q:planning_steps=50"],
        "budget": {"calls": 400_000},
        "seeds": seeds,
    }
    one, two = (timed(**work, workers=workers)[0] for workers in (1, 2))
    yield "Local processes", one, two, one / two
    times = []
    for workers in 1, 2:
        with dask(workers) as client:
            times.append(timed(**work, executor=client)[0])
    yield "Dask", *times, times[0] / times[1]


def cache() -> Iterator[tuple[Any, ...]]:
    work = {"problems": [Shop()], "algorithms": ["vi", "dyna_q"], "budget": {"calls": 100_000}}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PLYWARD_CACHE"] = folder

        def row(name: str, **where: Any) -> tuple[Any, ...]:
            before = {path.stat().st_ino for path in Path(folder).iterdir()}
            seconds, _ = timed(**work, **where)
            return name, seconds, len({p.stat().st_ino for p in Path(folder).iterdir()} - before)

        yield row("One worker, empty cache", workers=1)
        yield row("Two new workers", workers=2)
        with dask(2) as client:
            yield row("Two Dask workers", executor=client)
        del os.environ["PLYWARD_CACHE"]


def coverage(trials: int = 1000) -> Iterator[tuple[Any, ...]]:
    from scipy import stats

    sources = {
        "Normal": stats.norm(),
        "Uniform": stats.uniform(),
        "Exponential": stats.expon(),
        "Student's t, 3 degrees": stats.t(3),
        "Log-normal": stats.lognorm(1),
        "0 or 1, with 30% ones": stats.bernoulli(0.3),
    }
    rng = np.random.default_rng(2024)
    for name, source in sources.items():
        truths = source.mean(), source.ppf(np.linspace(0.25, 0.75, 20_001)).mean()
        shares = []
        for estimate, truth in zip(
            (intervals.mean, intervals.interquartile_mean), truths, strict=True
        ):
            for count in 5, 10, 30:
                found = [estimate(each) for each in source.rvs((trials, count), random_state=rng)]
                shares.append(f"{np.mean([e.lower <= truth <= e.upper for e in found]):.1%}")
        yield name, *shares


def rating_coverage(trials: int = 300) -> Iterator[tuple[Any, ...]]:
    rng = np.random.default_rng(2024)
    for truth in [20, -20], [150, 50, -50, -150], [400, 0, -400]:
        shares = []
        for games in 10, 20, 200:
            hits = []
            for _ in range(trials):
                pairs = {}
                for one, other in combinations(range(len(truth)), 2):
                    won = rng.binomial(2, expected_score(truth[one] - truth[other]), games // 2)
                    pairs[one, other] = np.bincount(2 * won, minlength=5)
                found = rate(len(truth), pairs, 0.95)
                hits += [e.lower <= elo <= e.upper for e, elo in zip(found, truth, strict=True)]
            shares.append(f"{np.mean(hits):.1%}")
        yield ", ".join(map(str, truth)), *shares


if __name__ == "__main__":
    parts = sys.argv[1:] or ["overhead", "throughput", "cache", "coverage"]
    print_setting("distributed")
    if "overhead" in parts:
        list(overhead(20))  # compiles
        print_table(["Experiment", "Cells", "Seconds", "Overhead a cell, ms"], overhead())
    if "throughput" in parts:
        timed(problems=["dyna_maze:scale=3"], algorithms=["dyna_q"], budget={"calls": 9}, seeds=1)
        print_table(["Executor", "One worker, s", "Two workers, s", "Ratio"], throughput())
    if "cache" in parts:
        print_table(["Run", "Seconds", "Kernels compiled"], cache())
    if "coverage" in parts:
        sizes = [f"{name}, {n}" for name in ("Mean", "IQM") for n in (5, 10, 30)]
        print_table(["Values", *sizes], coverage())
        print_table(["True Elo", "10 games a pairing", "20", "200"], rating_coverage())
