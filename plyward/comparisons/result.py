"""The answer to a comparison: one tidy table, and what it adds up to."""

import csv
import io
import json
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

from planning import Stop
from planning.estimate import check_confidence
from planning.files import StrPath, atomic_write
from planning.registry import suggest
from planning.result import Result
from plyward.comparisons import tables
from plyward.comparisons.journal import KIND, VERSION, Journal
from plyward.comparisons.plan import COLUMNS, Entry, Plan, Row
from plyward.text import spreadsheet_text


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """What `compare` gives. `print` shows a summary. Each table is a list of dicts.

    `stop` is "finished" if every cell has ended, and otherwise "interrupted".
    """

    plan: Plan
    cells: int
    """How many have ended, those skipped or failed included."""
    skipped: int
    failed: int
    resumed: int
    """How many came from the results file."""
    problems: list[Row]
    """What is known of each problem, such as its best value."""
    machines: list[dict[str, str]]
    """The workers' hardware and versions."""
    _rows: list[Row]

    headline = ("cells", "skipped", "failed")

    @classmethod
    def of(cls, journal: Journal, stop: Stop | None, seconds: float, resumed: int) -> Self:
        """What a journal holds for its latest plan."""
        assert journal.plan is not None
        plan, blank = journal.plan, dict.fromkeys(COLUMNS)
        cells = [journal.cells[cell] for cell in plan.cells() if cell in journal.cells]
        rows = [blank | row for cell in cells for row in cell]
        statuses = [cell[0]["status"] for cell in cells]
        facts = [(each.label, journal.facts.get(each.label)) for each in plan.problems]
        return cls(
            stop=stop or (Stop.FINISHED if len(cells) == plan.size() else Stop.INTERRUPTED),
            seconds=seconds,
            compiled=False not in tables.column(rows, "compiled"),
            plan=plan,
            cells=len(cells),
            skipped=statuses.count("skipped"),
            failed=statuses.count("failed"),
            resumed=min(resumed, len(cells)),
            problems=[{"problem": label} | known._asdict() for label, known in facts if known],
            machines=journal.machines,
            _rows=rows,
        )

    @property
    def rows(self) -> list[Row]:
        """The tidy table: a row for each run, and two for each game. Parameters get columns."""
        problems = _columns(self.plan.problems, "problem_", "problem_")
        algorithms = _columns(self.plan.algorithms, "algorithm_", "")
        return [
            {name: row[name] for name in COLUMNS}
            | problems[row["problem"]]
            | algorithms[row["algorithm"]]
            for row in self._rows
        ]

    def summary(self, metric: str = "value", confidence: float = 0.95) -> list[Row]:
        """The mean and interquartile mean over seeds, with bootstrap intervals."""
        if metric not in tables.METRICS:
            raise ValueError(f"there is no metric {metric!r}: {suggest(metric, tables.METRICS)}")
        return tables.summary(self._rows, metric, check_confidence(confidence))

    def overall(self, confidence: float = 0.95) -> list[Row]:
        """The same for `score` over all problems, where 0 is random play and 1 is the best."""
        return tables.overall(self._rows, check_confidence(confidence))

    def ratings(self, confidence: float = 0.95) -> list[Row]:
        """Each bot's Elo in each round robin, above the mean of the field."""
        return tables.ratings(self._rows, check_confidence(confidence))

    def crosstable(self) -> list[Row]:
        """Each bot's wins, draws and losses against each other."""
        return tables.crosstable(self._rows)

    def remarks(self) -> list[Row]:
        """Why cells were skipped, failed or forfeited."""
        return tables.remarks(self._rows)

    def to_pandas(self) -> Any:
        """`rows` as a data frame. Any other table is one by `pandas.DataFrame(table)`."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError('this needs pandas: pip install "plyward[pandas]"') from error
        rows = self.rows
        frame = pandas.DataFrame(rows, columns=list(rows[0] if rows else COLUMNS))
        return frame.astype({name: float for name, kind in COLUMNS.items() if kind == int | float})

    def to_csv(self, path: StrPath) -> None:
        """Write `rows`. Text that a spreadsheet would run as a formula gets a `'` before it."""
        rows = self.rows
        with atomic_write(path) as file:
            text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
            lines = [rows[0] if rows else COLUMNS, *(row.values() for row in rows)]
            csv.writer(text).writerows(
                [spreadsheet_text(x) if isinstance(x, str) else x for x in line] for line in lines
            )
            text.detach()

    def to_dict(self) -> dict[str, Any]:
        """Every table, in JSON's own types."""
        return {
            "kind": f"{KIND} tables",
            "version": VERSION,
            "title": self.plan.title,
            "stop": str(self.stop),
            "unit": self.plan.rules.unit,
            "seeds": self.plan.seeds,
            **{name: getattr(self, name) for name in _COUNTS},
            "summary": [row for metric in tables.METRICS for row in self.summary(metric)],
            "overall": self.overall(),
            "ratings": self.ratings(),
            "crosstable": self.crosstable(),
            "remarks": self.remarks(),
            "rows": self.rows,
        }

    def to_json(self, path: StrPath) -> None:
        """Write `to_dict()`."""
        with atomic_write(path) as file:
            file.write(json.dumps(self.to_dict(), allow_nan=False).encode())

    def report(self, path: StrPath) -> None:
        """Write one HTML file that holds its tables and plots, and needs nothing else."""
        page = import_module("plyward.comparisons.report").page(self)
        with atomic_write(path) as file:
            file.write(page.encode(errors="backslashreplace"))

    def __str__(self) -> str:
        return str(import_module("plyward.comparisons.layout").as_text(self))

    def _repr_html_(self) -> str:
        return str(import_module("plyward.comparisons.report").in_notebook(self))


_COUNTS = ("seconds", "cells", "skipped", "failed", "resumed", "machines", "problems")


def _columns(entries: list[Entry], own: str, prefix: str) -> dict[str, Row]:
    """Each entry's name and parameters, under headings that no other column has."""
    taken = {*COLUMNS, "name"}
    headings = {
        key: (own if key in taken or key.startswith(("problem_", "algorithm_")) else prefix) + key
        for entry in entries
        for key in entry.parameters
    }
    return {
        entry.label: {f"{own}name": entry.name}
        | {heading: entry.parameters.get(key) for key, heading in headings.items()}
        for entry in entries
    }
