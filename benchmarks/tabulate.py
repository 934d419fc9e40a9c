"""Times the ways into a table: walking users' models, and reading a CSV file.

python benchmarks/tabulate.py [walk] [big] [csv] [simulate] [lrtdp]
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import best_time, print_setting, print_table

import planning


@dataclass(frozen=True)
class Grid(planning.Model):
    """A slippery grid with one goal."""

    side: int = 500
    discount: float = 0.999

    def start(self):
        return 0, 0

    def terminal(self, cell):
        return cell == (self.side - 1, self.side - 1)

    def actions(self, cell):
        yield from range(4)

    def outcomes(self, cell, heading):
        for turn, chance in ((0, 0.8), (1, 0.1), (3, 0.1)):
            down, right = ((-1, 0), (0, 1), (1, 0), (0, -1))[(heading + turn) % 4]
            row = min(max(cell[0] + down, 0), self.side - 1)
            column = min(max(cell[1] + right, 0), self.side - 1)
            yield chance, (row, column), -1.0


@dataclass(frozen=True)
class InterpretedGrid(Grid):
    compilable = False


@dataclass(frozen=True)
class Stock(planning.Model):
    """Inventory: long rows, with a reward for each transition."""

    capacity: int = 2000
    discount: float = 0.99

    def start(self):
        return 0

    def actions(self, stock):
        yield from range(min(self.capacity - stock, 99) + 1)

    def outcomes(self, stock, order):
        for demand in range(20):
            sold = min(stock + order, demand)
            yield 0.05, stock + order - sold, 4.0 * sold - 2.0 * order


@dataclass(frozen=True)
class Scattered(planning.Model):
    """Successors all over the state space, so that every look-up misses the cache."""

    size: int = 1_000_003
    discount: float = 0.99

    def start(self):
        return 0

    def actions(self, state):
        yield from range(4)

    def outcomes(self, state, action):
        for branch in range(3):
            yield 1 / 3, (state * (48271 + 2 * branch) + 7919 * action + 1) % self.size, state % 7


@dataclass(frozen=True)
class Queues(planning.Model):
    """One server for five queues, with an array as the state."""

    room: int = 9
    discount: float = 0.99

    def start(self):
        return np.zeros(5, np.int8)

    def actions(self, queues):
        yield from range(5)

    def outcomes(self, queues, served):
        for joined in range(5):
            after = queues.copy()
            after[joined] = min(after[joined] + 1, self.room)
            yield 0.08, after, -1.0 * queues.sum()
        after = queues.copy()
        after[served] = max(after[served] - 1, 0)
        yield 0.6, after, -1.0 * queues.sum()


def walk_rows(models):
    for name, model in models.items():
        table = planning.tabulate(model)
        sizes = table.n_states, len(table.successor)
        del table
        seconds = best_time(lambda model=model: planning.tabulate(model), 3)
        yield name, f"{sizes[0]:,}", f"{sizes[1]:,}", seconds, sizes[1] / seconds / 1e6


def walk():
    models = {
        "Slippery grid": Grid(),
        "Inventory": Stock(),
        "Scattered successors": Scattered(),
        "Queues, array state": Queues(),
        "Slippery grid, interpreted": InterpretedGrid(100),
    }
    print_table(["Model", "States", "Transitions", "Seconds", "Millions/s"], walk_rows(models))


def big():
    models = {"Slippery grid": Grid(3163), "Scattered successors": Scattered(10_000_019)}
    print_table(["Model", "States", "Transitions", "Seconds", "Millions/s"], walk_rows(models))


def with_pandas(path, **options):
    """The shortest way from the file to a sparse matrix without Plyward. It checks nothing."""
    import pandas as pd
    from scipy import sparse

    frame = pd.read_csv(path, **options)
    codes, states = pd.factorize(pd.concat([frame.state, frame.next_state]))
    action, actions = pd.factorize(frame.action)
    row = codes[: len(frame)] * len(actions) + action
    matrix = sparse.csr_array((frame.probability, (row, codes[len(frame) :])))
    return matrix, np.bincount(row, frame.probability * frame.reward), states


def csv_rows(folder):
    frame = planning.domains.load("random_sparse", states=83_334).to_pandas()
    named = frame.assign(
        state="s" + frame.state.astype(str), next_state="s" + frame.next_state.astype(str)
    )
    for name, data, options in (
        ("Numbered states", frame, {}),
        ("Named states", named, {}),
        ("Semicolons, decimal commas", named, {"sep": ";", "decimal": ","}),
    ):
        path = Path(folder, "model.csv")
        data.to_csv(path, index=False, **options)
        ours = best_time(lambda path=path: planning.load(path), 3)
        theirs = best_time(lambda path=path, options=options: with_pandas(path, **options), 3)
        yield name, ours, theirs, theirs / ours


def csv():
    with tempfile.TemporaryDirectory() as folder:
        print_table(["A million rows", "Seconds", "pandas and SciPy", "Ratio"], csv_rows(folder))


if __name__ == "__main__":
    print_setting("numpy", "pandas")
    parts = {part.__name__: part for part in (walk, big, csv)}
    for chosen in sys.argv[1:] or [name for name in parts if name != "big"]:
        parts[chosen]()
