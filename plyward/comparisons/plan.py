"""An experiment as plain data, which a results file can hold: its labels, and so its cells."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

MAX_CELLS = 1_000_000
MAX_PLAYERS = 100
"""In one round robin."""

LARGEST = 1e300
"""No figure in the table is larger, so that sums of them are finite."""

Row = dict[str, Any]

_NUMBER = int | float
COLUMNS: dict[str, Any] = {
    "problem": str, "algorithm": str, "budget": _NUMBER, "seed": int, "opponent": str, "game": int,
    "status": str, "value": _NUMBER, "optimal": _NUMBER, "regret": _NUMBER, "score": _NUMBER,
    "scored": str, "estimate": _NUMBER, "error": _NUMBER, "per": str, "seconds": _NUMBER,
    "compile_seconds": _NUMBER, "calls": _NUMBER, "stop": str, "compiled": bool, "note": str,
}  # fmt: skip
"""The table's own columns and their types. Any but the first two may be empty."""


class Entry(NamedTuple):
    """One problem or one algorithm."""

    label: str
    name: str
    parameters: dict[str, Any]
    fingerprint: str
    plays: bool
    """Whether a problem is a two-player game, or an algorithm can play one."""


class Rules(NamedTuple):
    """The settings that shape a cell's result."""

    unit: str | None = None
    """What the budget counts."""
    horizon: int | None = None
    episodes: int | None = None
    max_transitions: int | None = None
    opening_plies: int | None = None


class Cell(NamedTuple):
    """One run, or one game. Problems and algorithms go by their labels."""

    problem: str
    algorithm: str
    budget: float | None
    seed: int
    opponent: str | None = None
    game: int | None = None
    """Its number among those of its pairing and seed. `algorithm` is player 0 in the even ones."""

    def row(self, status: str, **measures: Any) -> Row:
        """The cell's line in the table."""
        return {**self._asdict(), "status": status, **measures}


class Plan(NamedTuple):
    """All that decides which cells there are."""

    title: str
    problems: list[Entry]
    algorithms: list[Entry]
    budgets: list[float | None]
    seeds: list[int]
    games: int
    """For each pairing of a round robin."""
    rules: Rules

    def size(self) -> int:
        """How many cells there are."""
        players = len(self._players())
        games = sum(problem.plays for problem in self.problems)
        robin = players * (players - 1) // 2 * self.games + len(self.algorithms) - players
        runs = (len(self.problems) - games) * len(self.algorithms) * len(self.seeds)
        return len(self.budgets) * (runs + games * robin)

    def cells(self) -> Iterator[Cell]:
        """Every cell, in the order of the table."""
        for problem in self.problems:
            yield from self.cells_of(problem)

    def cells_of(self, problem: Entry) -> Iterator[Cell]:
        """In a game, an algorithm that cannot take part has one cell, to say why."""
        players = self._players() if problem.plays else []
        seeds = self.seeds[:1] if problem.plays else self.seeds
        for algorithm in self.algorithms:
            if not (players and algorithm.plays):
                for budget, seed in itertools.product(self.budgets, seeds):
                    yield Cell(problem.label, algorithm.label, budget, seed)
        for budget, (one, other) in itertools.product(
            self.budgets, itertools.combinations(players, 2)
        ):
            for number in range(self.games):
                lap, place = divmod(number // 2, len(self.seeds))
                yield Cell(
                    problem.label, one, budget, self.seeds[place], other, 2 * lap + number % 2
                )

    def _players(self) -> list[str]:
        players = [algorithm.label for algorithm in self.algorithms if algorithm.plays]
        return players if len(players) > 1 else []

    def check_size(self) -> None:
        """Refuse a plan past the limits."""
        check_cells(self.size())
        players = len(self._players())
        if players > MAX_PLAYERS and any(problem.plays for problem in self.problems):
            raise ValueError(f"a round robin takes at most {MAX_PLAYERS} bots, not {players:,}")

    def to_json(self) -> dict[str, Any]:
        """The plan in JSON's types."""
        return self._asdict() | {
            "problems": [entry._asdict() for entry in self.problems],
            "algorithms": [entry._asdict() for entry in self.algorithms],
            "rules": self.rules._asdict(),
        }


def check_cells(count: int) -> None:
    """Refuse too many cells."""
    if count > MAX_CELLS:
        shown = f"{count:,}" if count < 10**15 else "over 10^15"
        raise ValueError(
            f"the experiment multiplies out to {shown} cells, and the most is {MAX_CELLS:,}: "
            "shorten a list, or use fewer seeds or games"
        )
