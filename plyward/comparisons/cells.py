"""The job that workers run: surveys of problems, and cells."""

import contextlib
import dataclasses
import itertools
import math
import numbers
import time
import warnings
from typing import Any, NamedTuple

import numpy as np

import planning
from games.bots import Bot, Turn
from planning import ConvergenceWarning, Limit, Model, ModelError
from planning.binding import bind
from planning.model import supports
from planning.result import Result
from planning.tables.reachable import TooBigError
from plyward.comparisons.algorithm import Algorithm, Allowance, UnfitError, unfit_if_refused
from plyward.comparisons.bouts import Bouts
from plyward.comparisons.experiment import Experiment
from plyward.comparisons.machine import this_machine
from plyward.comparisons.offline import Function, Solver
from plyward.comparisons.plan import LARGEST, Cell, Row
from plyward.comparisons.reference import Facts, Reference, survey, tabulated
from plyward.comparisons.scoring import Scorer
from plyward.faults import describe_error
from plyward.workers.child import seed_globals
from plyward.workers.process import Death
from plyward.workers.stopwatch import NOBODY, Stopwatch
from search import POMCPAgent

HANG_SECONDS = 3600.0
"""With no `timeout`, a run or a move that takes this much longer than its budget has hung."""

_SURVEY_SECONDS = 120.0
_CURVE_POINTS = 40
_KEPT_PROBLEMS = 2


class Task(NamedTuple):
    """A cell with the facts of its problem, or the survey that finds them, or nothing at all."""

    problem: str | None = None
    cell: Cell | None = None
    facts: Facts | None = None


class Answer(NamedTuple):
    """What a task gives."""

    rows: list[Row]
    facts: Facts | None = None
    machine: dict[str, Any] | None = None
    """Sent with a worker's first answer."""


