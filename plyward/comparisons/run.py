"""Runs an experiment: first a survey of each problem, and then the cells that are not yet saved."""

import itertools
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from planning import FormatError, Stop
from planning.budget import Budget, ProgressOption
from planning.errors import warn
from planning.files import StrPath
from plyward.comparisons.algorithm import UnfitError
from plyward.comparisons.cells import Answer, Cells, Task
from plyward.comparisons.experiment import (
    SETTINGS,
    Experiment,
    known_keys,
    make_experiment,
    read_toml,
)
from plyward.comparisons.journal import Journal
from plyward.comparisons.machine import this_machine
from plyward.comparisons.plan import Cell, Entry
from plyward.comparisons.result import Comparison
from plyward.workers.dispatch import Dispatch, counted
from plyward.workers.process import Death, Item

_CHANGES_SHOWN = 3


class ComparisonWarning(RuntimeWarning):
    """A cell of a comparison failed."""


def compare(
    experiment: StrPath | Mapping[str, Any] | None = None,
    /,
    *,
    workers: int = 1,
    executor: Executor | None = None,
    results: StrPath | None = None,
    redo: bool = False,
    progress: ProgressOption = False,
    **settings: Any,
) -> Comparison:
    """Run every algorithm on every problem, under each budget and seed. Games get a round robin.

    `experiment` is a TOML file or a mapping, and keywords give or replace its settings: `problems`,
    `algorithms`, `budget`, `seeds` and the others in `docs/comparing.md`.

    executor: any `concurrent.futures.Executor` or a Dask `Client`, in place of `workers`.
    results: a file to save each cell to as it ends, and to resume from. For `NAME.toml` the
        default is `NAME.results.jsonl`, and otherwise nothing is saved.
    redo: run again the cells that failed, or whose code or settings have changed.
    """
    settings, folder = known_keys(settings, SETTINGS, "the experiment"), None
    if isinstance(experiment, Mapping):
        settings = known_keys(experiment, SETTINGS, "the experiment") | settings
    elif experiment is not None:
        path = Path(experiment).expanduser()
        settings = (
            {"title": path.stem} | known_keys(read_toml(path), SETTINGS, str(path)) | settings
        )
        folder, results = path.resolve().parent, results or results_beside(path)
    made = make_experiment(settings, folder)
    with Journal() if results is None else Journal.open(Path(results).expanduser()) as journal:
        version = this_machine()["plyward"]
        if (changes := journal.changes(made.plan, version)) and not redo:
            more = len(changes) - _CHANGES_SHOWN
            raise ValueError(
                f"{results} holds results of another experiment: "
                f"{'; '.join(changes[:_CHANGES_SHOWN])}{f', and {more:,} more' * (more > 0)}. Name "
                "another results file, or ask to redo what has changed (--redo)"
            )
        run = _Run(made, journal, redo)
        return run.finish(version, workers, executor, progress)


def results_beside(experiment: Path) -> Path:
    """Where the results of an experiment's file go by default."""
    return experiment.with_suffix(".results.jsonl")


def load_comparison(results: StrPath) -> Comparison:
    """The results saved so far in a file. Nothing is run, and none of the user's code is needed."""
    journal = Journal.read(Path(results).expanduser())
    if journal.plan is None:
        raise FormatError(f"{results} holds no results yet")
    return Comparison.of(journal, None, 0.0, len(journal.cells))


class _Run:
    def __init__(self, experiment: Experiment, journal: Journal, redo: bool) -> None:
        self.experiment, self.journal, self.redo = experiment, journal, redo
        self.plan, self.job = experiment.plan, Cells(experiment)
        self.tasks: dict[int, Task] = {}
        """Those that have been dealt and not answered."""
        self.numbers = itertools.count()
        self.failed = 0
        self.warned: set[str] = set()

    def finish(
        self, version: str, workers: int, executor: Executor | None, progress: ProgressOption
    ) -> Comparison:
        plan, journal = self.plan, self.journal
        total = plan.size()
        account = counted("compare", "cells", total, progress, lambda: {"failed": self.failed})
        with Dispatch(self.job, (), self.judge, workers, executor) as pool, account as budget:
            if (journal.plan, journal.version) != (plan, version):
                journal.add(plan=plan.to_json(), plyward=version)
            missing = {each.label: self.missing(each) for each in plan.problems}
            budget.resume_from(resumed := total - sum(map(len, missing.values())))
            for problem, cells in missing.items():
                facts = journal.facts.get(problem)
                if cells and (facts is None or (self.redo and facts.fault)):
                    pool.add(self.items([Task(problem)]))
                else:
                    pool.add(self.items(self.sifted(cells, budget)))
            # Workers that have no survey to do start up meanwhile.
            pool.add(self.items([Task()] * (min(pool.width, total - resumed) - 1)))
            while not budget.poll():
                for number, answer in pool.wait():
                    task = self.tasks.pop(number)
                    self.take(task, answer, budget)
                    if task.problem is not None and task.cell is None:
                        pool.add(self.items(self.sifted(missing[task.problem], budget)))
                journal.flush()
            stop, seconds = budget.stop, budget.seconds
        return Comparison.of(
            journal, stop if budget.done < total else Stop.FINISHED, seconds, resumed
        )

    def judge(self, death: Death, again: bool) -> Answer | None:
        return self.job.judge(self.tasks[death.number], death, again)

    def missing(self, problem: Entry) -> list[Cell]:
        saved = self.journal.cells
        return [
            cell
            for cell in self.plan.cells_of(problem)
            if cell not in saved or (self.redo and saved[cell][0]["status"] == "failed")
        ]

    def items(self, tasks: Any) -> Iterator[Item]:
        for task in tasks:
            self.tasks[number := next(self.numbers)] = task
            yield number, task

    def sifted(self, cells: list[Cell], budget: Budget) -> Iterator[Task]:
        """The tasks for one problem's cells. Those that plainly cannot run are answered here."""
        for cell in cells:
            facts = self.journal.facts[cell.problem]
            task = Task(cell.problem, cell, facts)
            if reason := self.unfit(cell):
                self.take(task, Answer([cell.row("skipped", note=reason)]), budget)
            elif facts.fault:
                self.take(task, Answer([cell.row("failed", note=facts.fault)]), budget)
            else:
                yield task

    def unfit(self, cell: Cell) -> str | None:
        model = self.experiment.models[cell.problem]
        try:
            for label in filter(None, (cell.algorithm, cell.opponent)):
                self.experiment.algorithms[label].check_fit(model)
        except UnfitError as reason:
            return str(reason)
        lonely = model.players == 2 and cell.opponent is None
        return "a game takes two bots, and the experiment has one" if lonely else None

    def take(self, task: Task, answer: Answer, budget: Budget) -> None:
        if answer.machine and answer.machine not in self.journal.machines:
            self.journal.add(machine=answer.machine)
        if answer.facts is not None:
            self.journal.add(problem=task.problem, facts=answer.facts._asdict())
        if not answer.rows:
            return
        rows = [{k: v for k, v in row.items() if v is not None} for row in answer.rows]
        self.journal.add(rows=rows)
        budget.done += 1
        if rows[0]["status"] == "failed":
            self.failed += 1
            name = self.experiment.algorithms[rows[0]["algorithm"]].name
            if (key := f"{task.problem} {name}") not in self.warned:
                self.warned.add(key)
                warn(
                    f"{rows[0]['algorithm']} failed on {task.problem}: {rows[0]['note']}",
                    ComparisonWarning,
                )
