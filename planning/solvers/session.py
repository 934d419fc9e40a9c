"""The steps that every exact solve shares: its settings, its table, its account and its report."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from planning.binding import bind
from planning.budget import Budget, ProgressOption
from planning.errors import ConvergenceWarning, ModelError, warn
from planning.limit import Limit, Stop
from planning.mdp import MDP
from planning.mdp.rows import Floats, as_floats
from planning.mdp.threads import thread_count
from planning.model import Model
from planning.parameters import real, whole
from planning.solvers.average import solve_average
from planning.solvers.discounted import solve_discounted
from planning.solvers.games import solve_game
from planning.solvers.job import Answer, Halted, Job, Tally, Unbounded
from planning.solvers.solution import Solution
from planning.solvers.table import Table, first_rows
from planning.solvers.total import solve_total

TOLERANCE = 1e-6
CRITERIA = ("discounted", "total", "average")


class Settings(NamedTuple):
    """The options of `solve` and `evaluate_policy`, as given."""

    method: str
    tol: float | None
    horizon: int | None
    criterion: str | None
    limit: Limit | None
    threads: int | None
    progress: ProgressOption


class Session:
    """One call of a solver. Settings are checked before the model is tabulated."""

    def __init__(self, name: str, model: Model, settings: Settings, walk: Mapping[str, Any]):
        _check(settings)
        self.name, self.settings, self.tally = name, settings, Tally()
        self.tol = TOLERANCE if settings.tol is None else float(settings.tol)
        limit = settings.limit
        budget = Budget(name, limit, "backups", ("iterations",), settings.progress, self.tally.show)
        seconds = (limit and limit.seconds) or math.inf
        self.job = Job(
            budget, settings.method, settings.threads, self.tally, budget.allowed("iterations")
        )
        self.compiled = True
        if not isinstance(model, MDP):
            from planning.tables.reachable import tabulate

            walking = Limit(seconds=seconds) if seconds < math.inf else None
            source, model = (
                model,
                tabulate(model, limit=walking, progress=settings.progress, **walk),
            )
            self.compiled = not bind(source).interpreted
        self.mdp = model
        self.criterion = settings.criterion or ("total" if model.discount == 1 else "discounted")
        if settings.criterion == "discounted" and model.discount == 1 and not settings.horizon:
            raise ModelError("the discounted criterion needs a discount below 1, and this one is 1")
        if settings.criterion in ("total", "average") and model.discount != 1:
            self.mdp = model.replace(discount=1.0)
        if settings.horizon:
            self.criterion = "horizon"

    @cached_property
    def table(self) -> Table:
        return Table.of(self.mdp)

    def state_values(self, name: str, given: Any) -> Floats | None:
        """Player 0's values in a new array, from the movers' in an array, mapping or solution."""
        if given is None:
            return None
        labels = self.mdp.state_labels
        if isinstance(given, Solution):
            known = given.model.state_labels
            values = np.where(np.isfinite(given.values), given.values, 0.0)
            if known.given is not labels.given or len(known) != len(labels):
                values = np.array([values[known.index(s)] if s in known else 0.0 for s in labels])
        elif isinstance(given, Mapping):
            values = np.zeros(len(labels))
            values[[labels.index(state) for state in given]] = as_floats(name, list(given.values()))
        else:
            values = as_floats(
                name, [given(state) for state in labels] if callable(given) else given
            )
        if values.shape != (len(labels),) or not np.isfinite(values).all():
            raise ValueError(
                f"{name} must give a finite number for each of the {len(labels)} states"
            )
        signs = Table.of(self.mdp, lazily=True).signs()
        return np.where(np.diff(self.mdp.first_row) > 0, values * signs, 0.0)  # the end is worth 0

    def optimise(self, table: Table, job: Job, tol: float, initial: Floats | None = None) -> Answer:
        """Solve any table over this model's states, under an endless criterion."""
        try:
            if self.criterion == "discounted":
                return solve_discounted(table, job, tol, initial)
            if len(table.mover):
                return solve_game(table, job, tol, initial, self.criterion == "average")
            if self.criterion == "average":
                return solve_average(table, job, tol, initial)
            return solve_total(table, job, tol, initial)
        except Halted:
            return Answer(np.zeros(table.states), first_rows(table), math.inf)
        except Unbounded as error:
            raise self.unbounded(error.state, error.why) from None

    def unbounded(self, state: int, why: str) -> ModelError:
        return ModelError(
            f"{self.mdp.state_labels.describe(state)}: the total reward {why}; use a discount "
            "below 1, a horizon, or criterion='average'"
        )

    def report(self, answer: Answer, actions: Any, trouble: str = "", **extras: Any) -> Solution:
        """Turn an answer into the user's terms, and warn if it falls short."""
        values, bias, mdp = answer.values, answer.bias, self.mdp
        if self.criterion == "total" and np.isinf(dead := values[mdp.start_state]).any():
            raise self.unbounded(mdp.start_state[np.argmin(dead)], "can never stop falling")
        if self.criterion == "average" and bias is None:
            bias = np.full(mdp.n_states, np.nan)
        if len(mdp.mover):
            signs = self.table.signs()
            values, bias = values * signs + 0.0, None if bias is None else bias * signs + 0.0
        if self.criterion == "average" and bias is not None:
            extras["gains"], values = values, bias
        elif self.criterion == "horizon":
            extras["stage_values"], values = values, values[0]
        bound, budget = float(answer.bound), self.job.budget
        done = bound <= self.tol and not trouble
        if done and bias is not None and budget.halted():
            done, trouble = False, "the bias is unfinished"
        stop = Stop.CONVERGED if done else budget.stop or Stop.PRECISION
        if not done and stop is not Stop.INTERRUPTED:
            why = (
                "floating point allows no better"
                if stop is Stop.PRECISION
                else f"its {stop} ran out"
            )
            warn(
                f"{self.name} did not converge, because {trouble or why}: the error is at most "
                f"{bound:.3g}, and tol is {self.tol:.3g}",
                ConvergenceWarning,
            )
        method = self.settings.method
        return Solution(
            model=mdp,
            criterion=self.criterion,
            method="+".join(self.tally.methods) or method if method == "auto" else method,
            values=values,
            policy=actions,
            error_bound=bound,
            iterations=self.tally.iterations,
            stop=stop,
            seconds=budget.seconds,
            compiled=self.compiled,
            **extras,
        )


def _check(settings: Settings) -> None:
    tol, horizon, criterion = settings.tol, settings.horizon, settings.criterion
    if tol is not None:
        real("tol", tol, 0, above=True)
    if criterion is not None and criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {', '.join(CRITERIA)}, not {criterion!r}")
    if horizon is not None:
        whole("horizon", horizon, 1)
        if criterion == "average":
            raise ValueError("the average criterion has no horizon: give one or the other")
    thread_count(0, settings.threads)