class Cells:
    """Runs tasks. It keeps what the cells of one problem share."""

    def __init__(self, experiment: Experiment) -> None:
        self.models, self.algorithms = experiment.models, experiment.algorithms
        self.rules, self.timeout = experiment.plan.rules, experiment.timeout
        self._references: dict[Any, Reference] = {}
        self._bouts = Bouts(experiment)
        self._warm: set[Any] = set()
        self._too_big: dict[str, str] = {}
        self._introduced = False

    def run(self, number: int, task: Task, watch: Stopwatch) -> Answer:
        machine = None
        if not self._introduced:
            warnings.simplefilter("ignore", ConvergenceWarning)  # a budget is meant to run out
            machine, self._introduced = this_machine(), True
        problem, cell, facts = task
        if problem is None:
            return Answer([], None, machine)
        watch.start(NOBODY, (self.timeout or HANG_SECONDS) + _SURVEY_SECONDS)
        try:
            if cell is None or facts is None:
                facts, known = survey(self.models[problem], self.rules)
                self._reference(problem, facts, known)
                return Answer([], facts, machine)
            seed_globals(f"{cell.seed} {cell.game}")
            if cell.opponent is None:
                return Answer([self._single(cell, facts, watch)], None, machine)
            reference = self._reference(problem, facts)
            return Answer(self._bouts.play(cell, reference, watch), None, machine)
        except UnfitError as reason:
            return self._ended(task, "skipped", str(reason))._replace(machine=machine)
        except BaseException as error:  # a worker hears no Ctrl-C, so even that is the cell's
            return self._ended(task, "failed", describe_error(error))._replace(machine=machine)
        finally:
            watch.stop()

    def _ended(self, task: Task, status: str, note: str) -> Answer:
        if task.cell is None:
            return Answer([], None if task.problem is None else Facts(0, fault=note))
        return Answer([task.cell.row(status, note=note)])

    def judge(self, task: Task, death: Death, again: bool) -> Answer | None:
        """What a task gives whose process died, or None to run it again."""
        if again and not death.begun:
            raise ChildProcessError(f"a worker failed twice in loading the experiment: {death.how}")
        if task.cell and (rows := self._bouts.forfeit(task.cell, death, again)):
            return Answer(rows)
        if death.hung:
            return self._ended(task, "failed", f"no answer within {death.allowed:g} s")
        return self._ended(task, "failed", death.how) if again else None

    def _reference(self, problem: str, facts: Facts, known: Reference | None = None) -> Any:
        """A problem's exact solution, or None. The latest few are kept."""
        if facts.optimal is not None and problem not in self._references:
            if len(self._references) >= _KEPT_PROBLEMS:
                del self._references[next(iter(self._references))]
            self._references[problem] = known or Reference(self.models[problem], self.rules, facts)
        return self._references.get(problem)

    def _allowed(self, cell: Cell) -> float:
        return self.timeout or HANG_SECONDS + (self._allowance(cell).seconds or 0)

    def _allowance(self, cell: Cell) -> Allowance:
        return Allowance(self.rules.unit, cell.budget)

    def _single(self, cell: Cell, facts: Facts, watch: Stopwatch) -> Row:
        model, algorithm = self.models[cell.problem], self.algorithms[cell.algorithm]
        reference = self._reference(cell.problem, facts)
        began = time.perf_counter()
        watch.start(0, self._allowed(cell) + _SURVEY_SECONDS * isinstance(algorithm, Solver))
        self._warm_up(cell.problem, algorithm)
        watch.start(0, self._allowed(cell))
        with unfit_if_refused(not isinstance(algorithm, Function)):
            answer, calls = self._plan(cell, algorithm, facts, watch)
        seconds = watch.stop()
        row = cell.row("ok", per="run", seconds=seconds, calls=calls)
        row["compile_seconds"] = max(time.perf_counter() - began - seconds, 0.0)
        if isinstance(answer, Result):
            row |= {"stop": str(answer.stop), "compiled": answer.compiled}
        if isinstance(answer, planning.Run):
            row["curve"] = _curve(answer.rewards)
            world = _world_after(model, answer.steps)
            if world is not model:  # a learner is scored in the world that it ended in
                model, (facts, reference) = world, survey(world, self.rules)
        row["estimate"] = _estimate(answer, model)
        watch.start(0, self._allowed(cell) + _SURVEY_SECONDS)
        scorer = Scorer(
            model, reference, facts.horizon, self.rules.episodes, cell.seed, watch,
            self._allowed(cell), self._allowance(cell).seconds,
        )  # fmt: skip
        predicts = isinstance(getattr(answer, "agent", None), planning.TDLambda)
        if not isinstance(answer, numbers.Real):
            with unfit_if_refused(algorithm.online):
                policy = answer.agent.policy if predicts else answer
                row["value"], row["scored"] = scorer.score(policy, algorithm.online)
            if not abs(row["value"]) <= LARGEST / 10:
                raise ModelError("a reward is not a finite number")
        if algorithm.online or isinstance(answer, (Bot, POMCPAgent)):
            row |= scorer.meter.measures()
        truth = row["value"] if predicts else facts.optimal
        if None not in (truth, row["estimate"]):
            row["error"] = round(abs(row["estimate"] - truth), 12)
        if reference is not None and "value" in row:
            row |= _standing(reference, row["value"])
        return row | self._allowance(cell).remark(row)

    def _warm_up(self, problem: str, algorithm: Algorithm) -> None:
        """Pay for imports and first uses off the clock. The user's code is never run for this."""
        if (key := (problem, algorithm.name, *algorithm.options)) in self._warm:
            return
        self._warm.add(key)
        bind(model := self.models[problem])
        if isinstance(algorithm, Function) or isinstance(algorithm.source, Bot):
            return
        with contextlib.suppress(Exception):  # the real run will say what is wrong
            if isinstance(algorithm, Solver):
                model = _tiny(model)
                algorithm = dataclasses.replace(algorithm, limits={"iterations": 3})
            answer = algorithm.run(model, Allowance("seconds", 0.005), 0)
            if isinstance(answer, Bot):
                answer.choose(model, model.start(), Turn(np.random.default_rng(0)))
            elif isinstance(answer, planning.BeliefAgent):
                answer.act()

    def _plan(
        self, cell: Cell, algorithm: Algorithm, facts: Facts, watch: Stopwatch
    ) -> tuple[Any, int | None]:
        """An algorithm's answer, and the calls of the model that it took."""
        model, allowance = self.models[cell.problem], self._allowance(cell)
        if not isinstance(algorithm, Solver):
            answer = algorithm.run(model, allowance, cell.seed)
            counts = isinstance(answer, Result) and isinstance(getattr(answer, "steps", 0.0), int)
            return answer, answer.steps if counts else None
        table = self._table(cell, facts)
        if (seconds := allowance.seconds) is not None:
            allowance = Allowance("seconds", max(seconds - watch.elapsed(), 1e-6))
        if self.rules.horizon and algorithm.method not in ("pi", "mpi", "lp"):
            options = {"horizon": self.rules.horizon, **algorithm.options}
            algorithm = dataclasses.replace(algorithm, options=options)
        answer = algorithm.run(table, allowance, cell.seed)
        return dataclasses.replace(answer, compiled=not bind(model).interpreted), len(table.reward)

    def _table(self, cell: Cell, facts: Facts) -> planning.MDP:
        """A solver's table. Each state and action in it costs one call, for its outcomes."""
        calls: Any = cell.budget if self.rules.unit == "calls" else math.inf
        model, pairs = self.models[cell.problem], facts.pairs
        if cell.problem in self._too_big:
            raise UnfitError(self._too_big[cell.problem])
        if pairs is None or pairs <= calls:
            seconds = self._allowance(cell).seconds
            try:
                table = tabulated(model, **{"limit": Limit(seconds=seconds)} if seconds else {})
            except TimeoutError:
                raise UnfitError("listing the model takes longer than the budget") from None
            except TooBigError as error:
                self._too_big[cell.problem] = str(error).partition(", such as")[0]
                raise UnfitError(self._too_big[cell.problem]) from None
            if (pairs := len(table.reward)) <= calls:
                return table
        raise UnfitError(f"listing the model takes {pairs:,} calls, more than the budget")


