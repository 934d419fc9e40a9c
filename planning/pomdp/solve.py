"""Solves a POMDP offline, with bounds on the optimal value that hold whenever it stops."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from planning.budget import UNLIMITED, Budget, ProgressOption
from planning.errors import ConvergenceWarning, ModelError, warn
from planning.limit import Limit, Stop
from planning.mdp.rows import Floats
from planning.model import Model
from planning.parameters import real, whole
from planning.pomdp.answer import Answer
from planning.pomdp.bounds import BLIND, INFORMED, QMDP, action_values
from planning.pomdp.dynamics import Dynamics, live_states
from planning.pomdp.exact import value_iteration
from planning.pomdp.lookup import Belief, as_beliefs
from planning.pomdp.points.driver import search_points
from planning.pomdp.points.graph import Graph
from planning.pomdp.points.pbvi import Rounds
from planning.pomdp.points.sarsop import Trials
from planning.pomdp.policy import AlphaPolicy, floor_of
from planning.pomdp.solution import POMDPSolution
from planning.pomdp.table import POMDP
from planning.pomdp.tabulation import tabulate_pomdp
from planning.pomdp.vectors import Group, groups_by_action
from planning.randomness import Seed, make_rng
from planning.registry import suggest

METHODS = ("auto", "sarsop", "pbvi", "exact", "qmdp", "fib", "blind")
DEFAULT_TOL = 1e-3
DEFAULT_LIMIT = Limit(seconds=10)

_ALIASES = {"vi": "exact", "incprune": "exact", "hsvi": "sarsop"}
_ONE_SIDED = ("qmdp", "fib", "blind")
# What exact value iteration may spend on a horizon before "auto" turns to search.
_EXACT_EFFORT = 500_000_000
# Multiplications that the first bounds may take before a search, which can finish their work.
_FIRST_EFFORT = 2e8


def solve_pomdp(
    model: Model,
    method: str = "auto",
    *,
    tol: float | None = None,
    horizon: int | None = None,
    limit: Limit | None = None,
    belief: Belief | None = None,
    seed: Seed = 0,
    threads: int | None = None,
    progress: ProgressOption = False,
) -> POMDPSolution:
    """Bounds on the optimal value at `belief`, by default the start, and a policy.

    "auto" is "sarsop", or "exact" if there is a horizon and that proves quick. It stops when half
    the gap is within `tol`, 0.001 unless given. With no `limit` it also stops after 10 seconds, and
    warns. One thread is used whatever `threads` is.
    """
    method = str(method).lower()
    method = _ALIASES.get(method, method)
    polish, tol = tol is None, DEFAULT_TOL if tol is None else tol
    _check(method, tol, horizon)
    table = tabulate_pomdp(model, progress=progress is True)
    if table.discount == 1 and horizon is None:
        raise ModelError(
            "with a discount of 1 a POMDP's value may be infinite, and cannot be bounded: give "
            "horizon= (--horizon), or a discount below 1"
        )
    start = table.start_distribution() if belief is None else as_beliefs(table.state_labels, belief)
    unlimited = limit is None or limit == Limit()
    run = _Run(table, start, horizon and int(horizon), float(tol), polish, make_rng(seed))
    with Budget(
        "solve",
        DEFAULT_LIMIT if unlimited else limit,
        "operations",
        ("iterations",),
        progress,
        run.details,
    ) as budget:
        solution = run.solve(method, budget)
    if not solution.converged and method not in _ONE_SIDED:
        advice = {
            Stop.MEMORY: "it ran out of memory",
            Stop.PRECISION: "floating point allows no more",
        }
        if unlimited:
            advice[Stop.SECONDS] = (
                f"that is the default limit of {DEFAULT_LIMIT.seconds} seconds, so give "
                "limit=Limit(seconds=...) (--seconds) for longer"
            )
        if solution.stop in advice:
            warn(
                f"solve stopped with the value between {solution.lower:.8g} and "
                f"{solution.upper:.8g}, short of tol={tol:g}: {advice[solution.stop]}",
                ConvergenceWarning,
            )
    return solution


def _check(method: str, tol: float, horizon: int | None) -> None:
    if method not in METHODS:
        raise ValueError(f"there is no POMDP method called {method!r}: {suggest(method, METHODS)}")
    real("tol", tol, 0, above=True)
    if horizon is not None:
        whole("horizon", horizon, 1)


@dataclass
class _Run:
    table: POMDP
    start: Floats
    horizon: int | None
    tol: float
    polish: bool
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.bounds: Callable[[], tuple[float, float]] = lambda: (-math.inf, math.inf)
        self.rounding = 0.0

    def details(self) -> dict[str, float]:
        lower, upper = self.bounds()
        return {"lower": lower - self.rounding, "upper": upper + self.rounding}

    def report(self, lower: float, upper: float) -> None:
        self.watch(lambda: (lower, upper))

    def watch(self, bounds: Callable[[], tuple[float, float]]) -> None:
        self.bounds = bounds

    def solve(self, method: str, budget: Budget) -> POMDPSolution:
        table, least = self.table, 0.0
        if not self.start[live_states(table)].any():
            zeros = Group(
                0, np.arange(table.n_states), np.zeros((table.n_states, 1)), np.zeros(1, int)
            )
            answer = Answer(0.0, 0.0, [zeros], 0)
            self.horizon = None
        else:
            exact = method == "exact" or (method == "auto" and self.horizon is not None)
            dynamics = Dynamics.of(table, self.start, split=not exact and method not in _ONE_SIDED)
            least, most = dynamics.value_range(self.horizon)
            if not math.isfinite((most - least) * dynamics.steps(self.horizon)):
                raise ModelError("the rewards are so large that values overflow: scale them down")
            self.report(least, most)
            method, answer = self._answer(method, exact, dynamics, budget)
            size = max(abs(answer.lower), abs(answer.upper), float(np.abs(table.reward).max()))
            self.rounding = 1e-15 * size * dynamics.steps(self.horizon)
        self.report(answer.lower, max(answer.lower, answer.upper))
        lower, upper = self.details().values()
        value = {"qmdp": answer.upper, "fib": answer.upper, "blind": answer.lower}.get(
            method, answer.lower if method == "exact" and self.horizon else (lower + upper) / 2
        )
        error = max(value - lower, upper - value)
        converged = error <= self.tol
        return POMDPSolution(
            value=value,
            lower=lower,
            upper=upper,
            error_bound=error,
            converged=converged,
            method=method,
            iterations=answer.iterations,
            policy=AlphaPolicy.from_groups(
                answer.groups, floor_of(table, least), table, self.horizon
            ),
            belief=self.start,
            stop=Stop.CONVERGED if converged else budget.stop or answer.stop or Stop.PRECISION,
            seconds=budget.seconds,
            compiled=True,
        )

    def _answer(
        self, method: str, exact: bool, dynamics: Dynamics, budget: Budget
    ) -> tuple[str, Answer]:
        if exact:
            effort = _EXACT_EFFORT if method == "auto" else UNLIMITED
            answer = value_iteration(dynamics, self.horizon, self.tol, budget, self.report, effort)
            if answer is not None:
                return "exact", answer
            dynamics = Dynamics.of(self.table, self.start, split=True)
        method = "sarsop" if method in ("auto", "exact") else method
        dynamics = dynamics.unrolled(self.horizon) if self.horizon else dynamics
        blind, hopeful = self._first_bounds(method, dynamics, budget)
        lower, upper = (float((dynamics._start @ values).max()) for values in (blind, hopeful))
        if method in _ONE_SIDED:
            groups = groups_by_action(dynamics, blind if method == "blind" else hopeful)
            return method, Answer(lower, upper, list(groups), 0)
        self.report(lower, upper)
        budget.poll()
        budget.poll()  # nothing was spent between the two, so the pace is learnt afresh
        search = Rounds(self.rng) if method == "pbvi" else Trials(self.rng)
        return method, search_points(
            search,
            Graph(dynamics, hopeful, blind, self.tol),
            self.tol,
            self.polish,
            budget,
            self.watch,
        )

    def _first_bounds(
        self, method: str, dynamics: Dynamics, budget: Budget
    ) -> tuple[Floats, Floats]:
        """Blind values, and those of QMDP if that is the method or else the fast informed bound."""
        tol, sweeps, informed_sweeps = self.tol / 20, UNLIMITED, UNLIMITED
        if method in _ONE_SIDED:
            tol = min(tol, 1e-7)
        else:
            cost = len(dynamics.successor) + 4 * dynamics.reward.size
            breadth = dynamics.actions * len(dynamics.signal) / dynamics.reward.size
            sweeps = max(30, int(_FIRST_EFFORT / cost))
            informed_sweeps = max(10, int(_FIRST_EFFORT / (cost * (1 + breadth))))
        blind = action_values(dynamics, BLIND, tol, budget, sweeps)
        hopeful = action_values(dynamics, QMDP, tol, budget, max(sweeps, 200))
        if method != "qmdp":
            hopeful = action_values(dynamics, INFORMED, tol, budget, informed_sweeps, hopeful)
        return blind, hopeful
