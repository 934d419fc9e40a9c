"""Times the ways into a table: walking users' models, and reading a CSV file.

python benchmarks/tabulate.py [walk] [big] [csv] [endless] [beside]
"""

import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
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


@dataclass(frozen=True)
class Tiles(planning.Model):
    """The fifteen puzzle, with 10^13 states, in which a tile sticks one time in five."""

    tiles: tuple = (1, 0, *range(2, 16))

    def start(self):
        return np.array(self.tiles, np.int8)

    def terminal(self, board):
        return (board == np.arange(16)).all()

    def actions(self, board):
        gap = board.argmin()
        for cell in range(16):
            if abs(cell // 4 - gap // 4) + abs(cell % 4 - gap % 4) == 1:
                yield cell

    def outcomes(self, board, cell):
        after = board.copy()
        after[board.argmin()], after[cell] = board[cell], 0
        yield 0.8, after, -1.0
        yield 0.2, board, -1.0


def manhattan(board):
    moves = 0
    for cell, tile in enumerate(board):
        if tile:
            moves += abs(cell // 4 - tile // 4) + abs(cell % 4 - tile % 4)
    return -moves / 0.8


def walk_rows(models):
    for name, model in models.items():
        with suppress(planning.ModelError):
            planning.tabulate(model, max_states=10_000)  # compiles
        planning.tabulate(Stock(200))
        sizes = []

        def work(model=model, sizes=sizes):
            table = planning.tabulate(model)
            sizes[:] = table.n_states, len(table.successor)

        seconds = best_time(work, 3, patience=3)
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


@dataclass(frozen=True)
class Counter(planning.Model):
    """Counts for ever."""

    def start(self):
        return 0

    def actions(self, count):
        yield 0

    def step(self, count, action):
        return count + 1, 0.0


@dataclass(frozen=True)
class InterpretedCounter(Counter):
    compilable = False


def endless():
    def refuse(model):
        with suppress(planning.ModelError):
            planning.tabulate(model)
            raise AssertionError("an endless model was tabulated")

    models = {
        "Counter": Counter(),
        "Slippery plain": Grid(10**9),
        "Counter, interpreted": InterpretedCounter(),
        "Slippery plain, interpreted": InterpretedGrid(10**9),
    }
    for small in Grid(100), Counter():
        with suppress(planning.ModelError):
            planning.tabulate(small, max_states=50_000)
    rows = ((name, best_time(partial(refuse, model), 1)) for name, model in models.items())
    print_table(["Endless model", "Seconds to refuse"], rows)


def beside():
    """What runs beside the solvers: simulation and LRTDP."""
    grid = Grid(100)
    solution = planning.solve(grid)
    policies = {
        "Uniform": None,
        "Solution": solution,
        "Compiled function": lambda cell: 1 if cell[1] < cell[0] else 2,
        "Python callable": {
            cell: solution.policy(cell) for cell in solution.model.state_labels
        }.get,
    }
    rows = []
    for name, policy in policies.items():
        run = planning.simulate(grid, policy, planning.Limit(seconds=0.3), seed=0)
        rows.append((name, run.steps / run.seconds / 1e6))
    print_table(["Policy", "Million steps/s"], rows)

    planning.lrtdp(Tiles(), heuristic=manhattan)
    board, rng, rows = Tiles().start(), np.random.default_rng(0), []
    for shuffles in 50, 100:
        for _ in range(50):
            cell = rng.choice(list(Tiles().actions(board)))
            board = next(Tiles().outcomes(board, cell))[1]
        puzzle = Tiles(tuple(board.tolist()))
        plan = planning.lrtdp(puzzle, planning.Limit(seconds=5), heuristic=manhattan)
        rows.append((shuffles, plan.value, plan.stop.value, f"{plan.states:,}", plan.seconds))
    print_table(["Shuffles", "Value", "Stop", "States met", "Seconds"], rows)


if __name__ == "__main__":
    print_setting("numpy", "pandas")
    parts = {part.__name__: part for part in (walk, big, csv, endless, beside)}
    for chosen in sys.argv[1:] or ["walk", "csv", "beside"]:
        parts[chosen]()