def _standing(reference: Reference, value: float) -> Row:
    facts, regret = reference.facts, reference.regret(value)
    span = 0.0 if facts.random is None else reference.regret(facts.random)
    score = 1 - regret / span if span > 0 else None
    row = {"optimal": facts.optimal, "regret": regret, "score": score, "floor": reference.floor}
    return row | {"value": 0.0} if abs(value) < 1e-12 * abs(regret) else row


def _estimate(answer: Any, model: Model) -> float | None:
    """What an algorithm itself takes the start to be worth."""
    answer = getattr(answer, "agent", answer)
    value = answer if isinstance(answer, numbers.Real) else getattr(answer, "value", None)
    if isinstance(answer, (planning.Agent, planning.FittedValues)):
        starts = list(itertools.islice(model.starts(), 1001)) if supports(model, "starts") else []
        worth = answer.value if isinstance(answer, planning.Agent) else answer.value_of
        value = sum(p * worth(s) for p, s in starts) if 0 < len(starts) <= 1000 else None
    return (
        float(value)
        if isinstance(value, numbers.Real) and abs(float(value)) <= LARGEST / 10
        else None
    )


def _world_after(model: Any, steps: int) -> Any:
    while getattr(model, "changes_at", None) is not None and steps > model.changes_at:
        model = model.changed()
    return model


def _curve(rewards: Any) -> list[list[float]]:
    """The mean reward a step, in blocks, and the step that each block ends at."""
    ends = np.unique(np.linspace(0, len(rewards), _CURVE_POINTS + 1).astype(int))
    means = np.add.reduceat(rewards, ends[:-1]) / np.diff(ends) if len(rewards) else ends[1:]
    return [ends[1:].tolist(), [float(f"{mean:.4g}") for mean in means.tolist()]]


def _tiny(model: Model) -> Model:
    """A table of the same kind as a model's, which a solver can warm up on."""
    moves, rewards = [[0.5, 0.5, 0], [0, 0.5, 0.5]] * 2 + [[0, 0, 1]] * 2, [-1, -2, 0]
    table = planning.MDP(moves, rewards, model.discount)
    hidden = supports(model, "sample_observation")
    return planning.POMDP.from_mdp(table, [[0.5, 0.5]] * 3) if hidden else table
